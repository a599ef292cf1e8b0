// Package ladder plans and judges the benchmark's rungs below NCCL: copies between host and GPU,
// and RDMA writes with host memory, with GPU memory, and on all NICs at once. It runs nothing itself.
// Describe each [Machine]; then, for each of Stages, run the [Ladder.Jobs] and [Ladder.Record] the replies;
// then [Ladder.Judge].
package ladder

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Stage names a rung, in baselines and in the names of logs.
type Stage string

// The rungs.
const (
	Copy     Stage = "copy"
	NICHost  Stage = "nic-host"
	NICGPU   Stage = "nic-gpu"
	Together Stage = "nic-together"
)

// Stages lists the rungs, lowest first.
var Stages = []Stage{Copy, NICHost, NICGPU, Together}

// LookAt says where to look if s is the lowest rung that falls short.
func (s Stage) LookAt() string {
	return map[Stage]string{
		Copy:     "the GPU's PCIe link, and whether the guest's vCPUs and memory are pinned to the GPU's node",
		NICHost:  "the NIC, its PCIe link, and its cable or fabric",
		NICGPU:   "ATS, ACS and relaxed ordering on the path between the GPU and the NIC",
		Together: "ATS and ACS on the switches, since traffic that detours through the CPU shares their uplinks",
	}[s]
}

// End is one end of a copy or a transfer. Devices go by position, since a host, its guest and a peer name them differently.
type End struct {
	Machine int `json:"machine"`       // 0 for the first, and then the peers in the order given
	NIC     int `json:"nic,omitempty"` // from 1; 0 in a copy
	GPU     int `json:"gpu,omitempty"` // from 1; 0 for host memory
}

// Key says what was measured.
type Key struct {
	Stage Stage `json:"stage"`
	From  End   `json:"from"`
	To    End   `json:"to"`
	// Alone marks a transfer of nic-together that ran by itself, for comparison.
	Alone bool `json:"alone,omitempty"`
}

func (k Key) loopsBack() bool { return k.From.Machine == k.To.Machine }

func (k Key) ends() []End { return []End{k.From, k.To} }

// gpuEnd is the end in GPU memory, of a key that has one.
func (k Key) gpuEnd() End {
	if k.From.GPU > 0 {
		return k.From
	}
	return k.To
}

// withHostMemory is the transfer of nic-host that goes the same way.
func (k Key) withHostMemory() Key {
	k.From.GPU, k.To.GPU = 0, 0
	return Key{Stage: NICHost, From: k.From, To: k.To}
}

// asCopy is the copy in the same direction, of a key with one end in GPU memory.
func (k Key) asCopy() Key {
	machine := k.gpuEnd().Machine
	return Key{Stage: Copy, From: End{Machine: machine, GPU: k.From.GPU}, To: End{Machine: machine, GPU: k.To.GPU}}
}

func (k Key) alone() Key {
	k.Alone = true
	return k
}

// Figure is a measured rate.
type Figure struct {
	Key
	Rate float64 `json:"rate"` // GB/s
}

// reading is what came of a copy or a transfer: a rate, wrong bytes or a problem.
type reading struct {
	Figure
	wrong        bool
	problem      string
	registration messages.Registration
	dmaBufError  string // of a copy
}

// Ladder is the machines, and what has been measured on them.
type Ladder struct {
	Machines []Machine

	readings []reading
}

// Record takes the replies to a job, one for each of its machines.
func (l *Ladder) Record(job Job, replies []messages.Reply) error {
	for i, reply := range replies {
		sameShape := slices.EqualFunc(reply.Rounds, job.rounds, func(got []messages.Written, asked []Key) bool { return len(got) == len(asked) })
		if !sameShape || len(reply.Copies) != len(job.Task.Copies) {
			return fmt.Errorf("on %s, the results do not fit the job", l.Machines[job.Machines[i]].name)
		}
	}
	for i, c := range replies[0].Copies {
		host, gpu := End{Machine: job.Machines[0]}, End{Machine: job.Machines[0], GPU: i + 1}
		for _, figure := range []Figure{{Key{Stage: Copy, From: host, To: gpu}, c.ToGPU}, {Key{Stage: Copy, From: gpu, To: host}, c.FromGPU}} {
			l.add(reading{Figure: figure, problem: c.Error, dmaBufError: c.DMABufError})
		}
	}
	for round, keys := range job.rounds {
		for i, key := range keys {
			r := reading{Figure: Figure{Key: key}}
			for at, reply := range replies {
				seen := reply.Rounds[round][i]
				r.Rate, r.wrong, r.registration = max(r.Rate, seen.Rate), r.wrong || seen.Wrong, cmp.Or(r.registration, seen.Registration)
				if seen.Error != "" && !key.loopsBack() {
					seen.Error = fmt.Sprintf("on %s, %s", l.Machines[job.Machines[at]].name, seen.Error)
				}
				r.problem = cmp.Or(r.problem, seen.Error)
			}
			l.add(r)
		}
	}
	return nil
}

func (l *Ladder) add(r reading) {
	switch {
	case r.problem != "" || r.wrong:
		r.Rate = 0
	case r.Rate <= 0:
		r.Rate, r.problem = 0, "the runner gave no rate"
	default:
		r.Rate = math.Ceil(r.Rate*1e4) / 1e4
	}
	l.readings = append(l.readings, r)
}

// rate is 0 for what was not measured, or failed.
func (l *Ladder) rate(key Key) float64 {
	i := slices.IndexFunc(l.readings, func(r reading) bool { return r.Key == key })
	if i < 0 {
		return 0
	}
	return l.readings[i].Rate
}

func (l *Ladder) of(stage Stage) []reading {
	return slices.DeleteFunc(slices.Clone(l.readings), func(r reading) bool { return r.Stage != stage })
}

// Measured reports whether a stage gave any rate.
func (l *Ladder) Measured(stage Stage) bool {
	return slices.ContainsFunc(l.of(stage), func(r reading) bool { return r.Rate > 0 })
}

func (l *Ladder) rail(e End) rail { return l.Machines[e.Machine].rails[e.NIC-1] }
func (l *Ladder) gpu(e End) gpu   { return l.Machines[e.Machine].gpus[e.GPU-1] }

// devices gives "GPU0 (0000:18:00.0) and mlx5_0".
func (l *Ladder) devices(e End) string {
	switch {
	case e.NIC == 0:
		return l.gpu(e).String()
	case e.GPU == 0:
		return l.rail(e).name
	}
	return l.gpu(e).String() + " and " + l.rail(e).name
}

// at gives "mlx5_0 on host1".
func (l *Ladder) at(e End) string { return l.devices(e) + " on " + l.Machines[e.Machine].name }

// subject names the devices of a copy or a transfer, and its direction.
func (l *Ladder) subject(k Key) string {
	switch {
	case k.Stage == Copy || k.Stage == NICGPU:
		return l.at(k.gpuEnd()) + ", " + l.way(k)
	case k.loopsBack():
		return l.at(k.From) + ", looped back"
	}
	return l.at(k.From) + " to " + l.at(k.To)
}

// way gives the direction of a key with one end in GPU memory.
func (l *Ladder) way(k Key) string {
	switch {
	case k.loopsBack() && k.To.GPU > 0:
		return "to the GPU"
	case k.loopsBack():
		return "from the GPU"
	case k.To.GPU > 0:
		return "to the GPU from " + l.Machines[k.From.Machine].name
	}
	return "from the GPU to " + l.Machines[k.To.Machine].name
}
