package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// runLowerRungs returns an error if the benchmark cannot go on.
func (b *builtin) runLowerRungs(ctx context.Context) error {
	for _, stage := range judge.LowerRungs {
		within, across := b.m.Jobs(stage)
		jobs := slices.Concat(within, across)
		if len(jobs) == 0 {
			continue
		}
		atOnce := len(within)
		if b.m.HasTwins() { // their jobs would share the devices
			atOnce = 0
		}
		done := b.announce(fmt.Sprintf("%s: %s", stage, stage.Title()))
		parts := b.runRungJobs(ctx, jobs, atOnce)
		done()
		log, err := b.keep(stage, attemptOf(slices.Concat(parts...)))
		if err != nil {
			return err
		}
		for i, job := range jobs {
			if err := b.addReadings(job, parts[i], log); err != nil {
				return err
			}
		}
	}
	return nil
}

// runRungJobs runs the first jobs at once, and the rest in turn.
func (b *builtin) runRungJobs(ctx context.Context, jobs []judge.RungJob, atOnce int) [][]part {
	run := func(_ int, job judge.RungJob) []part {
		members := list.Map(job.Machines, func(machine int) *member { return b.members[machine] })
		return b.runJob(ctx, members, slices.Concat([]string{"env"}, b.m.Env), job.Task)
	}
	parts := concurrently(jobs[:atOnce], run)
	for i, job := range jobs[atOnce:] {
		parts = append(parts, run(i, job))
	}
	return parts
}

// addReadings records what a job measured, or why it measured nothing.
func (b *builtin) addReadings(job judge.RungJob, parts []part, log string) error {
	a := attemptOf(parts)
	reason, advice := a.run.Cause, "read "+log
	switch {
	case errors.Is(a.err, shell.ErrTimeout):
		reason = fmt.Sprintf("%s after %v", reason, b.Timeout)
		advice = "if it was only slow, raise --bench-timeout; the log is " + log
	case a.err != nil:
		return fmt.Errorf("%s: %w; the output so far is in %s", job.Stage.Title(), a.err, log)
	case reason == "":
		misfit, found := list.Find(parts, func(p part) bool { return !fitsTask(*p.reply, job.Task) })
		if !found {
			b.m.Readings = append(b.m.Readings, readingsOf(job, parts)...)
			return nil
		}
		reason = fmt.Sprintf("on %s, the results do not fit the job", misfit.name)
	}
	problem := messages.Problem{Reason: termtext.Clip(reason), Advice: advice}
	b.m.FailedJobs = append(b.m.FailedJobs, judge.FailedJob{RungJob: job, Problem: problem})
	return nil
}

func fitsTask(reply messages.Reply, task messages.Job) bool {
	sameLength := func(got []messages.Written, asked []messages.Transfer) bool { return len(got) == len(asked) }
	return len(reply.Copies) == len(task.Copies) && slices.EqualFunc(reply.Rounds, task.Rounds, sameLength)
}

// readingsOf takes replies that fit the job.
func readingsOf(job judge.RungJob, parts []part) (readings []judge.Reading) {
	for round, transfers := range job.Rounds {
		for i, t := range transfers {
			r := judge.Reading{Figure: judge.Figure{Transfer: t}}
			if job.Stage == judge.Copy {
				c := parts[0].reply.Copies[round]
				r.Rate, r.Problem, r.DMABufError = []float64{c.ToGPU, c.FromGPU}[i], c.Error, c.DMABufError
			} else {
				for _, p := range parts {
					addWritten(&r, p.reply.Rounds[round][i], p.name)
				}
			}
			switch {
			case r.Problem != nil || r.Wrong:
				r.Rate = 0
			case r.Rate <= 0:
				r.Rate, r.Problem = 0, &messages.Problem{Reason: "the runner gave no rate"}
			}
			r.Rate = math.Ceil(r.Rate*1e4) / 1e4
			readings = append(readings, r)
		}
	}
	return readings
}

// addWritten adds what one machine saw of a transfer.
func addWritten(r *judge.Reading, seen messages.Written, machine string) {
	r.Rate, r.Wrong = max(r.Rate, seen.Rate), r.Wrong || seen.Wrong
	r.Registration = cmp.Or(r.Registration, seen.Registration)
	if r.Problem == nil && seen.Error != nil {
		r.Problem = new(*seen.Error)
		if r.From.Machine != r.To.Machine {
			r.Problem.Reason = fmt.Sprintf("on %s, %s", machine, seen.Error.Reason)
		}
	}
}
