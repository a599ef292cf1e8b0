package layoutcheck

import (
	"errors"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
)

// soundness covers what libvirt accepts and QEMU or the firmware then trips over.
// predicting is the error from predicting the guest's tree.
func soundness(g *guest.Layout, predicting error) finding.List {
	const subject = "the PCI tree"
	buses, faults := finding.Pass.As("no two expanders' ranges of bus numbers overlap"), controllerFaults(g)
	if overlap, ok := errors.AsType[*pcie.OverlapError](predicting); ok {
		buses = misplanned("%v", overlap)
	} else if predicting != nil {
		return append(finding.TreeSound.Of(subject, misplanned("%v", predicting)), faults...)
	}
	if len(faults) == 0 {
		faults = finding.TreeSound.Of(subject, finding.Pass.As("QEMU can create every controller in it"))
	}
	return append(finding.TreeBuses.Of(subject, buses), faults...)
}

func controllerFaults(g *guest.Layout) finding.List {
	check, chassis := finding.Check{ID: finding.TreeSound}, map[int]guest.ControllerIndex{}
	for _, c := range g.Controllers {
		subject := finding.About("PCI controller %d", c.Index)
		if c.Plug.IsSet() && c.Plug.Controller >= c.Index {
			check.Record(subject, misplanned("it is plugged into controller %d, whose index is not lower than its own",
				c.Plug.Controller).Expecting("a higher index than its parent's"))
		}
		if !c.Model.IsPort() {
			continue
		}
		if other, used := chassis[c.Chassis]; used {
			check.Record(subject, misplanned("it shares chassis %d with controller %d", c.Chassis, other).
				Expecting("a chassis number of its own"))
		}
		chassis[c.Chassis] = c.Index
	}
	return check.Findings()
}

func ioSpace(g *guest.Layout) finding.Outcome {
	const tooMany = "the domain has %d, more than the %d that I/O space has room for"
	room := plan.PlatformOf(g).Limits().IOWindows
	ports := len(list.Filter(g.Controllers, func(c guest.Controller) bool { return c.Model.IsPort() && !c.NoHotplug }))
	var o finding.Outcome
	switch {
	case ports <= room:
		o = finding.Pass.As("the domain has %d, and I/O space has room for %d", ports, room)
	case plan.PlatformOf(g).ReservesIO(g.Machine):
		o = misplanned(tooMany+", and this machine type reserves I/O space for each", ports, room)
	default:
		o = finding.Warn.As(tooMany+"; OVMF before 2023.08 reserves I/O space for each, "+
			"and when that runs out bridges lose their memory too", ports, room).Fix(finding.Regenerate)
	}
	return o.Expecting("at most %d", room)
}
