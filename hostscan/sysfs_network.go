package hostscan

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/bits"
	"net"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

// addressesOf holds the IP addresses of each interface.
type addressesOf map[string][]netip.Addr

func liveAddresses() (addressesOf, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	addresses := addressesOf{}
	for _, iface := range interfaces {
		assigned, err := iface.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", iface.Name, err)
		}
		for _, a := range assigned {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				addresses[iface.Name] = append(addresses[iface.Name], prefix.Addr())
			}
		}
	}
	return addresses, nil
}

func (f *useFinder) network(live addressesOf) {
	names, folders := f.class("sys/class/net")
	routes, ipv6 := f.routes(), f.ipv6Addresses()
	for _, name := range names {
		folder := folders[name]
		cards := f.functionsAbove(folder)
		if len(cards) == 0 {
			continue
		}
		for _, d := range cards {
			d.Interfaces = append(d.Interfaces, path.Base(folder))
		}
		// What runs over a VLAN or a bond runs over the card beneath.
		for _, iface := range f.stack(name, folders) {
			who := iface
			if iface != name {
				who = fmt.Sprintf("%s, over %s,", iface, name)
			}
			if master, ok := f.Link(folders[iface] + "/master"); ok {
				addUse(cards, UseBond, "%s is a member of %s", who, path.Base(master))
			}
			if len(routes[iface]) > 0 {
				addUse(cards, UseRoute, "%s carries %s", who, widest(routes[iface]))
			}
			if ip, found := list.Find(slices.Concat(ipv6[iface], live[iface]), reachable); found {
				addUse(cards, UseAddress, "%s has the address %s", who, ip)
			}
		}
	}
}

// widest names one route only: a router has thousands.
func widest(routes []netip.Prefix) string {
	to := slices.MinFunc(routes, func(a, b netip.Prefix) int { return a.Bits() - b.Bits() })
	if to.Bits() == 0 {
		return "the default route"
	}
	return "the route to " + to.String()
}

// stack returns name and every interface that is built on it.
func (f *useFinder) stack(name string, folders map[string]string) []string {
	stack := []string{name}
	for i := 0; i < len(stack); i++ {
		for _, entry := range f.Names(folders[stack[i]]) {
			upper, ok := strings.CutPrefix(entry, "upper_")
			if ok && folders[upper] != "" && !slices.Contains(stack, upper) {
				stack = append(stack, upper)
			}
		}
	}
	return stack
}

// reachable leaves out what the kernel sets up on any interface that is merely up.
func reachable(ip netip.Addr) bool {
	return !ip.IsLinkLocalUnicast() && !ip.IsMulticast() && !ip.IsLoopback()
}

func (f *useFinder) routes() map[string][]netip.Prefix {
	routes := map[string][]netip.Prefix{}
	add := func(iface string, to netip.Addr, length int) {
		if prefix := netip.PrefixFrom(to, length); prefix.IsValid() && reachable(to) {
			routes[iface] = append(routes[iface], prefix)
		}
	}
	text, ok := f.Text("proc/net/route")
	f.require("proc/net/route", ok)
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 8 {
			to, errTo := strconv.ParseUint(fields[1], 16, 32)
			mask, errMask := strconv.ParseUint(fields[7], 16, 32)
			if errTo == nil && errMask == nil {
				octets := binary.LittleEndian.AppendUint32(nil, uint32(to))
				add(fields[0], netip.AddrFrom4([4]byte(octets)), bits.OnesCount64(mask))
			}
		}
	}
	text, _ = f.Text("proc/net/ipv6_route") // absent when IPv6 is off
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 10 {
			if length, err := strconv.ParseUint(fields[1], 16, 8); err == nil {
				add(fields[9], parseIPv6(fields[0]), int(length))
			}
		}
	}
	return routes
}

func (f *useFinder) ipv6Addresses() addressesOf {
	addresses := addressesOf{}
	text, _ := f.Text("proc/net/if_inet6")
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 6 && parseIPv6(fields[0]).IsValid() {
			addresses[fields[5]] = append(addresses[fields[5]], parseIPv6(fields[0]))
		}
	}
	return addresses
}

func parseIPv6(digits string) netip.Addr {
	raw, _ := hex.DecodeString(digits)
	ip, _ := netip.AddrFromSlice(raw)
	return ip
}
