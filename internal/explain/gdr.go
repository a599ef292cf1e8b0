package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

// warnings reports those that no known failure accounts for.
func warnings(logs []from[nccllog.Log], known []failures.Log) finding.List {
	explained := func(warning string) bool { return failures.Explains(known, warning) }
	check := finding.Check{ID: finding.ExplainNCCLWarnings, Expected: "no warning from NCCL"}
	for _, log := range logs {
		all := slices.DeleteFunc(slices.Clone(log.value.Warnings), explained)
		if len(all) > 0 {
			check.Warn(log.name, "", fmt.Sprintf("%s, first: %.300s", termtext.Count(len(all), "warning"), all[0]), finding.Advise("start from the first; later ones often only pass its error on"))
		}
	}
	return check.Findings()
}

const checkGDRDrivers = "no topology can help that; see that the drivers of both GPU and HCA support GPUDirect RDMA"

// gdrNICs goes by what NCCL says each HCA is able to do.
func gdrNICs(machines []machine) finding.List {
	check := finding.Check{ID: finding.ExplainGDRNICs, Noun: "machine", Expected: "HCAs that can reach GPU memory"}
	var allOff []string
	for _, m := range machines {
		hcas, off := slices.Compact(slices.Sorted(maps.Values(m.hcas))), slices.SortedFunc(maps.Keys(m.withoutGDR), byName)
		switch {
		case m.socketsOnly():
			check.Skip(m.name, "NCCL has TCP sockets and no RDMA device, which matters only between machines")
		case len(hcas) == 0:
		case len(off) == 0:
			check.Pass(m.name, "GPUDirect RDMA is available on "+termtext.Count(len(hcas), "HCA"))
		case len(off) < len(hcas):
			check.Fail(m.name, "", fmt.Sprintf("GPUDirect RDMA is off on %d of %d HCAs: %s", len(off), len(hcas), some(off)), finding.Advise(checkGDRDrivers))
		default:
			check.Fail(m.name, "", "GPUDirect RDMA is off on every HCA: "+some(off), finding.Advise(checkGDRDrivers))
			allOff = append(allOff, m.name)
		}
	}
	list := orSkip(check.Findings(), finding.ExplainGDRNICs, "no log says whether the HCAs can reach GPU memory", wantLog)
	if len(allOff) > 0 {
		list = append(list, suggest(finding.SuggestPeerMemory, some(allOff), "with every HCA off, probably neither nvidia-peermem nor dma-buf is available",
			"look for /sys/module/nvidia_peermem; load that module, or use the open GPU driver, which has dma-buf"))
	}
	return list
}

// gdrUse goes by the connections, and gives a reason only if the log does.
func gdrUse(logs []from[nccllog.Log], known []failures.Log) finding.List {
	var list finding.List
	for _, log := range logs {
		f := judge.GDR(finding.ExplainGDRUse, log.name, log.value)
		anyProcess := func(holds func(nccllog.Process) bool) bool { return slices.ContainsFunc(log.value.Processes, holds) }
		switch {
		case f.Status == finding.Skip:
			f.Remedy = finding.Advise("add the whole log of a job across two machines")
		case f.Status == finding.Pass:
		case slices.Contains(log.value.Transports(), "NET/Socket"):
			own := slices.DeleteFunc(slices.Clone(known), func(l failures.Log) bool { return l.Name != log.name })
			if reason, remedy, ok := failures.WhySockets(own); ok {
				f.Observed, f.Remedy = f.Observed+", because "+reason, remedy
			}
		case anyProcess(func(p nccllog.Process) bool { return len(p.WithoutGDR) > 0 }):
			f.Observed += "; NCCL found HCAs that cannot reach GPU memory"
			f.Remedy = finding.Advise(checkGDRDrivers)
		case onlySendsStaged(log.value):
			f.Status, f.Observed = finding.Warn, f.Observed+"; all of them send, and receiving is direct"
			f.Remedy = finding.Advise("that is NCCL's default on some GPUs before Ampere; NCCL_NET_GDR_READ=1 changes it")
		case anyProcess(func(p nccllog.Process) bool { return p.TooFar }):
			f.Observed += "; NCCL turned GPUDirect RDMA off for GPUs and HCAs that are too far apart"
			f.Remedy = finding.Advise("NCCL wants PXB or closer unless NCCL_NET_GDR_LEVEL says otherwise; " + regenerate)
		default:
			f.Observed += "; the log does not say why"
			f.Remedy = finding.Advise(wantLog)
		}
		list = append(list, f)
	}
	return list
}

func onlySendsStaged(log nccllog.Log) bool {
	receives := slices.DeleteFunc(log.OverNetwork(), func(c nccllog.Connection) bool { return c.Sends })
	return len(receives) > 0 && !slices.ContainsFunc(receives, func(c nccllog.Connection) bool { return !c.GDR })
}
