package plan

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Outline says in two lines what any guest takes of h.
func Outline(h *hostscan.Host, g *guest.Layout) []string {
	passed := g.HostDevices(h)
	named := slices.Concat(h.OfKind(hostscan.KindGPU), h.OfKind(hostscan.KindNIC))
	named = topo.Filter(named, func(d hostscan.Device) bool { return g.Passes(d.Address) })
	devices := "pass " + deviceCounts(passed) + " through"
	if len(named) > 0 {
		devices += ": " + topo.NamesOf(h).ShortList(topo.Addresses(named))
	}
	return []string{
		devices,
		fmt.Sprintf("give the guest %s and %s in %s", termtext.Count(g.CPU.Count, "vCPU"), g.Memory(), termtext.Count(len(g.Cells), "cell")),
	}
}
