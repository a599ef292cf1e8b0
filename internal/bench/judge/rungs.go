package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// These shares are chosen, not measured. Most lie between a healthy machine and the half that a link
// of half the width, or an uplink that two pairs share, would leave.
const (
	copyShare      = 0.6  // of the best GPU of the same model
	copyLinkShare  = 0.5  // of the GPU's PCIe link
	payloadShare   = 0.8  // of a PCIe link is left for data, beside headers and read requests
	nominalShare   = 0.75 // of what a NIC's port and link can carry; less is a warning
	brokenShare    = 0.33 // of the same; less is a failure, where the link is known
	adjacencyShare = 0.75 // of the rate with host memory
	togetherShare  = 0.75 // of the same transfer alone
)

const (
	softwareRate = "; the rate of a device in software is not judged"
	chosenShare  = " (a chosen share)"
)

func (j *rungJudge) copies() {
	const expected = "copies about as fast as the GPU's link and the other GPUs of its model allow"
	var rest rateTable
	export := finding.Check{ID: finding.BenchCopy, Noun: "GPU", Expected: "an export of GPU memory as a dma-buf"}
	for _, r := range j.of(Copy) {
		end := r.gpuEnd()
		f := finding.Finding{ID: finding.BenchCopy, Status: finding.Warn, Expected: expected}
		best, alike := j.bestCopy(r.Transfer)
		link, where := j.gpu(end).link, j.route(r.Transfer)+", "+j.direction(r.Transfer)
		switch {
		case r.Problem != nil && r.From.GPU > 0: // the other direction has said it
		case r.Problem != nil:
			f.Status, f.Subject, f.Expected = finding.Fail, j.at(end), "copies to the GPU and back"
			j.failed(r, f)
		case r.Rate < copyShare*best.Rate:
			fastest := j.gpu(best.gpuEnd())
			f.Observed = fmt.Sprintf("%s GB/s, where %s does %s", gbs(r.Rate), fastest.name, gbs(best.Rate))
			j.slow(r.Transfer, f)
		case r.Rate < copyLinkShare*link:
			f.Observed = fmt.Sprintf("%s GB/s, on a link of %s", gbs(r.Rate), gbs(link))
			j.slow(r.Transfer, f)
		case link == 0 && alike < 2:
			j.unjudged[Copy] = true
			rest.add(finding.Skip, j.devices(end), where, r.Rate,
				"; not judged, since neither the PCIe link nor another GPU of the model is known")
		default:
			rest.add(finding.Pass, j.devices(end), where, r.Rate, "")
		}
		switch {
		case r.To.GPU == 0 || r.Problem != nil:
		case r.DMABufError == "":
			export.Pass(j.at(end), "the export of GPU memory as a dma-buf works")
		default:
			export.Skip(j.at(end), "no export as a dma-buf, so GPUDirect RDMA needs nvidia-peermem: "+r.DMABufError)
		}
	}
	j.add(rest.findings(finding.BenchCopy, "GPU", expected)...)
	j.add(export.Findings()...)
	for _, m := range j.Machines {
		if len(m.gpus) == 0 {
			j.skip(finding.BenchCopy, m.Name, "CUDA offers no GPU")
		}
	}
}

// bestCopy is the fastest copy in the same direction, among the machine's GPUs that are
// known to be of one model, on links alike. It also counts those GPUs.
func (l *Ladder) bestCopy(t Transfer) (best Reading, count int) {
	own := l.gpu(t.gpuEnd())
	for _, r := range l.of(Copy) {
		other := l.gpu(r.gpuEnd())
		alike := own.device != nil && other.device != nil && own.device.ID == other.device.ID && own.link == other.link
		sameWay := r.From.Machine == t.From.Machine && (r.To.GPU > 0) == (t.To.GPU > 0)
		if !alike || !sameWay {
			continue
		}
		count++
		if r.Rate > best.Rate {
			best = r
		}
	}
	return best, count
}

