package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// setUpRunner brings vmtopo-runner to the machine, and asks it for the GPUs and for NCCL.
func (s *session) setUpRunner(ctx context.Context) (gpus int, err error) {
	if err := s.deliver(ctx); err != nil {
		return 0, err
	}
	s.nccl.NCCLPath = s.NCCLLib
	result, err := s.runner.Run(ctx, shell.Script{Text: s.runnerScript(slices.Concat([]string{"env"}, s.Env), messages.Job{})})
	if err != nil {
		return 0, fmt.Errorf("cannot start vmtopo-runner on %s: %w", s.runner.Name(), err)
	}
	s.nccl = replyOf(result.Stdout)
	switch {
	case s.nccl.Error != "":
		return 0, fmt.Errorf("on %s: %s", s.runner.Name(), termtext.Text(s.nccl.Error))
	case s.nccl.NCCLPath == "":
		return 0, fmt.Errorf("vmtopo-runner does not start on %s: %s\n  It needs glibc, and a /var/tmp that is not mounted noexec; or give --engine nccl-tests",
			s.runner.Name(), lastLine(result.Stderr))
	}
	s.say("using NCCL %s from %s", clip(s.nccl.NCCLVersion), clip(s.nccl.NCCLPath))
	return s.nccl.GPUs, nil
}

func (s *session) runnerScript(env []string, job messages.Job) string {
	job.Version, job.NCCLPath = messages.Version, s.nccl.NCCLPath
	encoded, _ := json.Marshal(job) // it holds only numbers and strings
	return "exec " + words(slices.Concat(env, s.command(), []string{string(encoded)})...) + " </dev/null\n"
}

func (s *session) runnerJob(j job) messages.Job {
	job := messages.Job{Collective: messages.Collective(s.Collective)}
	for _, size := range j.sizes.list() {
		job.Sizes = append(job.Sizes, uint64(size))
	}
	for gpu := range s.gpus {
		job.GPUs = append(job.GPUs, gpu)
	}
	return job
}

// replyOf reads the runner's last line. What cannot be read is an empty reply.
func replyOf(stdout []byte) (reply messages.Reply) {
	text := bytes.TrimSpace(stdout)
	if json.Unmarshal(text[bytes.LastIndexByte(text, '\n')+1:], &reply) != nil {
		return messages.Reply{}
	}
	return reply
}

// runOf puts the runner's reply in the terms of nccl-tests, so that both engines are judged alike.
func (s *session) runOf(reply messages.Reply, j job) nccltests.Run {
	run := nccltests.Run{Collective: s.Collective, Ranks: s.ranks(j), Finished: len(reply.Rows) == len(j.sizes.list())}
	for _, row := range reply.Rows {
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
