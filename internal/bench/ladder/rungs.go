package ladder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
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
	chosen       = " (a chosen share)"
)

func (j *judge) copies() {
	const expected = "copies about as fast as the GPU's link and the other GPUs of its model allow"
	var passed summary
	for _, r := range j.of(Copy) {
		end := r.gpuEnd()
		f := finding.Finding{ID: finding.BenchCopy, Status: finding.Warn, Expected: expected}
		best, alike := j.bestCopy(r.Key)
		link, where := j.gpu(end).link, "on "+j.Machines[end.Machine].name+", "+j.way(r.Key)
		switch {
		case r.problem != "" && r.From.GPU > 0: // the other direction has said it
		case r.problem != "":
			f.Status, f.Subject, f.Expected = finding.Fail, j.at(end), "copies to the GPU and back"
			j.failed(r, f)
		case r.Rate < copyShare*best.Rate:
			f.Observed = fmt.Sprintf("%s GB/s, where %s does %s", GBs(r.Rate), j.gpu(best.gpuEnd()).name, GBs(best.Rate))
			j.slow(r.Key, f)
		case r.Rate < copyLinkShare*link:
			f.Observed = fmt.Sprintf("%s GB/s, on a link of %s", GBs(r.Rate), GBs(link))
			j.slow(r.Key, f)
		case link == 0 && alike < 2:
			j.Unjudged[Copy] = true
			passed.add(finding.Skip, j.devices(end), where, "; not judged, since neither the PCIe link nor another GPU of the model is known", r.Rate)
		default:
			passed.add(finding.Pass, j.devices(end), where, "", r.Rate)
		}
	}
	j.Findings = append(j.Findings, passed.findings(finding.BenchCopy, "GPU", expected)...)

	export := finding.Check{ID: finding.BenchCopy, Noun: "GPU", Expected: "an export of GPU memory as a dma-buf"}
	for _, r := range j.of(Copy) {
		switch {
		case r.To.GPU == 0 || r.problem != "":
		case r.dmaBufError == "":
			export.Pass(j.at(r.To), "the export of GPU memory as a dma-buf works")
		default:
			export.Skip(j.at(r.To), "no export as a dma-buf, so GPUDirect RDMA needs nvidia-peermem: "+r.dmaBufError)
		}
	}
	j.Findings = append(j.Findings, export.Findings()...)
	for _, m := range j.Machines {
		if len(m.gpus) == 0 {
			j.skip(finding.BenchCopy, m.name, "CUDA offers no GPU")
		}
	}
}

