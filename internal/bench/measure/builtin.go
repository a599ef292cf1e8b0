package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// whyNotNCCL says what keeps the built-in engine from running NCCL on all the members, or returns nil.
func (s *session) whyNotNCCL() error {
	var problems []error
	for _, m := range s.members {
		has, first := m.inventory, s.members[0]
		switch {
		case has.CUDAError != "" || has.NCCLError != "":
			problems = append(problems, fmt.Errorf("on %s: %s", m.Name(), termtext.Text(cmp.Or(has.CUDAError, has.NCCLError))))
		case len(has.GPUs) < len(first.inventory.GPUs):
			problems = append(problems, fmt.Errorf("%s has %s, and %s has %d; hide the others with --env CUDA_VISIBLE_DEVICES=LIST",
				m.Name(), termtext.Count(len(has.GPUs), "GPU"), first.Name(), len(first.inventory.GPUs)))
		case first.inventory.NCCLVersion != "" && has.NCCLVersion != first.inventory.NCCLVersion:
			problems = append(problems, fmt.Errorf("%s has NCCL %s, and %s has %s; all ranks need one version, so install it everywhere, or name it with --nccl-lib",
				m.Name(), clip(has.NCCLVersion), first.Name(), clip(first.inventory.NCCLVersion)))
		}
	}
	return errors.Join(problems...)
}

// startBuiltin runs j with vmtopo-runner.
func (s *session) startBuiltin(ctx context.Context, j job) attempt {
	sweep := messages.Sweep{Collective: messages.Collective(s.Collective), GPUs: s.gpus}
	for _, size := range j.sizes.list() {
		sweep.Sizes = append(sweep.Sizes, uint64(size))
	}
	members := s.members[:1]
	if j.across {
		members = s.members
	}
	parts := s.converse(ctx, members, s.settings(j), messages.Job{Sweep: &sweep})
	a := attemptOf(parts)
	a.nccl = members[0].inventory.NCCLVersion
	var replies []messages.Reply
	for _, p := range parts {
		if p.reply == nil || len(p.reply.Rows) != len(sweep.Sizes) {
			return a
		}
		replies = append(replies, *p.reply)
		if len(parts) > 1 && s.runOf(p.reply.Rows, j).Wrong() {
			a.wrongOn += ", seen on " + p.name
		}
	}
	a.run = s.runOf(messages.Combine(replies), j)
	return a
}

// attemptOf puts the machines' scripts and logs one after the other.
func attemptOf(parts []part) attempt {
	a := attempt{stated: failures(parts)}
	for _, p := range parts {
		heading := "# on " + termtext.Line(p.name) + "\n"
		a.script += heading + p.script
		a.output += heading + string(p.result.Stderr) + "\n" + string(p.result.Stdout)
		if !errors.Is(p.err, errAbandoned) {
			a.status, a.err = cmp.Or(a.status, p.result.Status), cmp.Or(a.err, p.err)
		}
	}
	return a
}

// runOf puts the runner's rows in the terms of nccl-tests, so that both engines are judged alike.
func (s *session) runOf(rows []messages.Row, j job) nccltests.Run {
	run := nccltests.Run{Collective: s.Collective, Ranks: s.ranks(j), Finished: true}
	for _, row := range rows {
		timing := func(t messages.Timing) nccltests.Timing {
			algBW := float64(row.Bytes) / max(t.Microseconds, 0.001) / 1e3
			return nccltests.Timing{
				Microseconds: t.Microseconds, AlgBW: algBW, BusBW: algBW * s.Collective.BusFactor(run.Ranks), Checked: t.Checked, Wrong: t.Wrong > 0,
			}
		}
		run.Rows = append(run.Rows, nccltests.Row{Bytes: row.Bytes, Type: defaultType, OutOfPlace: timing(row.OutOfPlace), InPlace: timing(row.InPlace)})
	}
	return run
}
