package health

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	largestRDMAMTU  = 4096
	smallestRDMAMTU = 256
	// The bytes of an interface's MTU that Linux keeps for headers: iboe_get_mtu, and RXE_MAX_HDR_LENGTH.
	roceHeaders     = 96
	softRoCEHeaders = 80
	// ampleMTU is the customary interface MTU for an RDMA MTU of 4096.
	ampleMTU = 4200
)

// gid is an entry of a RoCE port's GID table. Linux makes one for each address of
// the port's interface, and of the VLANs and bonds on top of it.
type gid struct {
	index   int
	v2      bool
	address netip.Addr
	netdev  string
}

// rank orders GIDs by their use to NCCL, which looks for a v2 GID with an IPv4 address.
type rank int

const (
	noGID rank = iota
	onlyV1
	linkLocal
	ipv6
	ipv4
)

func (g gid) rank() rank {
	switch {
	case !g.address.IsValid():
		return noGID
	case !g.v2:
		return onlyV1
	case g.address.Is4():
		return ipv4
	case g.address.IsLinkLocalUnicast():
		return linkLocal
	}
	return ipv6
}

// bestGID returns the first of the highest rank in the port's table.
func (r Reading) bestGID(p port) gid {
	table := []gid{{}}
	for file, text := range r.rdma {
		name, isGID := strings.CutPrefix(file, p.file("gids")+"/")
		index, indexErr := strconv.Atoi(name)
		address, addressErr := netip.ParseAddr(text)
		if isGID && indexErr == nil && addressErr == nil && !address.IsUnspecified() {
			v2 := r.rdma[p.file("gid_attrs/types/"+name)] == "RoCE v2"
			table = append(table, gid{index, v2, address.Unmap(), r.rdma[p.file("gid_attrs/ndevs/"+name)]})
		}
	}
	return slices.MaxFunc(table, func(a, b gid) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(b.index, a.index))
	})
}

// ownInterface returns the interface or bond of the port itself, beneath any VLAN: that of
// the default GID. A container does not see that GID, so there it is the address's interface.
func (r Reading) ownInterface(p port) string {
	return cmp.Or(r.rdma[p.file("gid_attrs/ndevs/0")], r.bestGID(p).netdev)
}

// isRoCE is false for InfiniBand, and for iWARP, which is on Ethernet too.
func (r Reading) isRoCE(p port) bool {
	return r.rdma[p.file("link_layer")] == "Ethernet" && r.rdma[p.device+"/node_type"] != "4: RNIC"
}

type railEnd struct {
	machine *Machine
	port    port
	gid     gid
}

func (e railEnd) String() string { return e.machine.subject(e.port.String()) }

// RoCE checks the GID, the address and the MTU of each RoCE rail, as they were
// before the run. The nth rails of all machines are one rail.
func RoCE(machines []Machine) finding.List {
	check := finding.Check{
		ID: finding.BenchRoCE, Noun: "port",
		Expected: "a RoCE v2 GID with an IPv4 address of its own, and an RDMA MTU of 4096",
	}
	var rails [][]railEnd
	for i := range machines {
		m := &machines[i]
		for n, device := range m.Rails {
			if n == len(rails) {
				rails = append(rails, nil)
			}
			rails[n] = append(rails[n], m.railEnds(&check, device)...)
		}
	}
	for _, rail := range rails {
		for _, end := range rail {
			gidIsRight := end.judgeGID(&check, rail)
			mtuIsRight := end.judgeMTU(&check)
			if gidIsRight && mtuIsRight {
				g := end.gid
				check.Pass(end.String(), fmt.Sprintf("v2 GID %d is %s on %s", g.index, g.address, g.netdev))
			}
		}
	}
	return check.Findings()
}

// railEnds returns a device's active RoCE ports. It records a skip where it cannot tell.
func (m *Machine) railEnds(check *finding.Check, device string) []railEnd {
	r := m.Before
	var ends []railEnd
	for _, p := range r.activePorts(device) {
		if r.isRoCE(p) {
			ends = append(ends, railEnd{m, p, r.bestGID(p)})
		}
	}
	if ports := r.ports(device); ports == nil || ends == nil && slices.ContainsFunc(ports, r.isRoCE) {
		check.Skip(m.subject(device), cmp.Or(r.failure, "sysfs shows no active port"))
	}
	return ends
}

// judgeGID fails only what cannot connect. Ports that all lack an address still
// reach each other within one Ethernet segment, by their default GIDs.
func (e railEnd) judgeGID(check *finding.Check, rail []railEnd) (right bool) {
	netdev := cmp.Or(e.machine.Before.ownInterface(e.port), "its interface")
	remedy := "give " + netdev + " an IPv4 address of its own on this rail's network"
	status, observed := finding.Warn, ""
	switch e.gid.rank() {
	case noGID:
		status, observed = finding.Fail, "its GID table is empty"
	case onlyV1:
		observed = "it has only RoCE v1 GIDs, which no router forwards"
		remedy += "; if no v2 GID appears, the NIC or its driver lacks RoCE v2"
	case linkLocal:
		observed = netdev + " has only a link-local address, which no router forwards"
	case ipv6:
		observed = fmt.Sprintf("%s has only the IPv6 address %s, and NCCL looks for IPv4 by default",
			e.gid.netdev, e.gid.address)
		remedy = "set NCCL_IB_ADDR_FAMILY=AF_INET6 for NCCL, or " + remedy
	}
	for _, other := range rail {
		if other.machine == e.machine || other.gid.rank() != ipv4 {
			continue
		}
		if e.gid.rank() != ipv4 {
			status = finding.Fail
			observed += fmt.Sprintf(", while %s has %s", other, other.gid.address)
			break
		}
		if other.gid.address == e.gid.address && other.machine.Before.boot != e.machine.Before.boot {
			status, observed = finding.Fail, fmt.Sprintf("%s has the address %s too", other, e.gid.address)
		}
	}
	if observed != "" {
		check.Add(status, e.String(), "", observed, finding.Advise(remedy))
	}
	return observed == ""
}

// judgeMTU only warns: the two ends of a connection agree on the smaller RDMA MTU.
func (e railEnd) judgeMTU(check *finding.Check) (right bool) {
	r, headers := e.machine.Before, roceHeaders
	if r.rdma[e.port.device+"/parent"] != "" {
		headers = softRoCEHeaders
	}
	var small, commands []string
	own := r.ownInterface(e.port)
	for _, netdev := range slices.Compact([]string{own, cmp.Or(e.gid.netdev, own)}) { // the second is a VLAN
		mtu, err := strconv.Atoi(r.net[netdev+"/mtu"])
		if err != nil {
			check.Skip(e.String(), "the MTU of its interface cannot be read")
			return false
		}
		rdmaMTU := largestRDMAMTU
		for rdmaMTU > smallestRDMAMTU && rdmaMTU+headers > mtu {
			rdmaMTU /= 2
		}
		if rdmaMTU < largestRDMAMTU {
			small = append(small, fmt.Sprintf("%s has an MTU of %d, which fits an RDMA MTU of %d",
				netdev, mtu, rdmaMTU))
			commands = append(commands, fmt.Sprintf("ip link set dev %s mtu %d", shellword.Quote(netdev), ampleMTU))
		}
	}
	if len(small) == 0 {
		return true
	}
	remedy := finding.Run("if the switches carry frames of that size, run as root", strings.Join(commands, " && "))
	check.Warn(e.String(), "", strings.Join(small, ", and "), remedy)
	return false
}
