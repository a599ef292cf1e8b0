package ladder

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Job is one start of the runner, on one machine or on two together.
type Job struct {
	Machines []int // in the order in which Task numbers them
	Task     messages.Job

	rounds [][]Key
}

// Jobs plans a stage, once the stages below it are recorded: what failed there is not tried again.
// The jobs within machines may run at the same time. Those across must run one after the other.
func (l *Ladder) Jobs(stage Stage) (within, across []Job) {
	for machine := range l.Machines {
		job := l.job(stage, machine)
		if len(job.rounds) > 0 || len(job.Task.Copies) > 0 {
			within = append(within, job)
		}
		if machine == 0 || stage == Copy || !l.railsMatch(machine) {
			continue
		}
		job = l.job(stage, 0, machine)
		if len(job.rounds) > 0 {
			across = append(across, job)
		}
	}
	return within, across
}

// Empty reports whether there is nothing to measure.
func (l *Ladder) Empty() bool {
	copies, _ := l.Jobs(Copy)
	writes, _ := l.Jobs(NICHost)
	return len(copies)+len(writes) == 0
}

// railsMatch reports whether a position means the same rail on a peer as on the first machine.
func (l *Ladder) railsMatch(peer int) bool {
	return len(l.Machines[peer].rails) == len(l.Machines[0].rails)
}

func (l *Ladder) job(stage Stage, machines ...int) Job {
	job := Job{Machines: machines}
	first, last := machines[0], machines[len(machines)-1]
	if stage == Copy {
		for _, gpu := range l.Machines[first].gpus {
			job.Task.Copies = append(job.Task.Copies, gpu.number)
		}
		return job
	}
	job.rounds = l.rounds(stage, first, last)
	if first != last {
		job.rounds = append(job.rounds, l.rounds(stage, last, first)...)
	}
	end := func(e End) messages.End {
		end := messages.End{Machine: slices.Index(machines, e.Machine), Port: l.rail(e).port.PortName}
		if e.GPU > 0 {
			end.GPU = new(l.gpu(e).number)
		}
		return end
	}
	for _, keys := range job.rounds {
		var round []messages.Transfer
		for _, key := range keys {
			round = append(round, messages.Transfer{From: end(key.From), To: end(key.To)})
		}
		job.Task.Rounds = append(job.Task.Rounds, round)
	}
	return job
}

// rounds plans the writes from one machine to another, or to itself.
func (l *Ladder) rounds(stage Stage, from, to int) [][]Key {
	var keys []Key
	for n := range l.Machines[from].rails {
		key := Key{Stage: stage, From: End{Machine: from, NIC: n + 1}, To: End{Machine: to, NIC: n + 1}}
		switch {
		case stage == NICHost && l.rail(key.From).problem == "" && l.rail(key.To).problem == "":
			keys = append(keys, key)
		case l.rate(key.withHostMemory()) == 0:
		case stage == NICGPU:
			keys = append(keys, l.withOneGPU(key)...)
		case stage == Together:
			key.From.GPU, key.To.GPU = l.Machines[from].gpuOf(n+1), l.Machines[to].gpuOf(n+1)
			if l.reachesGPU(key.From) && l.reachesGPU(key.To) {
				keys = append(keys, key)
			}
		}
	}
	if stage != Together {
		return slices.Collect(slices.Chunk(keys, 1))
	}
	if len(keys) < 2 {
		return nil
	}
	// GPU memory is at both ends: with host memory at one, even healthy traffic would share the switches' uplinks.
	var rounds [][]Key
	for _, key := range keys {
		rounds = append(rounds, []Key{key.alone()})
	}
	return append(rounds, keys)
}

// withOneGPU puts each GPU of the rail at one end in turn, so that a shortfall has one pair and one direction.
func (l *Ladder) withOneGPU(key Key) []Key {
	var keys []Key
	for _, p := range l.Machines[key.From.Machine].pairs {
		if p.nic == key.From.NIC {
			read := key
			read.From.GPU = p.gpu
			keys = append(keys, read)
		}
	}
	for _, p := range l.Machines[key.To.Machine].pairs {
		if p.nic == key.To.NIC {
			written := key
			written.To.GPU = p.gpu
			keys = append(keys, written)
		}
	}
	return keys
}

// reachesGPU reports whether nic-gpu has both read and written the GPU's memory at an end.
func (l *Ladder) reachesGPU(e End) bool {
	var read, written bool
	for _, r := range l.of(NICGPU) {
		read = read || r.From == e && r.Rate > 0
		written = written || r.To == e && r.Rate > 0
	}
	return e.GPU > 0 && read && written
}
