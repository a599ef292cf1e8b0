package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

// GDR goes by the connections that NCCL made. That a NIC is capable says nothing of their use.
func GDR(id finding.ID, subject string, log nccllog.Log) finding.Finding {
	f := finding.Finding{ID: id, Status: finding.Fail, Subject: subject, Expected: "GPUDirect RDMA on every network connection"}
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

func clip(text string) string {
	const most = 240
	if runes := []rune(termtext.Line(text)); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return termtext.Line(text)
}
