package measure

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// The settings by which a user chooses interfaces. Open MPI refuses an include beside an exclude.
var (
	ncclInterfaces   = lazy.Regexp(`NCCL_SOCKET_IFNAME`)
	rankInterfaces   = lazy.Regexp(`btl_tcp_if_(in|ex)clude`)
	daemonInterfaces = lazy.Regexp(`(oob_tcp|prte)_if_(in|ex)clude`)
)

// otherSubnetWarning is a daemon's harmless complaint of a subnet that only another machine is on.
var otherSubnetWarning = lazy.Regexp(`(?m)^-{20,}\nWARNING: An invalid value was given for \w+_if_include` +
	`(?:.*\n){1,6}.*Did not find interface matching this subnet\n-{20,}$`)

// mpiNetwork holds Open MPI and NCCL to the network that joins the machines. Left alone, Open MPI dials
// every address of a peer, and hangs where one is also its own, as virbr0's is on any two libvirt hosts.
// NCCL takes the first interface that it finds. The zero value leaves both alone.
type mpiNetwork struct {
	attachments []attachment // the first machine's first
	daemons     string       // as daemonSubnets returns them
}

// attachment is how one machine is joined to the network.
type attachment struct {
	ends   []address
	chosen string // the user's settings that reach its ranks
}

// chooseNetwork logs in at each peer, and finds the link to it.
func (r *mpirun) chooseNetwork(ctx context.Context) error {
	result, err := r.first.Run(ctx, shell.Script{Text: r.describeCommand(), MaxOutput: 1 << 20})
	if err != nil {
		return fmt.Errorf("cannot list the addresses of %s: %w", r.first.Name(), err)
	}
	first := parseNode(result.Stdout)
	// Open MPI's settings and NCCL's both travel from the first machine to all.
	first.settings += strings.Join(slices.Concat(r.Env, r.MpirunArgs), "\n") + "\n"
	nodes, attachments := []node{first}, []attachment{{chosen: first.settings}}
	allKnown := true
	for _, name := range r.Peers {
		r.say("checking that %s reaches %s", r.first.Name(), name)
		peer, err := r.logIn(ctx, name)
		if err != nil {
			return err
		}
		if peer.identity == first.identity {
			continue // the first machine again, which needs no network
		}
		l, known, err := r.findLink(ctx, name, first, peer)
		if err != nil {
			return err
		}
		allKnown = allKnown && known
		attachments[0].ends = append(attachments[0].ends, l.first)
		nodes = append(nodes, peer)
		attachments = append(attachments, attachment{[]address{l.peer}, first.settings + peer.settings})
	}
	if allKnown && len(attachments) > 1 {
		r.network = mpiNetwork{attachments, daemonSubnets(nodes, attachments)}
	}
	return nil
}

// findLink returns false where the choice of interfaces has to stay with Open MPI and NCCL.
func (r *mpirun) findLink(ctx context.Context, name string, first, peer node) (link, bool, error) {
	const unsteered = "note: Open MPI and NCCL choose their own interfaces, since "
	if !first.hasIP || !peer.hasIP {
		r.say(unsteered+"%s or %s lacks the program ip (iproute2)", r.first.Name(), name)
		return link{}, false, nil
	}
	l, direct := linkOf(first, peer)
	found := direct && l.canBeNamed()
	if !found {
		var err error
		if l, found, err = r.directLink(ctx, name, first, peer); err != nil {
			return link{}, false, err
		}
	}
	switch {
	case found:
		r.say("%s (%s) and %s (%s) reach each other", r.first.Name(), l.first, name, l.peer)
	case direct || rankInterfaces().MatchString(first.settings) && ncclInterfaces().MatchString(first.settings):
		r.say(unsteered+"no IPv4 route was found between an interface of %s and one of %s", r.first.Name(), name)
	default:
		return link{}, false, messages.Problem{
			Reason: fmt.Sprintf("--peer %s has no way back to %s: ssh gets there only through NAT, a tunnel "+
				"or a jump host, and Open MPI and NCCL connect both ways", name, r.first.Name()),
			Advice: natAdvice + "; if a network joins them that ssh cannot use, name it with both " +
				"--env NCCL_SOCKET_IFNAME=NAME and --env OMPI_MCA_btl_tcp_if_include=NAME",
		}
	}
	return l, found, nil
}

func (a address) String() string { return termtext.Clip(a.device) + ", " + a.Addr().String() }

// daemonSubnets returns the one setting that serves Open MPI's daemons on all machines, or "" to leave them alone.
// It must match one address on each: the mpirun of Open MPI 5.0.11 crashes on two, and on two names.
func daemonSubnets(nodes []node, attachments []attachment) string {
	var ends []address
	for _, a := range attachments {
		if daemonInterfaces().MatchString(a.chosen) || len(devicesOf(a.ends)) > 1 {
			return ""
		}
		ends = append(ends, a.ends[0])
	}
	subnet := subnetOf(ends)
	isStray := func(a address) bool { return subnet.Contains(a.Addr()) && !slices.Contains(ends, a) }
	holdsOthers := slices.ContainsFunc(nodes, func(n node) bool { return slices.ContainsFunc(n.addresses, isStray) })
	if !holdsOthers && !subnet.Contains(netip.MustParseAddr("127.0.0.1")) {
		return subnet.String()
	}
	// Each daemon then prints an otherSubnetWarning.
	var subnets []string
	for _, end := range ends {
		subnets = append(subnets, netip.PrefixFrom(end.Addr(), 31).Masked().String())
	}
	return strings.Join(subnets, ",")
}

// subnetOf returns the smallest subnet that holds all of ends, which are two or more IPv4 addresses.
func subnetOf(ends []address) netip.Prefix {
	subnet := netip.PrefixFrom(ends[0].Addr(), 32)
	for _, end := range ends {
		for !subnet.Contains(end.Addr()) {
			subnet = netip.PrefixFrom(subnet.Addr(), subnet.Bits()-1)
		}
	}
	return subnet.Masked()
}

func devicesOf(ends []address) []string {
	devices := list.Map(ends, func(a address) string { return a.device })
	slices.Sort(devices)
	return slices.Compact(devices)
}

// daemonSettings is a line of mpirun's script, for Open MPI 4 and 5.
func (n mpiNetwork) daemonSettings() string {
	if n.daemons == "" {
		return ""
	}
	return fmt.Sprintf("export OMPI_MCA_oob_tcp_if_include=%s PRTE_MCA_prte_if_include=%[1]s\n",
		shellword.Quote(n.daemons))
}

// rankWrapper is the words before each rank's command that give it the interfaces of its own machine.
// A rank knows that by its address: host names may repeat, and the user may map the ranks otherwise.
func (n mpiNetwork) rankWrapper() []string {
	if len(n.attachments) == 0 {
		return nil
	}
	script := `case $(PATH=$PATH:/usr/sbin:/sbin; ip -o -4 address) in `
	for _, a := range n.attachments {
		script += fmt.Sprintf(`*" inet %s"[/\ ]*) set -- env %s "$@";; `,
			a.ends[0].Addr(), shellword.QuoteAll(a.rankSettings()...))
	}
	return []string{"sh", "-c", script + `esac; exec "$@"`, "sh"}
}

func (a attachment) rankSettings() (settings []string) {
	devices := strings.Join(devicesOf(a.ends), ",")
	if !ncclInterfaces().MatchString(a.chosen) {
		settings = append(settings, "NCCL_SOCKET_IFNAME=="+devices)
	}
	if !rankInterfaces().MatchString(a.chosen) {
		settings = append(settings, "OMPI_MCA_btl_tcp_if_include="+devices)
	}
	return settings
}
