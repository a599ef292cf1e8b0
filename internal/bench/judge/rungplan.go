package judge

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// RungJob is one start of the runner, on one machine or on two together.
type RungJob struct {
	Stage    Stage
	Machines []int        // in the order in which Task numbers them
	Rounds   [][]Transfer // in the order of the reply's
	Task     messages.Job
}

// Jobs plans a rung, once those below it have their readings: what failed there is not tried again.
// The jobs within machines may run at the same time. Those across must run one after the other.
func (l *Ladder) Jobs(stage Stage) (within, across []RungJob) {
	for machine := range l.Machines {
		if stage == Copy {
			within = append(within, l.copyJob(machine))
			continue
		}
		within = append(within, l.writeJob(stage, machine))
		// A position means the same rail only among as many.
		if machine > 0 && len(l.Machines[machine].rails) == len(l.Machines[0].rails) {
			across = append(across, l.writeJob(stage, 0, machine))
		}
	}
	hasWork := func(job RungJob) bool { return len(job.Rounds) > 0 }
	return list.Filter(within, hasWork), list.Filter(across, hasWork)
}

// HasJobs reports whether there is anything to measure.
func (l *Ladder) HasJobs() bool {
	copies, _ := l.Jobs(Copy)
	writes, _ := l.Jobs(NICHost)
	return len(copies)+len(writes) > 0
}

func (l *Ladder) copyJob(machine int) RungJob {
	job := RungJob{Stage: Copy, Machines: []int{machine}}
	for i, gpu := range l.Machines[machine].gpus {
		onHost, onGPU := End{Machine: machine}, End{Machine: machine, GPU: i + 1}
		toGPU, fromGPU := Transfer{Stage: Copy, From: onHost, To: onGPU}, Transfer{Stage: Copy, From: onGPU, To: onHost}
		job.Rounds = append(job.Rounds, []Transfer{toGPU, fromGPU})
		job.Task.Copies = append(job.Task.Copies, gpu.number)
	}
	return job
}

func (l *Ladder) writeJob(stage Stage, machines ...int) RungJob {
	first, last := machines[0], machines[len(machines)-1]
	job := RungJob{Stage: stage, Machines: machines, Rounds: l.rounds(stage, first, last)}
	if first != last {
		job.Rounds = append(job.Rounds, l.rounds(stage, last, first)...)
	}
	forRunner := func(e End) messages.End {
		end := messages.End{Machine: slices.Index(machines, e.Machine), Port: l.rail(e).port.PortName}
		if e.GPU > 0 {
			end.GPU = new(l.gpu(e).number)
		}
		return end
	}
	for _, round := range job.Rounds {
		job.Task.Rounds = append(job.Task.Rounds, list.Map(round, func(t Transfer) messages.Transfer {
			return messages.Transfer{From: forRunner(t.From), To: forRunner(t.To)}
		}))
	}
	return job
}

func (l *Ladder) rounds(stage Stage, from, to int) [][]Transfer {
	var all []Transfer
	for n := range l.Machines[from].rails {
		t := Transfer{Stage: stage, From: End{Machine: from, NIC: n + 1}, To: End{Machine: to, NIC: n + 1}}
		switch {
		case stage == NICHost && l.rail(t.From).isUp() && l.rail(t.To).isUp():
			all = append(all, t)
		case l.rate(t.withHostMemory()) == 0:
		case stage == NICGPU:
			all = append(all, l.withOneGPU(t)...)
		case stage == Together:
			// With host memory at one end, even healthy traffic would share the switches' uplinks.
			t.From.GPU, t.To.GPU = l.Machines[from].gpuOf(n+1), l.Machines[to].gpuOf(n+1)
			if l.reachesGPU(t.From) && l.reachesGPU(t.To) {
				all = append(all, t)
			}
		}
	}
	if stage != Together {
		return slices.Collect(slices.Chunk(all, 1))
	}
	if len(all) < 2 {
		return nil
	}
	return append(slices.Collect(slices.Chunk(list.Map(all, Transfer.alone), 1)), all)
}

// withOneGPU puts each GPU of the rail at one end in turn, so that a shortfall has one pair and one direction.
func (l *Ladder) withOneGPU(t Transfer) (all []Transfer) {
	for _, p := range l.Machines[t.From.Machine].pairsOf(t.From.NIC) {
		read := t
		read.From.GPU = p.gpu
		all = append(all, read)
	}
	for _, p := range l.Machines[t.To.Machine].pairsOf(t.To.NIC) {
		written := t
		written.To.GPU = p.gpu
		all = append(all, written)
	}
	return all
}

// reachesGPU reports whether nic-gpu has both read and written the GPU's memory at an end.
func (l *Ladder) reachesGPU(e End) bool {
	works := list.Filter(l.of(NICGPU), func(r Reading) bool { return r.Rate > 0 })
	return e.GPU > 0 && slices.ContainsFunc(works, func(r Reading) bool { return r.From == e }) &&
		slices.ContainsFunc(works, func(r Reading) bool { return r.To == e })
}