// untriedRails reports those of a machine that no write could use.
func (j *rungJudge) untriedRails(machine int) {
	m, first := j.Machines[machine], j.Machines[0]
	noVerbs := m.inventory.VerbsError
	if len(m.rails) == 0 || noVerbs != nil {
		f := finding.Finding{ID: finding.BenchNICHost, Status: finding.Skip, Subject: m.Name}
		j.add(withProblem(f, *cmp.Or(noVerbs, &messages.Problem{Reason: "there is no RDMA NIC"})))
	}
	if !j.railsMatch(machine) {
		status := finding.Warn
		if len(m.rails) < len(first.rails) {
			status = finding.Fail
		}
		j.fallsShort(Transfer{Stage: NICHost, To: End{Machine: machine}}, finding.Finding{
			ID: finding.BenchNICs, Status: status, Subject: m.Name, Expected: "as many NICs on every machine",
			Observed: fmt.Sprintf("it has %s, and %s has %d, so no rail was tried between them",
				termtext.Count(len(m.rails), "NIC"), first.Name, len(first.rails)),
			Remedy: finding.Advise("choose as many NICs on each with --env NCCL_IB_HCA=..."),
		})
	}
	for n, r := range m.rails {
		end := End{Machine: machine, NIC: n + 1}
		switch {
		case r.isUp() || noVerbs != nil:
		case j.isSpare(end):
			j.add(r.leftOut(finding.Warn, j.at(end)))
		default: // it counts against the run across machines, which alone needs the rail
			across := Transfer{Stage: NICHost, From: end, To: End{Machine: len(j.Machines) - 1}}
			j.fallsShort(across, r.leftOut(j.networkStatus(), j.at(end)))
		}
	}
}

// isSpare holds for a rail that is up on no machine, where every GPU has another as near:
// a card's second port, without a cable.
func (l *Ladder) isSpare(e End) bool {
	isUp := func(m Machine) bool { return e.NIC <= len(m.rails) && m.rails[e.NIC-1].isUp() }
	own := l.Machines[e.Machine]
	return len(own.pairs) > 0 && own.gpuOf(e.NIC) == 0 && !slices.ContainsFunc(l.Machines, isUp)
}

func (j *rungJudge) hostMemory() {
	for machine := range j.Machines {
		j.untriedRails(machine)
	}
	expected := percent(nominalShare) + " of what the port and the PCIe link can carry" + chosenShare
	var rest rateTable
	for _, r := range j.of(NICHost) {
		from, to, route := j.rail(r.From), j.rail(r.To), j.route(r.Transfer)
		ceiling := leastKnown(j.wire(r.Transfer), payloadShare*from.link, payloadShare*to.link)
		f := finding.Finding{ID: finding.BenchNICHost, Status: finding.Warn, Expected: expected}
		switch {
		case r.Wrong:
		case r.Problem != nil:
			f.Status, f.Expected = j.networkStatus(), "RDMA writes that arrive"
			j.failed(r, f)
		case j.inSoftware(r.Transfer):
			j.unjudged[NICHost] = true
			rest.add(finding.Pass, from.name, route, r.Rate, ", and the bytes arrived"+softwareRate)
		case j.wire(r.Transfer) == 0:
			j.unjudged[NICHost] = true
			rest.add(finding.Skip, from.name, route, r.Rate, "; the port's own rate is unknown")
		case r.Rate >= nominalShare*ceiling:
			rest.add(finding.Pass, from.name, route, r.Rate, "")
		default:
			f.Observed = fmt.Sprintf("%s GB/s, %s of %s", gbs(r.Rate), percent(r.Rate/ceiling), gbs(ceiling))
			if from.link == 0 || to.link == 0 {
				f.Observed += "; a PCIe link, which is not known here, may allow no more"
			} else if r.Rate < brokenShare*ceiling {
				f.Status = finding.Fail
			}
			j.slow(r.Transfer, f)
		}
	}
	j.add(rest.findings(finding.BenchNICHost, "NIC", expected)...)
}

// whyNotDirect says why a healthy machine may be slow on a transfer with GPU memory, or returns "".
func (l *Ladder) whyNotDirect(t Transfer) string {
	if l.inSoftware(t) {
		return softwareRate
	}
	for _, e := range t.ends() {
		m := l.Machines[e.Machine]
		switch {
		case e.GPU == 0 || m.sharesSwitch(e.pair()):
		case m.path(e.pair()) == hostscan.PathUnknown:
			return "; not judged, since the path between GPU and NIC is unknown"
		default:
			return fmt.Sprintf("; not judged, since GPU and NIC share no switch (%s)", m.path(e.pair()))
		}
	}
	return ""
}

