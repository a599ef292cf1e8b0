package domaindiff

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// dropImplied removes the stored elements that libvirt adds or not, depending on others.
func dropImplied(stored, wanted *xmltree.Node) {
	boot := stored.All("os", "boot")
	if len(boot) == 1 && boot[0].Attr("dev") == "hd" && wanted.Find("os", "boot") == nil {
		boot[0].Remove()
	}
	devices := stored.Find("devices")
	for _, bus := range addedBuses(devices, wanted.Find("devices")) {
		bus.Remove()
	}
	if video := devices.Find("video"); wanted.Find("devices", "graphics") != nil &&
		wanted.Find("devices", "video") == nil && video.Find("model").Attr("type") == "cirrus" {
		video.Remove()
	}
}

// addedBuses returns the stored PCI controllers that wanted lacks and libvirt
// would add again: the root, gaps in the index, ports for devices, and one spare
// if wanted declares no port. Any other empty port is really being removed.
func addedBuses(stored, wanted *xmltree.Node) []*xmltree.Node {
	declared, highest, unnumbered := map[int]bool{}, 0, map[string]int{}
	spare := true
	for _, c := range pciControllers(wanted) {
		spare = spare && isRoot(c)
		if index, err := strconv.Atoi(c.Attr("index")); err == nil {
			declared[index], highest = true, max(highest, index)
		} else {
			unnumbered[c.Attr("model")]++
		}
	}
	var added []*xmltree.Node
	for _, c := range pciControllers(stored) {
		index, _ := strconv.Atoi(c.Attr("index"))
		switch model := c.Attr("model"); {
		case declared[index]:
		case unnumbered[model] > 0:
			unnumbered[model]--
		case !hasDefaultSettings(c):
		case isRoot(c), index < highest, occupied(stored, index):
			added = append(added, c)
		case spare:
			added, spare = append(added, c), false
		}
	}
	return added
}

func pciControllers(devices *xmltree.Node) []*xmltree.Node {
	return list.Filter(devices.All("controller"), func(c *xmltree.Node) bool { return c.Attr("type") == "pci" })
}

func isRoot(controller *xmltree.Node) bool {
	return controller.Attr("model") == "pcie-root" || controller.Attr("model") == "pci-root"
}

func hasDefaultSettings(controller *xmltree.Node) bool {
	automatic := strings.Fields("pcie-root pci-root pcie-root-port pcie-to-pci-bridge pci-bridge dmi-to-pci-bridge")
	path := pathOf(devicesPath, controller)
	return slices.Contains(automatic, controller.Attr("model")) &&
		list.All(controller.Children, func(n *xmltree.Node) bool { return filledIn(path, n) })
}

func occupied(devices *xmltree.Node, bus int) bool {
	return slices.ContainsFunc(devices.Children, func(device *xmltree.Node) bool {
		address := device.Find("address")
		n, err := strconv.ParseInt(address.Attr("bus"), 0, 32)
		return address.Attr("type") == "pci" && err == nil && int(n) == bus
	})
}
