package hostuse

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

// Address is an IP address on an interface.
type Address struct {
	Interface string
	IP        netip.Addr
}

// LiveAddresses asks this machine's kernel for its addresses.
func LiveAddresses() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	var addresses []Address
	for _, iface := range interfaces {
		assigned, err := iface.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", iface.Name, err)
		}
		for _, a := range assigned {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil {
				addresses = append(addresses, Address{iface.Name, prefix.Addr()})
			}
		}
	}
	return addresses, nil
}

func (f *finder) network(addresses []Address) {
	names, folders := f.class("sys/class/net")
	routes := f.routes()
	addresses = append(f.ipv6Addresses(), addresses...)
	for _, name := range names {
		folder := folders[name]
		if strings.HasPrefix(folder, "sys/devices/virtual/") {
			continue
		}
		f.Interfaces = append(f.Interfaces, folder)
		// What runs over a VLAN or a bond runs over the card beneath.
		for _, iface := range f.stack(name, folders) {
			who := iface
			if iface != name {
				who = fmt.Sprintf("%s, over %s,", iface, name)
			}
			if master, ok := f.Link(folders[iface] + "/master"); ok {
				f.add(folder, bond, "%s is a member of %s", who, path.Base(master))
			}
			f.addRoute(folder, who, routes[iface])
			isOwn := func(a Address) bool { return a.Interface == iface && reachable(a.IP) }
			if a, found := list.Find(addresses, isOwn); found {
				f.add(folder, address, "%s has the address %s", who, a.IP)
			}
		}
	}
}

// addRoute names the widest route only: a router has thousands.
func (f *finder) addRoute(folder, who string, routes []netip.Prefix) {
	if len(routes) == 0 {
		return
	}
	widest := slices.MinFunc(routes, func(a, b netip.Prefix) int { return a.Bits() - b.Bits() })
	if widest.Bits() == 0 {
		f.add(folder, route, "%s carries the default route", who)
	} else {
		f.add(folder, route, "%s carries the route to %s", who, widest)
	}
}

// stack returns name and every interface that is built on it.
func (f *finder) stack(name string, folders map[string]string) []string {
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

func (f *finder) routes() map[string][]netip.Prefix {
	routes := map[string][]netip.Prefix{}
	add := func(iface string, to netip.Addr, length int) {
		if prefix := netip.PrefixFrom(to, length); prefix.IsValid() && reachable(to) {
			routes[iface] = append(routes[iface], prefix)
		}
	}
	for line := range strings.Lines(f.required("proc/net/route")) {
		if fields := strings.Fields(line); len(fields) >= 8 {
			to, errTo := strconv.ParseUint(fields[1], 16, 32)
			mask, errMask := strconv.ParseUint(fields[7], 16, 32)
			if errTo == nil && errMask == nil {
				octets := binary.LittleEndian.AppendUint32(nil, uint32(to))
				add(fields[0], netip.AddrFrom4([4]byte(octets)), bits.OnesCount64(mask))
			}
		}
	}
	text, _ := f.Text("proc/net/ipv6_route") // absent when IPv6 is off
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 10 {
			if length, err := strconv.ParseUint(fields[1], 16, 8); err == nil {
				add(fields[9], parseIPv6(fields[0]), int(length))
			}
		}
	}
	return routes
}

func (f *finder) ipv6Addresses() []Address {
	var addresses []Address
	text, _ := f.Text("proc/net/if_inet6")
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) >= 6 && parseIPv6(fields[0]).IsValid() {
			addresses = append(addresses, Address{fields[5], parseIPv6(fields[0])})
		}
	}
	return addresses
}

func parseIPv6(digits string) netip.Addr {
	raw, _ := hex.DecodeString(digits)
	ip, _ := netip.AddrFromSlice(raw)
	return ip
}
