package measure

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// rail is a NIC with a port that is up.
type rail struct {
	name    string
	address hostscan.Address
	wire    float64 // GB/s; 0 if unknown
	pcie    float64 // GB/s, shared by the card's functions; 0 if unknown
}

func (r rail) String() string { return fmt.Sprintf("%s (%s)", r.name, r.address) }

// rails are in address order, which a guest keeps from its host.
type rails []rail

// ownGPUs leaves out those that a host has given to guests.
func ownGPUs(machine *hostscan.Host) []hostscan.Device {
	return slices.DeleteFunc(machine.OfKind(hostscan.KindGPU), topo.OnVFIO)
}

// nearestNICs chooses as a plan does, so that a host's management NICs stay out
// and its results compare with its guest's. A NIC that is down stays in: a
// farther one must not replace it in silence.
func nearestNICs(machine *hostscan.Host) []hostscan.Device {
	all := slices.DeleteFunc(machine.OfKind(hostscan.KindNIC), topo.OnVFIO)
	chosen := map[hostscan.Address]bool{}
	for _, gpu := range ownGPUs(machine) {
		for _, nic := range topo.Nearest(machine, gpu.Address, all) {
			chosen[nic.Address] = true
		}
	}
	return slices.DeleteFunc(all, func(d hostscan.Device) bool { return !chosen[d.Address] })
}

// namedNICs chooses as NCCL does for a value of NCCL_IB_HCA.
func namedNICs(machine *hostscan.Host, hca string) []hostscan.Device {
	hca, inverted := strings.CutPrefix(hca, "^")
	hca, exact := strings.CutPrefix(hca, "=")
	var nics []hostscan.Device
	for _, d := range machine.Devices {
		if d.RDMA == nil {
			continue
		}
		rdma := *d.RDMA
		rdma.Ports = slices.DeleteFunc(slices.Clone(rdma.Ports), func(p hostscan.RDMAPort) bool {
			return inverted == slices.ContainsFunc(strings.Split(hca, ","), func(entry string) bool {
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

// railOf returns the reason if d cannot carry traffic.
func railOf(d hostscan.Device) (r rail, problem string) {
	if d.RDMA == nil || !guestenv.Name.MatchString(d.RDMA.Name) {
		return rail{}, "it has no RDMA device"
	}
	r = rail{name: d.RDMA.Name, address: d.Address, pcie: d.MaxLink.Bandwidth()}
	up := false
	for _, port := range d.RDMA.Ports {
		if port.State == "ACTIVE" {
			up, r.wire = true, r.wire+port.Gbps/8
		}
	}
	if !up {
		return rail{}, r.name + " has no active port"
	}
	return r, ""
}

func (rs rails) names() []string {
	names := make([]string, len(rs))
	for i, r := range rs {
		names[i] = r.name
	}
	return names
}

// only is the setting that keeps NCCL to rs.
func (rs rails) only() string { return "NCCL_IB_HCA==" + strings.Join(rs.names(), ",") }

// ceiling is the most bus bandwidth that Ring can have over rs, in GB/s, or 0
// if a rate is unknown. A card cannot send more than its PCIe link takes.
func (rs rails) ceiling() float64 {
	var total, card float64
	for i, r := range rs {
		if r.wire <= 0 {
			return 0
		}
		card += r.wire
		if i+1 == len(rs) || !rs[i+1].address.SameSlot(r.address) {
			if r.pcie > 0 {
				card = min(card, r.pcie)
			}
			total, card = total+card, 0
		}
	}
	return total
}

// fillingSize is the least large size, in powers of two, at which Ring over that many ranks can fill rs. Each of
// Ring's steps moves one rank's share and then waits. NCCL's tuner reckons about 6 µs for that, which leaves eight NICs
// of 400 Gb/s on two machines at 84% with 256 MiB. Against a step of stepSeconds the wait costs 4%.
func (rs rails) fillingSize(ranks int) hostscan.Size {
	const stepSeconds = 150e-6
	size := largeSize
	for size < largestSize && float64(size) < float64(ranks)*rs.ceiling()*1e9*stepSeconds {
		size *= 2
	}
	return size
}

// environment is what guest.env would hold for rs.
func (rs rails) environment(machine *hostscan.Host) []string {
	devices, names := ownGPUs(machine), map[hostscan.Address]string{}
	var addresses []hostscan.Address
	for _, r := range rs {
		devices, addresses = append(devices, *machine.Device(r.address)), append(addresses, r.address)
		names[r.address] = r.name
	}
	var env []string
	for _, v := range guestenv.RailsOf(addresses, names, topo.Pairs(machine, devices)).Variables() {
		if v.Value != "" {
			env = append(env, v.Name+"="+v.Value)
		}
	}
	return env
}
