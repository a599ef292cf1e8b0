package verbs

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// GID is an entry in a port's table of addresses.
type GID struct {
	Index   uint8
	Address netip.Addr
}

// addressKind tells GIDs that can reach each other. The kinds are in order of preference.
type addressKind int

const (
	ipv4 addressKind = iota
	ipv6
	linkLocal
)

func (g GID) kind() addressKind {
	switch {
	case g.Address.Is4():
		return ipv4
	case g.Address.IsLinkLocalUnicast():
		return linkLocal
	}
	return ipv6
}

// gid reports false for an empty entry.
func (p *Port) gid(index int) (GID, bool) {
	var raw [16]byte
	result := p.library.queryGID(p.context, uint8(p.Number), int32(index), &raw)
	address := netip.AddrFrom16(raw)
	// An empty entry is all zeros, or has only the default prefix.
	empty := address.IsUnspecified() || address == netip.MustParseAddr("fe80::")
	return GID{uint8(index), address.Unmap()}, result == 0 && !empty
}

// usableGIDs returns the GIDs from which the two ends choose, by ascending index.
func (p *Port) usableGIDs(s settings) ([]GID, error) {
	if !p.Ethernet {
		gid, _ := p.gid(0)
		return []GID{gid}, nil
	}
	if s.gidIndex >= 0 {
		gid, ok := p.gid(s.gidIndex)
		if !ok {
			return nil, messages.Advise(fmt.Errorf("NCCL_IB_GID_INDEX is %d, but %s has no such GID", s.gidIndex, p),
				"unset it, so that each port's is found")
		}
		return []GID{gid}, nil
	}
	var gids []GID
	for index := range min(int(p.attributes.gids), 256) {
		if p.read("gid_attrs/types/"+strconv.Itoa(index)) != "RoCE v2" {
			continue
		}
		if gid, ok := p.gid(index); ok && s.allows(gid) {
			gids = append(gids, gid)
		}
	}
	if len(gids) == 0 {
		return nil, messages.Advise(fmt.Errorf("%s has no RoCE v2 GID to use", p), "give its network interface "+
			"an IP address, which must fit NCCL_IB_ADDR_FAMILY and NCCL_IB_ADDR_RANGE if they are set")
	}
	return gids, nil
}

func (s settings) allows(gid GID) bool {
	if s.ipv6 && gid.Address.Is4() {
		return false
	}
	return !s.addressRange.IsValid() || s.addressRange.Contains(gid.Address)
}

// agreeOnGIDs takes each end's first GID of the best kind that both have, so both ends choose the same pair.
func agreeOnGIDs(own, other []GID) (GID, GID, error) {
	for _, kind := range []addressKind{ipv4, ipv6, linkLocal} {
		isOfKind := func(g GID) bool { return g.kind() == kind }
		i, j := slices.IndexFunc(own, isOfKind), slices.IndexFunc(other, isOfKind)
		if i >= 0 && j >= 0 {
			return own[i], other[j], nil
		}
	}
	err := fmt.Errorf("its address %s and the other port's %s are of different kinds", own[0].Address, other[0].Address)
	return GID{}, GID{}, messages.Advise(err, "give both ports an IPv4 address, or both an IPv6 address")
}

// settings are those of NCCL's variables that decide whether and how a fabric carries its traffic.
type settings struct {
	gidIndex     int          // negative to search
	ipv6         bool         // search for IPv6 alone
	addressRange netip.Prefix // search only within this, if it is valid
	trafficClass uint8
	serviceLevel uint8
	pkeyIndex    uint16
}

func readSettings() (settings, error) {
	var failures []error
	refuse := func(name, wanted string) {
		failures = append(failures, fmt.Errorf("%s is %q; give %s, or unset it", name, os.Getenv(name), wanted))
	}
	number := func(name string, most int64) int {
		text := strings.TrimSpace(os.Getenv(name))
		if text == "" {
			return -1
		}
		value, err := strconv.ParseInt(text, 0, 64)
		if err != nil || value < -1 || value > most {
			refuse(name, fmt.Sprint("a number from 0 to ", most))
		}
		return int(value)
	}
	s := settings{
		gidIndex:     number("NCCL_IB_GID_INDEX", 255),
		ipv6:         os.Getenv("NCCL_IB_ADDR_FAMILY") == "AF_INET6",
		trafficClass: uint8(max(0, number("NCCL_IB_TC", 255))),
		serviceLevel: uint8(max(0, number("NCCL_IB_SL", 15))),
		pkeyIndex:    uint16(max(0, number("NCCL_IB_PKEY", 0xffff))),
	}
	if text := os.Getenv("NCCL_IB_ADDR_RANGE"); text != "" {
		var err error
		s.addressRange, err = netip.ParsePrefix(text)
		if err != nil {
			refuse("NCCL_IB_ADDR_RANGE", "a range such as 10.0.0.0/8")
		}
	}
	return s, errors.Join(failures...)
}
