package runner

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const (
	// Machines begin up to a few seconds apart, and the first must still be calling when the last begins.
	callTime     = 6 * time.Second
	callInterval = 100 * time.Millisecond
	discardPort  = 9
)

// card is how a machine introduces itself.
type card struct {
	Token     string                // proves that a packet is this machine's, and not another's with its address
	Addresses map[netip.Addr]string // with their interfaces
}

// route is a UDP socket towards one address of another machine. It is connected
// all its life, so it is no open port: only that address can send to it.
type route struct {
	Peer   int
	Local  netip.AddrPort
	Remote netip.Addr

	socket *net.UDPConn
}

// findLinks tries this machine's routes to all the others' addresses. A route alone proves
// nothing: guests behind the NAT of two libvirt hosts both have one to 192.168.122.0/24.
func findLinks(self int, c *channel) ([]messages.Link, error) {
	addresses, err := ownAddresses()
	if err != nil {
		return nil, err
	}
	cards, err := allGather(c, card{rand.Text(), addresses})
	if err != nil {
		return nil, err
	}
	own := openRoutes(self, cards)
	all, err := allGather(c, own)
	if err != nil {
		return nil, err
	}
	var calling sync.WaitGroup
	answered := make([]bool, len(own))
	for i, r := range own {
		back := slices.IndexFunc(all[r.Peer], func(b route) bool {
			return b.Peer == self && b.Local.Addr() == r.Remote && b.Remote == r.Local.Addr()
		})
		if back >= 0 {
			peer := all[r.Peer][back].Local
			calling.Go(func() { answered[i] = r.call(peer, cards[self].Token, cards[r.Peer].Token) })
		}
	}
	calling.Wait()
	var links []messages.Link
	for i, r := range own {
		if answered[i] {
			links = append(links, messages.Link{
				Interface: addresses[r.Local.Addr()], IPv6: r.Remote.Is6(),
				Peer: r.Peer, PeerInterface: cards[r.Peer].Addresses[r.Remote],
			})
		}
	}
	return links, nil
}

// ownAddresses leaves out loopback and link-local addresses, and interfaces that are down.
func ownAddresses() (map[netip.Addr]string, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("cannot list the network interfaces: %w", err)
	}
	found := map[netip.Addr]string{}
	for _, iface := range interfaces {
		addresses, err := iface.Addrs()
		if err != nil {
			return nil, fmt.Errorf("cannot list the addresses of %s: %w", iface.Name, err)
		}
		for _, address := range addresses {
			prefix, err := netip.ParsePrefix(address.String())
			if err == nil && prefix.Addr().IsGlobalUnicast() && iface.Flags&net.FlagUp != 0 {
				found[prefix.Addr()] = iface.Name
			}
		}
	}
	return found, nil
}

// openRoutes sends nothing. It skips an address that this machine has too, as all libvirt hosts have virbr0's.
func openRoutes(self int, cards []card) []route {
	var routes []route
	for peer, other := range cards {
		for address := range other.Addresses {
			if _, isOwn := cards[self].Addresses[address]; isOwn {
				continue
			}
			socket, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(netip.AddrPortFrom(address, discardPort)))
			if err == nil {
				local := netip.MustParseAddrPort(socket.LocalAddr().String())
				routes = append(routes, route{peer, local, address, socket})
			}
		}
	}
	slices.SortFunc(routes, func(a, b route) int {
		return cmp.Or(a.Local.Addr().Compare(b.Local.Addr()), a.Remote.Compare(b.Remote))
	})
	return routes
}

// call reports whether the peer's socket shows that it hears this one. Each side sends its own
// token until it hears the other's, and from then on both.
func (r route) call(peer netip.AddrPort, ownToken, peerToken string) bool {
	if r.reconnect(peer) != nil {
		return false
	}
	message, packet := ownToken, make([]byte, len(ownToken)+len(peerToken))
	for deadline := time.Now().Add(callTime); time.Now().Before(deadline); time.Sleep(callInterval) {
		// Errors are expected until the peer has begun: its kernel refuses the packets.
		_, _ = r.socket.Write([]byte(message))
		_ = r.socket.SetReadDeadline(time.Now().Add(callInterval))
		n, _ := r.socket.Read(packet)
		if bytes.HasPrefix(packet[:n], []byte(peerToken)) {
			message = ownToken + peerToken
		}
		if string(packet[:n]) == peerToken+ownToken {
			_, _ = r.socket.Write([]byte(message))
			return true
		}
	}
	return false
}

// reconnect keeps the socket's own port, which the peer has been told.
func (r route) reconnect(to netip.AddrPort) error {
	var address unix.Sockaddr = &unix.SockaddrInet6{Addr: to.Addr().As16(), Port: int(to.Port())}
	if to.Addr().Is4() {
		address = &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())}
	}
	raw, err := r.socket.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(descriptor uintptr) { err = unix.Connect(int(descriptor), address) })
	return cmp.Or(controlErr, err)
}
