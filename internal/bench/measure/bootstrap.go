package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// chooseBootstrap tells NCCL on each member the interface by which it reaches the others.
// Left alone, NCCL takes the first that it finds, which in a guest is often behind NAT.
func (s *session) chooseBootstrap(ctx context.Context) error {
	if len(s.members) < 2 {
		return nil
	}
	s.letTwinsPose()
	machines := s.distinctMembers()
	if _, isSet := s.setting("NCCL_SOCKET_IFNAME"); isSet {
		return nil
	}
	network := []messages.Link{{Interface: "lo"}}
	if len(machines) > 1 {
		s.say("finding the network that joins the machines")
		parts := s.converse(ctx, machines, []string{"env"}, messages.Job{Routes: true})
		if failure := failures(parts); failure != "" {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("cannot try the routes between the machines: %s", clip(failure)))
		}
		var err error
		if network, err = commonNetwork(parts); err != nil {
			return err
		}
	}
	for _, m := range s.members {
		link := network[slices.IndexFunc(machines, m.isTwinOf)]
		family := "AF_INET"
		if link.IPv6 {
			family = "AF_INET6"
		}
		m.bootstrap = append(m.bootstrap, "NCCL_SOCKET_IFNAME=="+link.Interface, "NCCL_SOCKET_FAMILY="+family)
		s.say("%s reaches the others through %s", m.Name(), clip(link.Interface))
	}
	return nil
}

// isTwinOf reports whether two members are one machine under two names.
func (m *member) isTwinOf(other *member) bool {
	return m.inventory.Identity == other.inventory.Identity
}

func (s *session) distinctMembers() (distinct []*member) {
	for _, m := range s.members {
		if !slices.ContainsFunc(distinct, m.isTwinOf) {
			distinct = append(distinct, m)
		}
	}
	return distinct
}

// letTwinsPose makes NCCL take a machine that was named twice for two, where it would refuse two ranks on one GPU.
func (s *session) letTwinsPose() {
	for i, m := range s.members {
		if twin := slices.IndexFunc(s.members, m.isTwinOf); twin < i {
			m.bootstrap = append(m.bootstrap, fmt.Sprint("NCCL_HOSTID=vmtopo-peer-", i))
			s.proof.sameMachine = true
			s.add(finding.BenchPeers, finding.Warn, m.Name(), "another machine",
				fmt.Sprintf("it is %s again, and only poses as another machine", s.members[twin].Name()), "name another machine with --peer")
		}
	}
}

// commonNetwork returns each machine's end of the first network on which all reach all.
func commonNetwork(parts []part) ([]messages.Link, error) {
	for _, p := range parts {
		for peer, other := range parts {
			if p.name != other.name && !slices.ContainsFunc(p.reply.Links, func(l messages.Link) bool { return l.Peer == peer }) {
				return nil, fmt.Errorf("no network joins %s and %s, and NCCL needs one to start, even over InfiniBand.\n"+
					"  Behind libvirt's NAT, as by default, a guest is hidden from other hosts: put each on a bridge, with 'vmtopo generate --base DOMAIN.xml --bridge BRIDGE'.\n"+
					"  If only a firewall dropped the trial's UDP packets, name the interface with --env NCCL_SOCKET_IFNAME=NAME", p.name, other.name)
			}
		}
	}
	for _, first := range parts[0].reply.Links {
		if network := networkOf(first, parts); network != nil {
			return network, nil
		}
	}
	return nil, errors.New("the machines reach each other, but not all on one network; name the interfaces with --env NCCL_SOCKET_IFNAME=NAME,NAME")
}

// networkOf follows the first machine's interface to every other machine. It returns nil unless those ends all reach each other.
func networkOf(first messages.Link, parts []part) []messages.Link {
	network := slices.Repeat([]messages.Link{first}, len(parts))
	for _, l := range slices.Backward(parts[0].reply.Links) {
		if l.Interface == first.Interface && l.IPv6 == first.IPv6 && 0 < l.Peer && l.Peer < len(parts) {
			network[l.Peer].Interface = l.PeerInterface
		}
	}
	for i, p := range parts {
		for peer := range parts {
			link := messages.Link{Interface: network[i].Interface, IPv6: first.IPv6, Peer: peer, PeerInterface: network[peer].Interface}
			if peer != i && !slices.Contains(p.reply.Links, link) {
				return nil
			}
		}
	}
	return network
}
