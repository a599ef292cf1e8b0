package hostcheck

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// window checks a UEFI domain's 64-bit window against its devices' BARs.
func (c checker) window() finding.List {
	if !c.guest.UEFI {
		return nil
	}
	const subject = "the 64-bit window"
	check := finding.Check{ID: finding.MMIOWindow, Expected: "twice each device's largest BAR"}
	need, _ := plan.BARSpace(c.devices, 0)
	expected := "at least " + need.String()
	window, set, limits := c.guest.Window, c.guest.Window > 0, c.guest.Platform().Limits()
	switch {
	case window > limits.MaxWindow:
		check.Fail(subject, "at most "+limits.MaxWindow.String(), window.String()+", which OVMF ignores", layoutcheck.Regenerate)
	case !c.guest.BARsKnown(c.host):
		check.Skip(subject, "the source does not give BAR sizes")
	case set && window < need:
		check.Fail(subject, expected, window.String(), layoutcheck.Regenerate)
	case set:
		check.Pass(subject, window.String())
	case need > limits.DefaultWindow:
		check.Warn(subject, expected, "the domain sets none; OVMF gives "+limits.DefaultWindow.String()+" before 2022.11, and since then an eighth of the address space", layoutcheck.Regenerate)
	default:
		check.Pass(subject, "OVMF's default is enough")
	}
	return check.Findings()
}

func (c checker) addressWidth() finding.List {
	p, window, set := c.guest.Platform(), c.guest.Window, c.guest.Window > 0
	if !set {
		window, _ = plan.BARSpace(c.devices, 0)
	}
	need, has := p.AddressBits(c.host, c.guest.Memory(), max(window, p.Limits().DefaultWindow)), c.host.Processor.AddressBits
	check := finding.Check{ID: finding.MMIOAddressWidth, Expected: fmt.Sprintf("%d bits, to reach the end of the 64-bit window", need)}
	switch {
	case has == 0:
		check.Skip(theHost, "the source does not give the CPUs' address width")
	case !set && !c.guest.BARsKnown(c.host):
		check.Skip(theHost, "the source does not give BAR sizes")
	case has < need:
		check.Fail(theHost, "", fmt.Sprintf("%d bits", has), "pass fewer GPUs or shrink their BARs; some firmware has a setting that limits the width to 46 bits")
	default:
		check.Pass(theHost, fmt.Sprintf("%d bits", has))
	}
	return check.Findings()
}
