package judge

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// rail is a NIC that the benchmark uses, or would if it were up.
type rail struct {
	endpoint
	wire    float64       // GB/s of the ports in use; 0 if unknown
	port    messages.Port // the one that the rungs below NCCL use
	problem string        // why it cannot carry traffic
}

func (r rail) isUp() bool { return r.problem == "" }

// inSoftware holds for Soft-RoCE and its like, whose rate is that of a busy CPU.
func (r rail) inSoftware() bool { return r.port.Address == "" }

const noRDMA = "it has no RDMA device"

// railForNCCL takes all the active ports of a NIC, as its scan shows them.
func railForNCCL(nic hostscan.Device) rail {
	r := rail{endpoint: endpoint{address: nic.Address, link: nic.MaxLink.Bandwidth()}, problem: noRDMA}
	if nic.RDMA == nil || !guestenv.Name.MatchString(nic.RDMA.Name) {
		return r
	}
	r.name, r.problem = nic.RDMA.Name, nic.RDMA.Name+" has no active port"
	for _, port := range nic.RDMA.Ports {
		if port.State == "ACTIVE" {
			r.wire, r.problem = r.wire+port.Gbps/8, ""
		}
	}
	return r
}

// railForWrites takes the first active port of a NIC, among those that libibverbs offers.
func railForWrites(nic hostscan.Device, at endpoint, offered []messages.Port) rail {
	r := rail{endpoint: at, problem: noRDMA}
	if nic.RDMA == nil {
		return r
	}
	r.name, r.problem = cmp.Or(nic.RDMA.Name, r.name), "libibverbs does not offer it"
	for _, port := range offered {
		chosen := slices.ContainsFunc(nic.RDMA.Ports, func(p hostscan.RDMAPort) bool { return p.Number == port.Number })
		if port.Device != nic.RDMA.Name || !chosen {
			continue
		}
		if port.State == "ACTIVE" {
			return rail{endpoint: r.endpoint, wire: port.Gbps / 8, port: port}
		}
		r.problem = fmt.Sprintf("it has no active port: port %d is %s", port.Number, port.State)
	}
	return r
}

func (r rail) leftOut(status finding.Status, subject string) finding.Finding {
	f := expectation{finding.BenchNICs, "an active RDMA port on each GPU's nearest NIC"}.gives(status, subject,
		"left out: "+r.problem, "bring the port up, or choose the NICs with --env NCCL_IB_HCA=...")
	f.Devices = r.listed
	return f
}

// rails are in address order, which a guest keeps from its host.
type rails []rail

func (rs rails) names() []string { return list.Map(rs, func(r rail) string { return r.name }) }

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
			total, card = total+leastKnown(card, r.link), 0
		}
	}
	return total
}

// fillingSize is the least large size, in powers of two, at which Ring over that many ranks can fill rs.
// Each of Ring's steps moves one rank's share and then waits. NCCL's tuner reckons about 6 µs for that, which leaves
// eight NICs of 400 Gb/s on two machines at 84% with 256 MiB. Against a step of stepSeconds the wait costs 4%.
func (rs rails) fillingSize(ranks int) hostscan.Size {
	const stepSeconds = 150e-6
	size := largeSize
	for size < largestSize && float64(size) < float64(ranks)*rs.ceiling()*1e9*stepSeconds {
		size *= 2
	}
	return size
}

// environment is what guest.env would hold for rs.
func (rs rails) environment(scan *hostscan.Host) (env Env) {
	nics := list.Map(rs, func(r rail) hostscan.Device { return *scan.Device(r.address) })
	names := map[hostscan.Address]string{}
	for _, r := range rs {
		names[r.address] = r.name
	}
	pairs := topo.Pairs(scan, append(OwnGPUs(scan), nics...))
	for _, v := range guestenv.RailsOf(topo.Addresses(nics), names, pairs).Variables() {
		if v.Value != "" {
			env = append(env, v.Name+"="+v.Value)
		}
	}
	return env
}

// gpusBeside counts the GPUs that are near enough to one of rs for NCCL to use GPUDirect RDMA.
func (rs rails) gpusBeside(scan *hostscan.Host) int {
	return len(list.Filter(OwnGPUs(scan), func(gpu hostscan.Device) bool {
		return slices.ContainsFunc(rs, func(r rail) bool {
			return topo.Rank(scan.Path(gpu.Address, r.address)) <= topo.Rank(hostscan.PXB)
		})
	}))
}
