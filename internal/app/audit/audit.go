// Package audit holds any libvirt domain against its host before it boots.
package audit

import (
	"errors"
	"fmt"
	"slices"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Run audits dom, into which it writes the addresses that libvirt would choose.
// An error means that dom is no domain to audit.
func Run(h *hostscan.Host, dom *libvirtxml.Domain) (report.Report, error) {
	r := report.Report{Subject: dom.Name, Exhibits: report.Exhibits{Host: h}}
	n, err := needs.Of(h, dom)
	if err != nil {
		return r, err
	}
	if len(n.Addresses) == 0 {
		return r, errors.New("it passes no PCI device through, so there is nothing to audit")
	}
	filled, err := guestview.Complete(dom)
	if err != nil {
		return r, err
	}
	view, err := guestview.Predict(dom, h)
	r.Findings = slices.Concat(soundness(dom, err), ioSpace(dom), hostcheck.Window(n), hostcheck.Groups(n), hostcheck.Fabric(n), hostcheck.Listed(n))
	if err != nil {
		r.Findings = append(r.Findings, finding.Finding{ID: finding.PathClass, Status: finding.Skip, Subject: "the guest's layout", Observed: "it cannot be predicted from a tree that is not sound"})
	} else {
		c := layoutcheck.Comparison{Host: h, Guest: view.Guest, Passed: view.Devices, Plan: n.Plan, Binding: layoutcheck.BindingOf(dom, view.Guest)}
		r.Findings = slices.Concat(c.Unchanged(), c.Presence(), c.Addresses(), c.Nodes(), c.Classes(finding.PathClass, view.Guest.Path), c.Order(view.Probed),
			ncclFindings(c, dom), nearestNICs(c), c.Bound(), c.Pinning(finding.CellPins, layoutcheck.PinsOf(dom)), r.Findings)
		r.Exhibits.Guest, r.Exhibits.Passed, r.Exhibits.GuestOrigin = view.Guest, view.Devices, report.Predicted
	}
	if r.Findings.Failed() {
		r.Conclusion = "'vmtopo generate --base DOMAIN.xml --device base' writes the topology anew, and keeps the rest of the domain."
	}
	if filled {
		r.Conclusion += " The domain leaves PCI addresses to libvirt, whose choice is predicted here; auditing it by name, once defined, uses the real ones."
	}
	return r, nil
}

// soundness covers what libvirt accepts and QEMU or the firmware then trips over.
func soundness(dom *libvirtxml.Domain, predicting error) finding.List {
	const subject = "the PCI tree"
	ranges := finding.Check{ID: finding.TreeBuses, Expected: "a range of bus numbers for each expander that its tree fits in"}
	tree := finding.Check{ID: finding.TreeSound, Expected: "controllers that QEMU can create"}
	if overlap, ok := errors.AsType[*guestview.OverlapError](predicting); ok {
		ranges.Fail(subject, "", overlap.Error(), layoutcheck.Regenerate)
	} else if predicting != nil {
		tree.Fail(subject, "", predicting.Error(), layoutcheck.Regenerate)
	} else {
		ranges.Pass(subject, "no ranges overlap")
	}
	chassis := map[uint]uint{}
	for _, c := range dom.Devices.Controllers {
		index, name := domainxml.Value(c.Index), fmt.Sprint("PCI controller ", domainxml.Value(c.Index))
		if plug, plugged := domainxml.PlugOf(c.Address); c.Type == "pci" && plugged && uint(plug.Controller) >= index {
			tree.Fail(name, "a higher index than its parent's", fmt.Sprint("it is plugged into controller ", plug.Controller), layoutcheck.Regenerate)
		}
		if !isPort(c) {
			continue
		}
		number := index
		if own := domainxml.Target(c).Chassis; own != nil {
			number = *own
		}
		if other, used := chassis[number]; used {
			tree.Fail(name, "a chassis number of its own", fmt.Sprintf("it shares chassis %d with controller %d", number, other), layoutcheck.Regenerate)
		}
		chassis[number] = index
	}
	if len(tree.Findings()) == 0 {
		tree.Pass(subject, "sound")
	}
	return append(ranges.Findings(), tree.Findings()...)
}

func isPort(c libvirtxml.DomainController) bool {
	return c.Model == domainxml.RootPort || c.Model == domainxml.DownstreamPort
}

func ioSpace(dom *libvirtxml.Domain) finding.List {
	const subject, windows = "hot-pluggable ports", 10 // of 4 KiB, in q35's 40 KiB
	check := finding.Check{ID: finding.TreeIOSpace, Expected: fmt.Sprint("at most ", windows)}
	ports := len(slices.DeleteFunc(slices.Clone(dom.Devices.Controllers), func(c libvirtxml.DomainController) bool {
		return !isPort(c) || domainxml.Target(c).Hotplug == "off"
	}))
	switch observed := fmt.Sprint("there are ", ports); {
	case ports <= windows:
		check.Pass(subject, observed)
	case domainxml.Machine(dom) == "pc-q35-6.1":
		check.Fail(subject, "", observed+", and this machine type reserves I/O space for each", layoutcheck.Regenerate)
	default:
		check.Warn(subject, "", observed+"; OVMF before 2023.08 reserves I/O space for each, and when that runs out bridges lose their memory too", layoutcheck.Regenerate)
	}
	return check.Findings()
}
