package judge

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

func TestVerdict(t *testing.T) {
	const within = "The benchmark passed within one machine. "
	healthy := evidence{
		proof:       proof{oneGuest: true, across: true, gdr: true, ceiling: true},
		gpus:        8,
		peers:       1,
		passMark:    90,
		fillingSize: hostscan.GiB,
		anyRunEnded: true,
		finished:    true,
	}
	for name, c := range map[string]struct {
		change     func(*evidence)
		verdict    Verdict
		conclusion string
	}{
		"Ring fills the wire": {
			func(*evidence) {},
			Confirmed,
			"Across 2 machines, with GPUDirect RDMA, Ring reached 85% of the wire's ceiling at 1 GiB and above.",
		},
		"one GPU on each of three machines": {
			func(e *evidence) { e.gpus, e.peers = 1, 2 },
			Confirmed,
			"Across 3 machines, with GPUDirect RDMA, Ring reached 85% of the wire's ceiling at 1 GiB and above.",
		},
		"the baseline is reached, and the ceiling is not": {
			func(e *evidence) { e.hasBaseline, e.baseline, e.ceiling = true, true, false },
			Confirmed,
			"Across 2 machines, with GPUDirect RDMA, every size reached 90% of the baseline.",
		},
		"only the lower rungs ran": {
			func(e *evidence) { *e = evidence{peers: 1, lowerRungsOnly: true} },
			TopologyOnly,
			"Only the rungs below NCCL were measured, so nothing is known about collectives.",
		},
		"nothing ran": {
			func(e *evidence) { *e = evidence{} },
			TopologyOnly,
			"No benchmark ran to its end, so nothing is known about bandwidth.",
		},
		"a fault within the machine": {
			func(e *evidence) { e.oneGuest = false },
			TopologyOnly,
			"The benchmark did not pass within one machine.",
		},
		"one GPU and no peer": {
			func(e *evidence) { e.gpus, e.peers, e.proof = 1, 0, proof{oneGuest: true} },
			OneGuest,
			"The run was correct. One GPU has no bus bandwidth, and nothing ran across machines: give --peer for that.",
		},
		"no peer": {
			func(e *evidence) { e.peers, e.proof = 0, proof{oneGuest: true} },
			OneGuest,
			within + "Nothing ran across machines: give --peer for that.",
		},
		"an error cut the stages short": {
			func(e *evidence) { e.finished = false },
			OneGuest,
			within + "The stages across machines did not run to their end.",
		},
		"the peer is the same machine": {
			func(e *evidence) { e.sameMachine = true },
			OneGuest,
			within + "A peer was the same machine again, so nothing is known about the network.",
		},
		"a finding failed": {
			func(e *evidence) { e.failed = true },
			OneGuest,
			within + "Across machines it failed.",
		},
		"the run across machines failed, and so showed nothing": {
			func(e *evidence) { e.failed, e.proof = true, proof{oneGuest: true} },
			OneGuest,
			within + "Across machines it failed.",
		},
		"unchecked values": {
			func(e *evidence) { e.across = false },
			OneGuest,
			within + "Across machines, the values were not checked.",
		},
		"unchecked values that reach the baseline": {
			func(e *evidence) { e.across, e.hasBaseline, e.baseline = false, true, true },
			OneGuest,
			within + "Across machines, the values were not checked.",
		},
		"no GPUDirect RDMA": {
			func(e *evidence) { e.gdr = false },
			OneGuest,
			within + "Across machines, NCCL's log does not show GPUDirect RDMA in use.",
		},
		"the baseline is reached without GPUDirect RDMA": {
			func(e *evidence) { e.gdr, e.hasBaseline, e.baseline = false, true, true },
			OneGuest,
			within + "Across machines, NCCL's log does not show GPUDirect RDMA in use.",
		},
		"the ceiling is reached, and the baseline is not": {
			func(e *evidence) { e.hasBaseline = true },
			OneGuest,
			within + "Across machines, the baseline was not matched at all the sizes from 256 MiB up, " +
				"or there were none.",
		},
		"Ring does not fill the wire": {
			func(e *evidence) { e.ceiling = false },
			OneGuest,
			within + "Across machines, Ring was not shown to reach 85% of the wire's ceiling at 1 GiB and above.",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e := healthy
			c.change(&e)
			verdict, conclusion := verdictOf(e)
			if verdict != c.verdict || conclusion != c.conclusion {
				t.Errorf("got  %s: %s\nwant %s: %s", verdict, conclusion, c.verdict, c.conclusion)
			}
		})
	}
}

func TestOnlyAnEarlierFailureTakesConfirmedAway(t *testing.T) {
	for _, c := range []struct {
		earlier       finding.Status
		before, after Verdict
	}{
		{finding.Pass, Confirmed, Confirmed},
		{finding.Skip, Confirmed, Confirmed},
		{finding.Warn, Confirmed, Confirmed},
		{finding.Fail, Confirmed, OneGuest},
		{finding.Fail, TopologyOnly, TopologyOnly},
	} {
		got := Outcome{Verdict: c.before}.After(finding.List{{Status: c.earlier}})
		if got.Verdict != c.after {
			t.Errorf("%s after a %s is %s, want %s", c.before, c.earlier, got.Verdict, c.after)
		}
	}
}
