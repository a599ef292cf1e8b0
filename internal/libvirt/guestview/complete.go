package guestview

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
)

// completer fills in what libvirt would.
type completer struct {
	devices *libvirtxml.DomainDeviceList
	pci     map[domainxml.Index]*libvirtxml.DomainController
	taken   map[domainxml.Plug]bool
	q35     bool
	filled  bool
}

// Complete gives the PCI controllers and passed functions of a hand-written
// domain the indexes and addresses that it leaves to libvirt, and reports
// whether it left any. Each device gets the port that libvirt would choose; slot
// numbers on bus 0 may differ.
func Complete(dom *libvirtxml.Domain) (filled bool, err error) {
	c := &completer{
		devices: dom.Devices, pci: map[domainxml.Index]*libvirtxml.DomainController{}, taken: map[domainxml.Plug]bool{},
		q35: strings.Contains(domainxml.Machine(dom), "q35"),
	}
	var others, pci []libvirtxml.DomainController
	highest := c.readAddresses()
	for _, controller := range dom.Devices.Controllers {
		if controller.Type == "pci" {
			pci, highest = append(pci, controller), max(highest, domainxml.Index(domainxml.Value(controller.Index)))
		} else {
			others = append(others, controller)
		}
	}
	if highest > 255 || len(pci) > 256 {
		return false, errors.New("it has a PCI controller beyond libvirt's highest index of 255")
	}
	repeated := c.index(pci, highest)
	for index := domainxml.Index(1); int(index) < len(c.pci); index++ {
		c.plugController(index)
	}
	c.plugDevices()
	for index := range len(c.pci) {
		others = append(others, *c.pci[domainxml.Index(index)])
	}
	dom.Devices.Controllers = slices.Concat(others, repeated)
	return c.filled, nil
}

func (c *completer) readAddresses() (highest domainxml.Index) {
	for _, address := range domainxml.Addresses(c.devices) {
		if plug, plugged := domainxml.PlugOf(*address); plugged {
			c.taken[plug], highest = true, max(highest, plug.Controller)
		}
	}
	return highest
}

// index numbers the controllers and fills the gaps. It returns those that repeat an index.
func (c *completer) index(pci []libvirtxml.DomainController, highest domainxml.Index) (repeated []libvirtxml.DomainController) {
	var open []*libvirtxml.DomainController
	for i := range pci {
		switch controller := &pci[i]; {
		case controller.Index == nil && strings.HasSuffix(controller.Model, "-root"):
			c.pci[0] = controller
		case controller.Index == nil:
			open = append(open, controller)
		case c.pci[domainxml.Index(*controller.Index)] != nil:
			repeated = append(repeated, *controller)
		default:
			c.pci[domainxml.Index(*controller.Index)] = controller
		}
	}
	c.pci[0] = cmp.Or(c.pci[0], &libvirtxml.DomainController{Type: "pci", Model: domainxml.Root})
	for index := domainxml.Index(1); index <= highest || len(open) > 0; index++ {
		switch {
		case c.pci[index] != nil:
		case len(open) > 0:
			c.pci[index], open = open[0], open[1:]
			c.pci[index].Index = new(uint(index))
		default:
			c.addPort(index)
		}
	}
	return repeated
}

func (c *completer) addPort(index domainxml.Index) {
	c.pci[index] = &libvirtxml.DomainController{Type: "pci", Index: new(uint(index)), Model: map[bool]string{true: domainxml.RootPort, false: "pci-bridge"}[c.q35]}
}

func (c *completer) plugController(index domainxml.Index) {
	controller := c.pci[index]
	if strings.HasSuffix(controller.Model, "expander-bus") && domainxml.Target(*controller).BusNr == nil {
		lowest := uint(256)
		for _, other := range c.pci {
			if busNr := domainxml.Target(*other).BusNr; busNr != nil {
				lowest = min(lowest, *busNr)
			}
		}
		target := domainxml.Target(*controller)
		target.BusNr = new(max(lowest, 3) - 2)
		controller.PCI, c.filled = &libvirtxml.DomainControllerPCI{Target: &target}, true
	}
	if _, plugged := domainxml.PlugOf(controller.Address); plugged {
		return
	}
	switch controller.Model {
	case domainxml.UpstreamPort, "pcie-to-pci-bridge":
		controller.Address = c.emptyPort()
	case domainxml.DownstreamPort:
		controller.Address = c.free(func(model string) bool { return model == domainxml.UpstreamPort }, 0, 32, 1)
	default:
		controller.Address = c.onBus0(8)
	}
}

// free takes the first unused place on the lowest controller whose model fits.
func (c *completer) free(fits func(model string) bool, firstSlot, slots, functions uint8) *libvirtxml.DomainAddress {
	for index := range domainxml.Index(len(c.pci)) {
		for slot := firstSlot; slot < slots && fits(c.pci[index].Model); slot++ {
			for function := range functions {
				if plug := (domainxml.Plug{Controller: index, Slot: slot, Function: function}); !c.taken[plug] {
					c.taken[plug], c.filled = true, true
					return plug.Address()
				}
			}
		}
	}
	return nil
}

func (c *completer) onBus0(functions uint8) *libvirtxml.DomainAddress {
	return c.free(func(model string) bool { return model == c.pci[0].Model }, 2, 0x1f, functions)
}

func (c *completer) emptyPort() *libvirtxml.DomainAddress {
	isPort := func(model string) bool { return model == domainxml.RootPort || model == domainxml.DownstreamPort }
	if !c.q35 {
		return c.onBus0(1)
	}
	if address := c.free(isPort, 0, 1, 1); address != nil || len(c.pci) > 255 {
		return address
	}
	index := domainxml.Index(len(c.pci))
	c.addPort(index)
	c.pci[index].Address = c.onBus0(8)
	return c.free(isPort, 0, 1, 1)
}

// plugDevices follows libvirt's order: interfaces, controllers and disks take their ports before hostdevs, and RNGs after.
func (c *completer) plugDevices() {
	open := func(address *libvirtxml.DomainAddress) bool { _, plugged := domainxml.PlugOf(address); return !plugged }
	before := *c.devices
	before.Interfaces, before.RNGs, before.Inputs, before.VSock = nil, nil, nil, nil
	var waiting []**libvirtxml.DomainAddress
	for i := range c.devices.Interfaces {
		if iface := &c.devices.Interfaces[i]; open(iface.Address) {
			waiting = append(waiting, &iface.Address)
		}
	}
	for range domainxml.Unplugged(&before) {
		waiting = append(waiting, new(*libvirtxml.DomainAddress))
	}
	for i := range c.devices.Hostdevs {
		if hostdev := &c.devices.Hostdevs[i]; hostdev.SubsysPCI != nil && open(hostdev.Address) {
			waiting = append(waiting, &hostdev.Address)
		}
	}
	// Emulated devices alone move no passed function.
	filled := c.filled || slices.ContainsFunc(domainxml.Passthroughs(&libvirtxml.Domain{Devices: c.devices}), func(p domainxml.Passthrough) bool { return open(p.Address) })
	for _, address := range waiting {
		*address = c.emptyPort()
	}
	c.filled = filled
}
