package layoutcheck

import (
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
)

// soundness covers what libvirt accepts and QEMU or the firmware then trips over.
func soundness(g *guest.Layout, predicting error) finding.List {
	const subject = "the PCI tree"
	ranges := finding.Check{ID: finding.TreeBuses, Expected: "a range of bus numbers for each expander that its tree fits in"}
	tree := finding.Check{ID: finding.TreeSound, Expected: "controllers that QEMU can create"}
	if overlap, ok := errors.AsType[*pcie.OverlapError](predicting); ok {
		ranges.Fail(subject, "", overlap.Error(), finding.Regenerate)
	} else if predicting != nil {
		tree.Fail(subject, "", predicting.Error(), finding.Regenerate)
	} else {
		ranges.Pass(subject, "no two expanders' ranges of bus numbers overlap")
	}
	chassis := map[int]guest.ControllerIndex{}
	for _, c := range g.Controllers {
		name := fmt.Sprint("PCI controller ", c.Index)
		if c.Plug.IsSet() && c.Plug.Controller >= c.Index {
			tree.Fail(name, "a higher index than its parent's",
				fmt.Sprintf("it is plugged into controller %d, whose index is not lower than its own", c.Plug.Controller),
				finding.Regenerate)
		}
		if !c.Model.IsPort() {
			continue
		}
		if other, used := chassis[c.Chassis]; used {
			tree.Fail(name, "a chassis number of its own",
				fmt.Sprintf("it shares chassis %d with controller %d", c.Chassis, other), finding.Regenerate)
		}
		chassis[c.Chassis] = c.Index
	}
	if len(tree.Findings()) == 0 {
		tree.Pass(subject, "QEMU can create every controller in it")
	}
	return append(ranges.Findings(), tree.Findings()...)
}

func ioSpace(g *guest.Layout) finding.List {
	const subject = "hot-pluggable ports"
	windows := plan.PlatformOf(g).Limits().IOWindows
	check := finding.Check{ID: finding.TreeIOSpace, Expected: fmt.Sprint("at most ", windows)}
	ports := len(slices.DeleteFunc(slices.Clone(g.Controllers), func(c guest.Controller) bool { return !c.Model.IsPort() || c.NoHotplug }))
	tooMany := fmt.Sprintf(", more than the %d that I/O space has room for", windows)
	switch observed := fmt.Sprint("the domain has ", ports); {
	case ports <= windows:
		check.Pass(subject, fmt.Sprintf("%s, and I/O space has room for %d", observed, windows))
	case plan.PlatformOf(g).ReservesIO(g.Machine):
		check.Fail(subject, "", observed+tooMany+", and this machine type reserves I/O space for each", finding.Regenerate)
	default:
		check.Warn(subject, "",
			observed+tooMany+"; OVMF before 2023.08 reserves I/O space for each, and when that runs out bridges lose their memory too",
			finding.Regenerate)
	}
	return check.Findings()
}
