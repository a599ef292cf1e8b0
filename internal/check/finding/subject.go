package finding

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Subject is what a finding is about.
type Subject struct {
	Text    string
	Devices []Device // those that Text names
}

// About returns a subject that names no device.
func About(format string, args ...any) Subject { return Subject{Text: fmt.Sprintf(format, args...)} }

// Refusal is [ID.Refusal] for a subject that may name devices.
func (s Subject) Refusal(id ID, observed string, remedy Remedy) Finding {
	f := id.Refusal(s.Text, observed, remedy)
	f.Devices = s.Devices
	return f
}

// Device is a PCI function as a report lists it.
type Device struct {
	Name string // "GPU3", or the address of a function that has no such name
	// Kind and Number are the two parts of a name such as GPU3.
	Kind   hostscan.Kind
	Number int
}

// Compare orders devices by address, then the GPUs, then the NICs.
func (d Device) Compare(other Device) int {
	return cmp.Or(cmp.Compare(d.Kind, other.Kind), d.Number-other.Number, cmp.Compare(d.Name, other.Name))
}

// Follows reports whether d is numbered next after other.
func (d Device) Follows(other Device) bool { return d.Kind == other.Kind && d.Number == other.Number+1 }

// Names makes subjects of a host's devices. The zero Names calls each by its address.
type Names struct {
	topo.Names
	numbered map[hostscan.Address]Device
}

// NamesOf returns the names of h's devices.
func NamesOf(h *hostscan.Host) Names {
	n := Names{topo.NamesOf(h), map[hostscan.Address]Device{}}
	for _, kind := range []hostscan.Kind{hostscan.KindGPU, hostscan.KindNIC} {
		for i, d := range h.OfKind(kind) {
			n.numbered[d.Address] = Device{n.Short(d.Address), kind, i}
		}
	}
	return n
}

// About returns a device as a subject, or a pair.
func (n Names) About(addresses ...hostscan.Address) Subject {
	device := func(a hostscan.Address) Device { return cmp.Or(n.numbered[a], Device{Name: a.String()}) }
	return Subject{strings.Join(list.Map(addresses, n.Full), " and "), list.Map(addresses, device)}
}

// Each makes one check of each of the devices.
func (n Names) Each(id ID, devices []hostscan.Device, judge func(hostscan.Device) Outcome) List {
	return Each(id, devices, func(d hostscan.Device) Subject { return n.About(d.Address) }, judge)
}
