package judge

import (
	"fmt"
	"slices"
)

// Verdict says how far the proof goes.
type Verdict string

// The verdicts, weakest first.
const (
	TopologyOnly Verdict = "topology-only"
	OneGuest     Verdict = "one-guest"
	Confirmed    Verdict = "confirmed"
)

type proof struct {
	oneGuest bool // the stages within one guest passed, with their values checked
	across   bool // the run across guests ended, with its values checked
	gdr      bool // and it used GPUDirect RDMA
	baseline bool // and it reached the pass mark, at large sizes too
	ceiling  bool // Ring reached its share of the ceiling, with GPUDirect RDMA
}

// verdict also returns the sentences that give its reason. failed says that some finding is a failure.
func (j *runJudge) verdict(failed bool) (Verdict, string) {
	switch {
	case len(j.Runs) == 0 && slices.ContainsFunc(LowerRungs, j.measured):
		return TopologyOnly, "Only the rungs below NCCL were measured, so nothing is known about collectives."
	case len(j.Runs) == 0:
		return TopologyOnly, "No benchmark ran to its end, so nothing is known about bandwidth."
	case !j.proof.oneGuest:
		return TopologyOnly, "The benchmark did not pass within one machine."
	case j.Peers == 0 && j.GPUs == 1:
		return OneGuest, "The run was correct. " +
			"One GPU has no bus bandwidth, and nothing ran across machines: give --peer for that."
	}
	if reason := j.whyNotConfirmed(failed); reason != "" {
		return OneGuest, "The benchmark passed within one machine. " + reason
	}
	reached, goal := j.proof.ceiling, fmt.Sprintf("Ring reached %s of the wire's ceiling at %v and above",
		percent(ceilingShare), j.fillingSize())
	if j.hasBaseline(Across) {
		reached, goal = j.proof.baseline, fmt.Sprintf("every size reached %v%% of the baseline, with one of %v or more",
			j.passMark, largeSize)
	}
	if !reached {
		return OneGuest, "The benchmark passed within one machine. Across machines, it was not shown that " + goal + "."
	}
	return Confirmed, fmt.Sprintf("Across %d machines, with GPUDirect RDMA, %s.", 1+j.Peers, goal)
}

// whyNotConfirmed gives the first thing but bandwidth that the stages across machines did not show, or returns "".
func (j *runJudge) whyNotConfirmed(failed bool) string {
	switch {
	case j.Peers == 0:
		return "Nothing ran across machines: give --peer for that."
	case len(j.Stopped) > 0:
		return "The stages across machines did not run to their end."
	case j.HasTwins():
		return "A peer was the same machine again, so nothing is known about the network."
	case failed:
		return "Across machines it failed."
	case !j.proof.across:
		return "Across machines, the values were not checked."
	case !j.proof.gdr:
		return "Across machines, NCCL's log does not show GPUDirect RDMA in use."
	}
	return ""
}