// bestCopy is the fastest copy in the same direction, among the machine's GPUs that are known to be of one model, on links alike.
// It also counts those GPUs.
func (l *Ladder) bestCopy(k Key) (best reading, count int) {
	own := l.gpu(k.gpuEnd())
	for _, r := range l.of(Copy) {
		other := l.gpu(r.gpuEnd())
		alike := own.device != nil && other.device != nil && own.device.ID == other.device.ID && own.link == other.link
		sameWay := r.From.Machine == k.From.Machine && (r.To.GPU > 0) == (k.To.GPU > 0)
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

// rails reports those that could not be tried.
func (j *judge) rails() {
	for i, m := range j.Machines {
		if len(m.rails) == 0 || m.verbsError != "" {
			reason, remedy, _ := strings.Cut(cmp.Or(m.verbsError, "there is no RDMA NIC"), "\n")
			j.note(finding.Finding{ID: finding.BenchNICHost, Status: finding.Skip, Subject: m.name, Observed: reason, Remedy: finding.Advise(strings.TrimSpace(remedy))})
		}
		if !j.railsMatch(i) {
			status := finding.Warn
			if len(m.rails) < len(j.Machines[0].rails) {
				status = finding.Fail
			}
			j.fallsShort(Key{Stage: NICHost, To: End{Machine: i}}, finding.Finding{
				ID: finding.BenchNICs, Status: status, Subject: m.name, Expected: "as many NICs on every machine",
				Observed: fmt.Sprintf("it has %s, and %s has %d, so no rail was tried between them", termtext.Count(len(m.rails), "NIC"), j.Machines[0].name, len(j.Machines[0].rails)),
				Remedy:   finding.Advise("choose as many NICs on each with --env NCCL_IB_HCA=..."),
			})
		}
		for n, r := range m.rails {
			if r.problem == "" || m.verbsError != "" {
				continue
			}
			end := End{Machine: i, NIC: n + 1}
			f := finding.Finding{
				ID: finding.BenchNICs, Status: finding.Warn, Subject: j.at(end), Expected: "an active RDMA port on each GPU's nearest NIC",
				Observed: "left out: " + r.problem, Remedy: finding.Advise("bring the port up, or choose the NICs with --env NCCL_IB_HCA=..."),
			}
			if j.isSpare(end) {
				j.note(f)
				continue
			}
			// It counts against the run across machines, which alone needs the rail.
			f.Status = j.networkStatus()
			j.fallsShort(Key{Stage: NICHost, From: end, To: End{Machine: len(j.Machines) - 1}}, f)
		}
	}
}

// isSpare holds for a rail that is up on no machine, where every GPU has another as near: a card's second port, without a cable.
func (l *Ladder) isSpare(e End) bool {
	isUp := func(m Machine) bool { return e.NIC <= len(m.rails) && m.rails[e.NIC-1].problem == "" }
	own := l.Machines[e.Machine]
	return len(own.pairs) > 0 && own.gpuOf(e.NIC) == 0 && !slices.ContainsFunc(l.Machines, isUp)
}

// wire is the rate of the slower port of a transfer in GB/s, or 0 if neither is known.
func (l *Ladder) wire(k Key) float64 {
	return least(l.rail(k.From).port.Gbps, l.rail(k.To).port.Gbps) / 8
}

func (l *Ladder) inSoftware(k Key) bool {
	return k.Stage != Copy && (l.rail(k.From).inSoftware() || l.rail(k.To).inSoftware())
}

func (j *judge) hostMemory() {
	j.rails()
	expected := percent(nominalShare) + " of what the port and the PCIe link can carry" + chosen
	var rest summary
	for _, r := range j.of(NICHost) {
		from, to := j.rail(r.From), j.rail(r.To)
		ceiling := least(j.wire(r.Key), payloadShare*from.link, payloadShare*to.link)
		f := finding.Finding{ID: finding.BenchNICHost, Status: finding.Warn, Expected: expected}
		switch {
		case r.wrong:
		case r.problem != "":
			f.Status, f.Expected = j.networkStatus(), "RDMA writes that arrive"
			j.failed(r, f)
		case j.inSoftware(r.Key):
			j.Unjudged[NICHost] = true
			rest.add(finding.Pass, from.name, j.route(r.Key), ", and the bytes arrived"+softwareRate, r.Rate)
		case j.wire(r.Key) == 0:
			j.Unjudged[NICHost] = true
			rest.add(finding.Skip, from.name, j.route(r.Key), "; the port's own rate is unknown", r.Rate)
		case r.Rate >= nominalShare*ceiling:
			rest.add(finding.Pass, from.name, j.route(r.Key), "", r.Rate)
		default:
			f.Observed = fmt.Sprintf("%s GB/s, %s of %s", GBs(r.Rate), percent(r.Rate/ceiling), GBs(ceiling))
			if from.link == 0 || to.link == 0 {
				f.Observed += "; a PCIe link, which is not known here, may allow no more"
			} else if r.Rate < brokenShare*ceiling {
				f.Status = finding.Fail
			}
			j.slow(r.Key, f)
		}
	}
	j.Findings = append(j.Findings, rest.findings(finding.BenchNICHost, "NIC", expected)...)
}

// whyNotDirect says why a healthy machine may be slow on a transfer with GPU memory, or returns "".
func (l *Ladder) whyNotDirect(k Key) string {
	if l.inSoftware(k) {
		return softwareRate
	}
	for _, e := range k.ends() {
		m, p := l.Machines[e.Machine], pair{e.GPU, e.NIC}
		switch {
		case e.GPU == 0 || m.sharesSwitch(p):
		case m.path(p) == hostscan.PathUnknown:
			return "; not judged, since the path between GPU and NIC is unknown"
		default:
			return fmt.Sprintf("; not judged, since GPU and NIC share no switch (%s)", m.path(p))
		}
	}
	return ""
}

// failedWithGPU fails only where the NIC should reach the GPU. NCCL takes other pairs through host memory anyway.
func (j *judge) failedWithGPU(id finding.ID, r reading) {
	f := finding.Finding{ID: id, Status: finding.Fail, Expected: "RDMA writes from and to GPU memory"}
	switch {
	case j.inSoftware(r.Key):
		reason, _, _ := strings.Cut(r.problem, "; ")
		j.skip(id, j.subject(r.Key), "a device in software need not reach GPU memory: "+reason)
		return
	case j.whyNotDirect(r.Key) != "":
		f.Status = finding.Warn
	}
	j.failed(r, f)
}

func (j *judge) adjacency() {
	expected := percent(adjacencyShare) + " of the rate with host memory" + chosen
	readings := j.of(NICGPU)
	if len(readings) == 0 {
		j.skip(finding.BenchAdjacency, "GPU memory", "it needs a GPU, and a NIC that works with host memory")
	}
	// One finding holds all the directions of a pair that have the same outcome.
	var rest finding.List
	for _, r := range readings {
		host, copied := j.rate(r.withHostMemory()), j.rate(r.asCopy())
		// Loopback can beat the wire, and a NIC the GPU's link. Neither is asked of GPU memory.
		goal := least(host, j.wire(r.Key), copied)
		figures := fmt.Sprintf("%s GB/s by %s, and %s with host memory", GBs(r.Rate), cmp.Or(r.registration, "an unknown registration"), GBs(host))
		if goal == copied && r.Rate < adjacencyShare*host {
			figures += ", but the GPU itself copies only " + GBs(copied)
		}
		f := finding.Finding{ID: finding.BenchAdjacency, Status: finding.Pass, Subject: j.at(r.gpuEnd()), Expected: expected, Observed: j.way(r.Key) + " " + figures}
		switch {
		case r.wrong:
			continue
		case r.problem != "":
			j.failedWithGPU(f.ID, r)
			continue
		case r.Rate >= adjacencyShare*goal && !j.inSoftware(r.Key):
		case j.whyNotDirect(r.Key) != "":
			j.Unjudged[NICGPU] = true
			f.Status, f.Observed = finding.Skip, f.Observed+j.whyNotDirect(r.Key)
		default:
			f.Status, f.Subject, f.Observed = finding.Fail, "", figures
			j.slow(r.Key, f)
			continue
		}
		i := slices.IndexFunc(rest, func(other finding.Finding) bool { return other.Subject == f.Subject && other.Status == f.Status })
		if i < 0 {
			rest = append(rest, f)
		} else {
			rest[i].Observed += "; " + f.Observed
		}
	}
	j.Findings = append(j.Findings, rest...)
}

// rivals returns the transfers that ran at once with k and need one of its GPUs or PCIe links, k among them.
// How they divide it is up to the hardware, so only their sum can be judged.
func (l *Ladder) rivals(k Key) []Key {
	if k.Stage != Together || k.Alone {
		return []Key{k}
	}
	share := func(a, b End) bool {
		m := l.Machines[a.Machine]
		links := m.links(pair{b.GPU, b.NIC})
		return a.GPU == b.GPU || slices.ContainsFunc(m.links(pair{a.GPU, a.NIC}), func(link *hostscan.Device) bool { return slices.Contains(links, link) })
	}
	var rivals []Key
	for _, r := range l.of(Together) {
		sameRound := !r.Alone && r.From.Machine == k.From.Machine && r.To.Machine == k.To.Machine
		if sameRound && (share(r.From, k.From) || share(r.To, k.To)) {
			rivals = append(rivals, r.Key)
		}
	}
	return rivals
}

func sum(keys []Key, rate func(Key) float64) (total float64) {
	for _, key := range keys {
		total += rate(key)
	}
	return total
}

func (j *judge) together() {
	expected := percent(togetherShare) + " of the same transfer alone" + chosen
	readings := j.of(Together)
	if len(readings) == 0 {
		j.skip(finding.BenchTogether, "all NICs at once", "it needs two NICs that work with GPU memory")
	}
	var rest summary
	for _, r := range readings {
		rivals, alone := j.rivals(r.Key), j.rate(r.alone())
		total := sum(rivals, j.rate)
		switch {
		case r.wrong || !r.Alone && alone == 0: // reported elsewhere
		case r.problem != "":
			j.failedWithGPU(finding.BenchTogether, r)
		case r.Alone:
		case total >= togetherShare*least(alone, j.wire(r.Key)) && !j.inSoftware(r.Key):
			rest.add(finding.Pass, j.devices(r.From), j.route(r.Key), " each, with all NICs at once", r.Rate)
		case j.whyNotDirect(r.Key) != "":
			j.Unjudged[Together] = true
			j.skip(finding.BenchTogether, j.subject(r.Key), fmt.Sprintf("%s GB/s with all NICs at once, and %s alone%s", GBs(r.Rate), GBs(alone), j.whyNotDirect(r.Key)))
		default:
			f := finding.Finding{ID: finding.BenchTogether, Status: finding.Fail, Expected: expected}
			f.Observed = fmt.Sprintf("%s GB/s with all NICs at once, and %s alone", GBs(r.Rate), GBs(alone))
			if len(rivals) > 1 {
				f.Observed += fmt.Sprintf("; the %d transfers that share its links have %s in all", len(rivals), GBs(total))
			}
			if !r.loopsBack() {
				f.Remedy = finding.Advise("if it is fast when looped back, look at the fabric's shared links; otherwise at " + Together.LookAt())
			}
			j.slow(r.Key, f)
		}
	}
	j.Findings = append(j.Findings, rest.findings(finding.BenchTogether, "pair", expected)...)
}
