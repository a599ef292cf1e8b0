package judge

import (
	"fmt"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Verdict says how far the proof goes.
type Verdict string

// The verdicts, weakest first.
const (
	TopologyOnly Verdict = "topology-only"
	OneGuest     Verdict = "one-guest"
	Confirmed    Verdict = "confirmed"
)

// proof is what the stages have shown so far.
type proof struct {
	oneGuest bool // the stages within one guest passed, with their values checked
	across   bool // the run across guests ended, with its values checked
	gdr      bool // and it used GPUDirect RDMA
	baseline bool // and it reached the pass mark, at large sizes too
	ceiling  bool // Ring reached its share of the ceiling, with GPUDirect RDMA
}

// evidence is all that a verdict depends on. It is the same for both engines.
type evidence struct {
	proof

	gpus        int // on each machine
	peers       int
	hasBaseline bool          // for the run across machines
	passMark    float64       // percent of the baseline
	fillingSize hostscan.Size // from which Ring is held to the ceiling

	sameMachine    bool // a peer was a machine that already took part
	lowerRungsOnly bool // a rung below NCCL was measured, and no collective was started
	anyRunEnded    bool // a collective ran to its end, with right or wrong values
	finished       bool // no error cut the stages short
	failed         bool // some finding is a failure
}

// verdictOf returns the verdict, and the sentences that give its reason.
func verdictOf(e evidence) (Verdict, string) {
	switch {
	case e.lowerRungsOnly:
		return TopologyOnly, "Only the rungs below NCCL were measured, so nothing is known about collectives."
	case !e.oneGuest && !e.anyRunEnded:
		return TopologyOnly, "No benchmark ran to its end, so nothing is known about bandwidth."
	case !e.oneGuest:
		return TopologyOnly, "The benchmark did not pass within one machine."
	case e.peers == 0 && e.gpus == 1:
		return OneGuest, "The run was correct. " +
			"One GPU has no bus bandwidth, and nothing ran across machines: give --peer for that."
	}
	if reason := e.whyNotConfirmed(); reason != "" {
		return OneGuest, "The benchmark passed within one machine. " + reason
	}
	reached := "Ring reached " + e.ringGoal()
	if e.hasBaseline {
		reached = fmt.Sprintf("every size reached %v%% of the baseline", e.passMark)
	}
	return Confirmed, fmt.Sprintf("Across %d machines, with GPUDirect RDMA, %s.", 1+e.peers, reached)
}

// whyNotConfirmed gives the first thing that the stages across machines did not show, or returns "".
func (e evidence) whyNotConfirmed() string {
	switch {
	case e.peers == 0:
		return "Nothing ran across machines: give --peer for that."
	case !e.finished:
		return "The stages across machines did not run to their end."
	case e.sameMachine:
		return "A peer was the same machine again, so nothing is known about the network."
	case e.failed:
		return "Across machines it failed."
	case !e.across:
		return "Across machines, the values were not checked."
	case !e.gdr:
		return "Across machines, NCCL's log does not show GPUDirect RDMA in use."
	case e.hasBaseline && !e.baseline:
		return fmt.Sprintf(
			"Across machines, the baseline was not matched at all the sizes from %v up, or there were none.", largeSize)
	case !e.hasBaseline && !e.ceiling:
		return fmt.Sprintf("Across machines, Ring was not shown to reach %s.", e.ringGoal())
	}
	return ""
}

func (e evidence) ringGoal() string {
	return fmt.Sprintf("%s of the wire's ceiling at %v and above", percent(ceilingShare), e.fillingSize)
}
