package devices

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Selectors that stand for a set which depends on the rest of the request.
const (
	nearestNICs = "nearest-nics"
	baseDevices = "base"
)

var (
	kinds    = map[string]hostscan.Kind{"gpus": hostscan.KindGPU, "nics": hostscan.KindNIC, "nvme": hostscan.KindNVMe, "fabric": hostscan.KindFabric}
	numbered = regexp.MustCompile(`^(gpu|nic) ?(\d+)$`)
)

// split breaks comma-separated lists into single selectors.
func split(lists []string) []string {
	var selectors []string
	for _, list := range lists {
		for selector := range strings.SplitSeq(list, ",") {
			if selector = strings.TrimSpace(selector); selector != "" {
				selectors = append(selectors, selector)
			}
		}
	}
	return selectors
}

// resolve returns the functions that one selector names. Only a kind may name none.
func resolve(h *hostscan.Host, selector string) ([]hostscan.Device, error) {
	lower := strings.ToLower(selector)
	if kind, ok := kinds[lower]; ok {
		return topo.Physical(h.OfKind(kind)), nil
	}
	if m := numbered.FindStringSubmatch(lower); m != nil {
		all := h.OfKind(hostscan.Kind(m[1]))
		if n, err := strconv.Atoi(m[2]); err == nil && n < len(all) {
			return all[n : n+1], nil
		}
		if len(all) == 0 {
			return nil, fmt.Errorf("the host has no %s", strings.ToUpper(m[1]))
		}
		return nil, fmt.Errorf("the host has only %[1]s0 to %[1]s%d", m[1], len(all)-1)
	}
	if address, err := hostscan.ParseAddress(selector); err == nil {
		return resolveAddress(h, address)
	}
	var id hostscan.ID
	isID := id.UnmarshalText([]byte(selector)) == nil
	found := topo.Filter(h.Devices, func(d hostscan.Device) bool {
		named := d.RDMA != nil && strings.EqualFold(d.RDMA.Name, selector) || slices.Contains(d.Interfaces, selector)
		return d.Kind() != hostscan.KindBridge && (named || isID && d.ID == id)
	})
	switch {
	case len(found) > 0:
		return found, nil
	case isID:
		return nil, fmt.Errorf("the host has no device with the id %s (an address needs its function, as in 17:00.0)", id)
	}
	return nil, fmt.Errorf("no device has that name, and a NIC loses its name under vfio-pci; give an address, gpuN, nicN, vendor:device, gpus, nics, nvme, fabric or %s", nearestNICs)
}

func resolveAddress(h *hostscan.Host, address hostscan.Address) ([]hostscan.Device, error) {
	switch d := h.Device(address); {
	case d == nil:
		return nil, fmt.Errorf("the host has no device at %s", address)
	case d.Kind() == hostscan.KindBridge:
		return nil, fmt.Errorf("%s is a bridge, which cannot be passed through; name the devices below it", address)
	default:
		return []hostscan.Device{*d}, nil
	}
}
