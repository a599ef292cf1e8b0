package domaindiff

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/libvirt/unit"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// normalise rewrites a domain so that two spellings of one setting become equal.
func normalise(domain *xmltree.Node) {
	domain.SetAttr("id", "")
	for _, child := range domain.Children {
		if child.Name != "metadata" {
			respell(domain.Name, child)
		}
	}
	settleMemory(domain)
	if vcpu := domain.Find("vcpu"); vcpu != nil && vcpu.Attr("current") == vcpu.Text {
		delete(vcpu.Attrs, "current")
	}
	settleConsole(ensure(domain, "devices"))
	domain.Children = slices.DeleteFunc(domain.Children, func(n *xmltree.Node) bool {
		dropped := []string{"metadata", "features", "cputune", "numatune", "memoryBacking", "description", "title"}
		return len(n.Children) == 0 && n.Text == "" && slices.Contains(dropped, n.Name)
	})
}

func ensure(parent *xmltree.Node, name string) *xmltree.Node {
	if parent.Find(name) == nil {
		parent.Append(xmltree.Newf("<%s/>", name))
	}
	return parent.Find(name)
}

// diskBuses gives the bus that a disk's name implies.
var diskBuses = map[string]string{"vd": "virtio", "sd": "scsi", "hd": "ide", "fd": "fdc"}

func respell(parent string, n *xmltree.Node) {
	for _, name := range []string{"cpuset", "nodeset", "cpus", "vcpus"} {
		if members, err := idset.ParseList[int](n.Attr(name)); err == nil && n.Attr(name) != "" {
			n.Attrs[name] = idset.Format(members)
		}
	}
	switch n.Name {
	case "memory", "currentMemory", "maxMemory", "hard_limit", "soft_limit", "swap_hard_limit", "pcihole64":
		n.Text = respellSize(n, n.Text)
	case "cell":
		n.Attrs["memory"] = respellSize(n, n.Attr("memory"))
	case "page":
		n.Attrs["size"] = respellSize(n, n.Attr("size"))
	case "address":
		if n.Attr("type") == "pci" || n.Attr("slot") != "" {
			respellHex(n, map[string]int{"domain": 4, "bus": 2, "slot": 2, "function": 1})
		}
	case "target":
		if parent == "controller" {
			respellHex(n, map[string]int{"port": 1})
		}
		if dev := n.Attr("dev"); parent == "disk" && n.Attr("bus") == "" {
			n.Attrs["bus"] = diskBuses[dev[:min(len(dev), 2)]]
		}
	case "graphics":
		if address := n.Attr("listen"); address != "" && n.Find("listen") == nil {
			ensure(n, "listen").Attrs = map[string]string{"type": "address", "address": address}
		}
	case "mac":
		n.Attrs["address"] = strings.ToLower(n.Attr("address"))
	case "uuid":
		if id, err := uuid.Parse(strings.TrimSpace(n.Text)); err == nil {
			n.Text = id.String()
		}
	case "smm", "vmport", "pmu", "hap", "pvspinlock", "vmcoreinfo":
		if parent == "features" && n.Attr("state") == "" {
			n.Attrs["state"] = "on"
		}
	case "entry", "vcpu", "iothreads":
		n.Text = strings.TrimSpace(n.Text)
	}
	// Only the user's own aliases are stored; the others come from a running domain's XML.
	n.Children = slices.DeleteFunc(n.Children, func(c *xmltree.Node) bool {
		return c.Name == "alias" && !strings.HasPrefix(c.Attr("name"), "ua-")
	})
	for _, child := range n.Children {
		respell(n.Name, child)
	}
}

func respellHex(n *xmltree.Node, digits map[string]int) {
	for name, width := range digits {
		if value, err := strconv.ParseUint(n.Attr(name), 0, 32); err == nil {
			n.Attrs[name] = fmt.Sprintf("0x%0*x", width, value)
		}
	}
}

// respellSize returns a size in its largest whole unit, which it sets on n. It returns anything else unchanged.
func respellSize(n *xmltree.Node, number string) string {
	if size, err := unit.Parse(number, n.Attr("unit")); err == nil {
		number, n.Attrs["unit"] = unit.Format(size)
	}
	return number
}

// settleMemory follows libvirt, for which the cells decide the total and
// currentMemory is at most that. A size that cannot be read adds nothing.
func settleMemory(domain *xmltree.Node) {
	memory, current := domain.Find("memory"), domain.Find("currentMemory")
	total, _ := unit.Parse(memory.Value(), memory.Attr("unit"))
	if cells := domain.All("cpu", "numa", "cell"); len(cells) > 0 && domain.Find("devices", "memory") == nil {
		total, memory = 0, ensure(domain, "memory")
		for _, cell := range cells {
			size, _ := unit.Parse(cell.Attr("memory"), cell.Attr("unit"))
			total += size
		}
		memory.Text, memory.Attrs["unit"] = unit.Format(total)
	}
	if size, err := unit.Parse(current.Value(), current.Attr("unit")); err == nil && (size >= total || size == 0) {
		current.Remove()
	}
}

// settleConsole keeps the first serial port under one name. libvirt lists it
// twice, as <serial> and as <console>, whichever of them it was given.
func settleConsole(devices *xmltree.Node) {
	console := devices.Find("console")
	if kind := console.Find("target").Attr("type"); console == nil || kind != "" && kind != "serial" {
		return
	}
	if devices.Find("serial") != nil {
		console.Remove()
		return
	}
	console.Name = "serial"
	console.Find("target").SetAttr("type", "")
}
