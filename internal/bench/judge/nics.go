package judge

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// OwnGPUs leaves out those that a host has given to guests.
func OwnGPUs(scan *hostscan.Host) []hostscan.Device {
	return slices.DeleteFunc(scan.OfKind(hostscan.KindGPU), topo.OnVFIO)
}

func ownNICs(scan *hostscan.Host) []hostscan.Device {
	return slices.DeleteFunc(scan.OfKind(hostscan.KindNIC), topo.OnVFIO)
}

func isOnPCI(nic hostscan.Device) bool { return nic.Kind() == hostscan.KindNIC }

// NearestNICs chooses as a plan does, so that a host's management NICs stay out and its results
// compare with its guest's. A NIC that is down stays in: a farther one must not replace it in silence.
func NearestNICs(scan *hostscan.Host) []hostscan.Device {
	return Hardware{Host: scan}.nearestNICs(scan)
}

// nearestNICs goes by the distances in h. A NIC that the plan gave to a GPU stays in.
func (h Hardware) nearestNICs(scan *hostscan.Host) []hostscan.Device {
	nics := ownNICs(scan)
	var nearest []hostscan.Address
	for _, gpu := range h.devices(OwnGPUs(scan)) {
		nearest = append(nearest, topo.Addresses(topo.Nearest(h.Host, gpu.Address, h.devices(nics)))...)
	}
	paired := slices.Collect(maps.Values(h.Pairs))
	return list.Filter(nics, func(nic hostscan.Device) bool {
		d := h.device(nic.Address)
		return d != nil && slices.Contains(nearest, d.Address) || slices.Contains(paired, nic.Address)
	})
}

// chooseNICs returns the NICs of the rungs below NCCL, those that are down too.
func (h Hardware) chooseNICs(scan *hostscan.Host, offered []messages.Port, env Env) []hostscan.Device {
	all, nics := scan.Devices, ownNICs(scan)
	if len(nics) == 0 {
		nics = rdmaDevices(offered)
		all = nics
	}
	if hca, isSet := env.Lookup("NCCL_IB_HCA"); isSet {
		return namedNICs(all, hca)
	}
	if nearest := h.nearestNICs(scan); len(nearest) > 0 {
		return nearest
	}
	return nics
}

// namedNICs chooses devices, and their ports, as NCCL does for a value of NCCL_IB_HCA.
func namedNICs(devices []hostscan.Device, hca string) (nics []hostscan.Device) {
	hca, inverted := strings.CutPrefix(hca, "^")
	hca, exact := strings.CutPrefix(hca, "=")
	for _, d := range devices {
		if d.RDMA == nil {
			continue
		}
		rdma := *d.RDMA
		rdma.Ports = list.Filter(rdma.Ports, func(p hostscan.RDMAPort) bool {
			return inverted != slices.ContainsFunc(strings.Split(hca, ","), func(entry string) bool {
				parts := append(strings.Split(entry, ":"), "")
				named := rdma.Name == parts[0] || !exact && strings.HasPrefix(rdma.Name, parts[0])
				return named && (parts[1] == "" || parts[1] == strconv.Itoa(p.Number))
			})
		})
		if len(rdma.Ports) > 0 {
			d.RDMA = &rdma
			nics = append(nics, d)
		}
	}
	return nics
}

// rdmaDevices lists the RDMA devices that libibverbs offers, in name order, as a scan would.
func rdmaDevices(ports []messages.Port) (devices []hostscan.Device) {
	byName := map[string][]hostscan.RDMAPort{}
	for _, port := range ports {
		byName[port.Device] = append(byName[port.Device], hostscan.RDMAPort{Number: port.Number})
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		devices = append(devices, hostscan.Device{RDMA: &hostscan.RDMA{Name: name, Ports: byName[name]}})
	}
	return devices
}

func rdmaNames(nics []hostscan.Device) (names []string) {
	for _, nic := range nics {
		if nic.RDMA != nil {
			names = append(names, nic.RDMA.Name)
		}
	}
	return names
}
