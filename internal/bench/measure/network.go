package measure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

const (
	// ceilingShare of Ring's ceiling proves a machine that has no baseline.
	ceilingShare = 0.85
	// A NIC is slow below railShare of what the best one does, each for its own rate.
	railShare = 0.85

	railRemedy = "on the host, check the NIC's ATS, ACS on the ports above it, and its PCIe link; then its cable and switch port"
)

// JudgeGDR goes by the connections that NCCL made. That a NIC is capable says nothing of their use.
func JudgeGDR(subject string, log nccllog.Log) finding.Finding {
	f := finding.Finding{ID: finding.BenchGDR, Status: finding.Fail, Subject: subject, Expected: "GPUDirect RDMA on every network connection"}
	all := log.OverNetwork()
	staged := slices.DeleteFunc(slices.Clone(all), func(c nccllog.Connection) bool { return c.GDR })
	var hosts []string
	for _, c := range staged {
		hosts = append(hosts, c.Host)
	}
	slices.Sort(hosts)
	where := clip(strings.Join(slices.Compact(hosts), ", "))
	switch {
	case len(all) == 0:
		f.Status, f.Observed = finding.Skip, "NCCL's log shows no network connection"
	case len(staged) == 0:
		f.Status, f.Observed = finding.Pass, fmt.Sprintf("in use on %s over %s", termtext.Count(nccllog.Count(all), "connection"), clip(all[0].Network))
	case staged[0].Network == "Socket":
		f.Observed = "NCCL used TCP sockets, not RDMA, on " + where
		f.Remedy = finding.Advise("install rdma-core, and see that ibv_devinfo shows active ports and that 'ulimit -l' is unlimited")
	default:
		f.Observed = fmt.Sprintf("%d of %s went through host memory, on %s", nccllog.Count(staged), termtext.Count(nccllog.Count(all), "connection"), where)
		f.Remedy = finding.Advise("NCCL finds the NICs too far from the GPUs: check the topology and the NCCL file. Before Ampere, sending also needs --env NCCL_NET_GDR_READ=1")
		if slices.ContainsFunc(log.Processes, func(p nccllog.Process) bool { return len(p.WithoutGDR) > 0 }) {
			f.Remedy = finding.Advise("NCCL finds the NICs unable to reach GPU memory: load nvidia-peermem, or use the open GPU driver, which has dma-buf")
		}
	}
	return f
}

// missingNIC names a NIC of rs that some rank did not find, or returns "".
func missingNIC(log nccllog.Log, rs rails) string {
	for _, p := range log.Processes {
		for _, r := range rs {
			if p.NICs != nil && !slices.Contains(p.NICs, r.name) {
				return fmt.Sprintf("NCCL on %s did not find %s", clip(p.Host), r.name)
			}
		}
	}
	return ""
}

// judgeCeiling goes by the sizes that can fill the wire. It passes only if each reaches the mark, and
// fails if none does. Where the run had no such size, its largest can still pass, but cannot fail.
func judgeCeiling(subject string, ring Result, rs rails) finding.Finding {
	ceiling, from := rs.ceiling(), rs.fillingSize(ring.Ranks)
	f := finding.Finding{ID: finding.BenchRing, Status: finding.Skip, Subject: subject, Expected: fmt.Sprintf("%s of the ceiling at %v and above", percent(ceilingShare), from)}
	large := largePoints(ring.Points)
	switch {
	case ceiling == 0:
		f.Observed = "a port's rate is unknown, and so is the ceiling"
		return f
	case len(large) == 0:
		f.Observed = fmt.Sprintf("no size was %v or more", largeSize)
		return f
	}
	judged := slices.DeleteFunc(slices.Clone(large), func(p Point) bool { return isBelow(p.size(), from) })
	tooSmall := len(judged) == 0
	if tooSmall {
		judged = large[len(large)-1:]
	}
	worst, best := slices.MinFunc(judged, byBusBW), slices.MaxFunc(judged, byBusBW)
	f.Observed = fmt.Sprintf("%s to %s of the %.0f GB/s that %s can carry; the least is %s GB/s at %v",
		percent(worst.BusBW/ceiling), percent(best.BusBW/ceiling), ceiling, termtext.Count(len(rs), "NIC"), ladder.GBs(worst.BusBW), worst.size())
	switch {
	case best.BusBW > 1.02*ceiling:
		f.Status, f.Remedy = finding.Warn, finding.Advise("Ring cannot beat the wire, so the traffic took another way, such as NVLink between the machines; use --baseline")
	case worst.BusBW >= ceilingShare*ceiling:
		f.Status = finding.Pass
	case tooSmall:
		f.Status = finding.Warn
		f.Remedy = finding.Advise(fmt.Sprintf("%d ranks need larger messages to fill the wire: give --sizes %dM, or use --baseline", ring.Ranks, from/hostscan.MiB))
	case best.BusBW >= ceilingShare*ceiling:
		f.Status, f.Remedy = finding.Warn, finding.Advise("only some sizes fill the wire: use --baseline, or start --sizes higher")
	default:
		f.Status, f.Remedy = finding.Fail, finding.Advise("see the findings for each NIC; if bare metal is no faster, as without NVLink, use --baseline")
	}
	return f
}

// judgeRails takes the bus bandwidth over each of rs alone.
func judgeRails(rs rails, busBW []float64) finding.List {
	check := finding.Check{ID: finding.BenchRail, Noun: "NIC", Expected: percent(railShare) + " of what the best NIC does alone, for its rate"}
	shares := slices.Clone(busBW)
	if rs.ceiling() > 0 {
		for i := range shares {
			shares[i] /= rs[i : i+1].ceiling()
		}
	}
	for i, r := range rs {
		best := slices.Index(shares, slices.Max(shares))
		switch {
		case len(rs) == 1:
			check.Skip(r.String(), "no other NIC ran alone, to compare it with")
		case shares[i] < railShare*shares[best]:
			check.Fail(r.String(), "", fmt.Sprintf("%s GB/s alone, where %s does %s", ladder.GBs(busBW[i]), rs[best].name, ladder.GBs(busBW[best])), finding.Advise(railRemedy))
		default:
			check.Pass(r.String(), ladder.GBs(busBW[i])+" GB/s alone")
		}
	}
	return check.Findings()
}