// failedWithGPU fails only where the NIC should reach the GPU. NCCL takes other pairs through host memory anyway.
func (j *rungJudge) failedWithGPU(id finding.ID, r Reading) {
	f := finding.Finding{ID: id, Status: finding.Fail, Expected: "RDMA writes from and to GPU memory"}
	switch {
	case j.inSoftware(r.Transfer):
		j.skip(id, j.subject(r.Transfer), "a device in software need not reach GPU memory: "+r.Problem.Reason)
		return
	case j.whyNotDirect(r.Transfer) != "":
		f.Status = finding.Warn
	}
	j.failed(r, f)
}

func (j *rungJudge) adjacency() {
	expected := percent(adjacencyShare) + " of the rate with host memory" + chosenShare
	if len(j.of(NICGPU)) == 0 {
		j.skip(finding.BenchAdjacency, "GPU memory", "it needs a GPU, and a NIC that works with host memory")
	}
	var rest finding.List
	for _, r := range j.of(NICGPU) {
		host, copied := j.rate(r.withHostMemory()), j.rate(r.asCopy())
		// Loopback can beat the wire, and a NIC the GPU's link. Neither is asked of GPU memory.
		goal := leastKnown(host, j.wire(r.Transfer), copied)
		figures := fmt.Sprintf("%s GB/s by %s, and %s with host memory",
			gbs(r.Rate), cmp.Or(r.Registration, "an unknown registration"), gbs(host))
		if goal == copied && r.Rate < adjacencyShare*host {
			figures += ", but the GPU itself copies only " + gbs(copied)
		}
		f := finding.Finding{
			ID: finding.BenchAdjacency, Status: finding.Pass, Subject: j.at(r.gpuEnd()),
			Expected: expected, Observed: j.direction(r.Transfer) + " " + figures,
		}
		switch excuse := j.whyNotDirect(r.Transfer); {
		case r.Wrong:
		case r.Problem != nil:
			j.failedWithGPU(f.ID, r)
		case r.Rate >= adjacencyShare*goal && !j.inSoftware(r.Transfer):
			rest = append(rest, f)
		case excuse != "":
			j.unjudged[NICGPU] = true
			f.Status, f.Observed = finding.Skip, f.Observed+excuse
			rest = append(rest, f)
		default:
			f.Status, f.Subject, f.Observed = finding.Fail, "", figures
			j.slow(r.Transfer, f)
		}
	}
	// One finding holds all the directions of a pair that have the same outcome.
	for _, alike := range list.GroupBy(rest, func(f finding.Finding) string { return string(f.Status) + f.Subject }) {
		f := alike[0]
		f.Observed = strings.Join(list.Map(alike, func(f finding.Finding) string { return f.Observed }), "; ")
		j.add(f)
	}
}

func (j *rungJudge) together() {
	expected := percent(togetherShare) + " of the same transfer alone" + chosenShare
	if len(j.of(Together)) == 0 {
		j.skip(finding.BenchTogether, "all NICs at once", "it needs two NICs that work with GPU memory")
	}
	var rest rateTable
	for _, r := range j.of(Together) {
		rivals, alone := j.rivals(r.Transfer), j.rate(r.alone())
		total := sum(rivals, j.rate)
		figures := fmt.Sprintf("%s GB/s with all NICs at once, and %s alone", gbs(r.Rate), gbs(alone))
		switch excuse := j.whyNotDirect(r.Transfer); {
		case r.Wrong || !r.Alone && alone == 0: // reported elsewhere
		case r.Problem != nil:
			j.failedWithGPU(finding.BenchTogether, r)
		case r.Alone:
		case total >= togetherShare*leastKnown(alone, j.wire(r.Transfer)) && !j.inSoftware(r.Transfer):
			rest.add(finding.Pass, j.devices(r.From), j.route(r.Transfer), r.Rate, " each, with all NICs at once")
		case excuse != "":
			j.unjudged[Together] = true
			j.skip(finding.BenchTogether, j.subject(r.Transfer), figures+excuse)
		default:
			f := finding.Finding{ID: finding.BenchTogether, Status: finding.Fail, Expected: expected, Observed: figures}
			if len(rivals) > 1 {
				f.Observed += fmt.Sprintf("; the %d transfers that share its links have %s in all",
					len(rivals), gbs(total))
			}
			if !r.loopsBack() {
				f.Remedy = finding.Advise("if it is fast when looped back, look at the fabric's shared links; " +
					"otherwise at " + Together.lookAt())
			}
			j.slow(r.Transfer, f)
		}
	}
	j.add(rest.findings(finding.BenchTogether, "pair", expected)...)
}
