package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const natAdvice = "behind libvirt's NAT, as by default, a guest is hidden from other hosts: " +
	"put each on a bridge, with 'vmtopo generate --base DOMAIN.xml --bridge BRIDGE'"

// chooseBootstrap tells NCCL on each member the interface by which it reaches the others.
// Left alone, NCCL takes the first that it finds, which in a guest is often behind NAT.
func (b *builtin) chooseBootstrap(ctx context.Context) error {
	var distinct []*member
	for i, m := range b.members {
		if b.m.TwinOf(i) == i {
			distinct = append(distinct, m)
		} else { // NCCL would refuse two ranks of one machine on one GPU
			m.bootstrap = append(m.bootstrap, fmt.Sprint("NCCL_HOSTID=vmtopo-peer-", i))
		}
	}
	if _, isSet := b.m.Env.Lookup("NCCL_SOCKET_IFNAME"); isSet || len(b.members) == 1 {
		return nil
	}
	network, err := b.findNetwork(ctx, distinct)
	if err != nil {
		return err
	}
	for i, m := range b.members {
		link := network[slices.Index(distinct, b.members[b.m.TwinOf(i)])]
		family := "AF_INET"
		if link.IPv6 {
			family = "AF_INET6"
		}
		m.bootstrap = append(m.bootstrap, "NCCL_SOCKET_IFNAME=="+link.Interface, "NCCL_SOCKET_FAMILY="+family)
		b.say("%s reaches the others through %s", m.Name(), termtext.Clip(link.Interface))
	}
	return nil
}

// findNetwork returns each machine's end of the first network on which all reach all.
func (b *builtin) findNetwork(ctx context.Context, machines []*member) ([]messages.Link, error) {
	if len(machines) == 1 {
		return []messages.Link{{Interface: "lo"}}, nil
	}
	b.say("finding the network that joins the machines")
	parts := b.runJob(ctx, machines, []string{"env"}, messages.Job{Routes: true})
	if failure := failures(parts); failure != "" {
		err := fmt.Errorf("cannot try the routes between the machines: %s", termtext.Clip(failure))
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return commonNetwork(parts)
}

func commonNetwork(parts []part) ([]messages.Link, error) {
	for i, p := range parts {
		for peer, other := range parts {
			if peer == i || slices.ContainsFunc(p.reply.Links, func(l messages.Link) bool { return l.Peer == peer }) {
				continue
			}
			return nil, messages.Problem{
				Reason: fmt.Sprintf("no network joins %s and %s, and NCCL needs one to start, even over InfiniBand",
					p.name, other.name),
				Advice: natAdvice + "; if only a firewall dropped the trial's UDP packets, " +
					"name the interface with --env NCCL_SOCKET_IFNAME=NAME",
			}
		}
	}
	for _, first := range parts[0].reply.Links {
		if network := networkOf(first, parts); network != nil {
			return network, nil
		}
	}
	return nil, errors.New("the machines reach each other, but not all on one network; " +
		"name the interfaces with --env NCCL_SOCKET_IFNAME=NAME,NAME")
}

// networkOf follows an interface of the first machine to all others. It returns nil unless those ends reach each other.
func networkOf(first messages.Link, parts []part) []messages.Link {
	network := slices.Repeat([]messages.Link{first}, len(parts))
	for _, l := range slices.Backward(parts[0].reply.Links) {
		if l.Interface == first.Interface && l.IPv6 == first.IPv6 && 0 < l.Peer && l.Peer < len(parts) {
			network[l.Peer].Interface = l.PeerInterface
		}
	}
	for i, p := range parts {
		for peer := range parts {
			link := messages.Link{
				Interface: network[i].Interface, IPv6: first.IPv6, Peer: peer, PeerInterface: network[peer].Interface,
			}
			if peer != i && !slices.Contains(p.reply.Links, link) {
				return nil
			}
		}
	}
	return network
}
