package measure

import (
	"context"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

const bridgeRemedy = "put each guest on a bridge, with 'vmtopo generate --base DOMAIN.xml --bridge BRIDGE'"

// The settings by which a user chooses interfaces. Open MPI refuses an include beside an exclude.
var (
	ncclInterfaces   = regexp.MustCompile(`NCCL_SOCKET_IFNAME`)
	rankInterfaces   = regexp.MustCompile(`btl_tcp_if_(in|ex)clude`)
	daemonInterfaces = regexp.MustCompile(`(oob_tcp|prte)_if_(in|ex)clude`)
)

// otherSubnetWarning is a daemon's harmless complaint of a subnet that only another machine is on.
var otherSubnetWarning = regexp.MustCompile(
	`(?m)^-{20,}\nWARNING: An invalid value was given for \w+_if_include(?:.*\n){1,6}.*Did not find interface matching this subnet\n-{20,}$`)

// mpiNetwork holds Open MPI and NCCL to the network that joins the machines. Left alone, Open MPI dials
// every address of a peer, and hangs where one is also its own, as virbr0's is on any two libvirt hosts.
// NCCL takes the first interface that it finds. The zero value leaves both alone.
type mpiNetwork struct {
	seats   []seat // the first machine's first
	daemons string // as daemonSubnets returns them
}

// seat is one machine's place in the network.
type seat struct {
	ends   []address
	chosen string // the user's settings that reach its ranks
}

// checkMPIEarly sets up a run through mpirun, if there is to be one. It says at once what would stop
// that, since the stages within one machine are still worth running and may take minutes.
func (s *session) checkMPIEarly(ctx context.Context) error {
	if s.Engine != NCCLTests || len(s.Peers) == 0 {
		return nil
	}
	err := s.setUpMPI(ctx)
	if err != nil && ctx.Err() == nil {
		s.say("note: only the stages within one machine can run: %v", err)
	}
	return err
}

// setUpMPI finds mpirun, checks the peers, and chooses the network.
func (s *session) setUpMPI(ctx context.Context) error {
	if err := s.findMpirun(ctx); err != nil {
		return err
	}
	result, err := s.runner.Run(ctx, shell.Script{Text: s.describeCommand(), MaxOutput: 1 << 20})
	if err != nil {
		return fmt.Errorf("cannot list the addresses of %s: %w", s.runner.Name(), err)
	}
	first := parseSite(result.Stdout)
	// Open MPI's settings and NCCL's both travel from the first machine to all.
	first.settings += strings.Join(slices.Concat(s.Env, s.MpirunArgs), "\n") + "\n"
	sites, seats, allKnown := []site{first}, []seat{{chosen: first.settings}}, true
	for _, name := range s.Peers {
		s.say("checking that %s reaches %s", s.runner.Name(), name)
		peer, err := s.logIn(ctx, name)
		if err != nil {
			return err
		}
		if peer.identity == first.identity {
			continue // the first machine again, which needs no network
		}
		l, known, err := s.findLink(ctx, name, first, peer)
		if err != nil {
			return err
		}
		allKnown = allKnown && known
		seats[0].ends = append(seats[0].ends, l.first)
		sites, seats = append(sites, peer), append(seats, seat{[]address{l.peer}, first.settings + peer.settings})
	}
	if allKnown && len(seats) > 1 {
		s.network = mpiNetwork{seats, daemonSubnets(sites, seats)}
	}
	return nil
}

// findLink returns false where the choice of interfaces has to stay with Open MPI and NCCL.
func (s *session) findLink(ctx context.Context, name string, first, peer site) (link, bool, error) {
	const unsteered = "note: Open MPI and NCCL choose their own interfaces, since "
	if !first.hasIP || !peer.hasIP {
		s.say(unsteered+"%s or %s lacks the program ip (iproute2)", s.runner.Name(), name)
		return link{}, false, nil
	}
	l, direct := linkOf(first, peer)
	found := direct && l.canBeNamed()
	if !found {
		var err error
		if l, found, err = s.directLink(ctx, name, first, peer); err != nil {
			return link{}, false, err
		}
	}
	switch {
	case found:
		s.say("%s (%s) and %s (%s) reach each other", s.runner.Name(), l.first, name, l.peer)
	case direct || rankInterfaces.MatchString(first.settings) && ncclInterfaces.MatchString(first.settings):
		s.say(unsteered+"no IPv4 route was found between an interface of %s and one of %s", s.runner.Name(), name)
	default:
		return link{}, false, fmt.Errorf("--peer %s has no way back to %s: ssh gets there only through NAT, a tunnel or a jump host, and Open MPI and NCCL connect both ways\n"+
			"  Behind libvirt's NAT, as by default, a guest is hidden from other hosts: %s.\n"+
			"  If a network joins them that ssh cannot use, name it with both --env NCCL_SOCKET_IFNAME=NAME and --env OMPI_MCA_btl_tcp_if_include=NAME",
			name, s.runner.Name(), bridgeRemedy)
	}
	return l, found, nil
}

func (a address) String() string { return clip(a.device) + ", " + a.Addr().String() }

// daemonSubnets returns the one setting that serves Open MPI's daemons on all machines, or "" to leave them alone.
// It must match one address on each: the mpirun of Open MPI 5.0.11 crashes on two, and on two names.
func daemonSubnets(sites []site, seats []seat) string {
	var ends []address
	for _, m := range seats {
		if daemonInterfaces.MatchString(m.chosen) || len(devicesOf(m.ends)) > 1 {
			return ""
		}
		ends = append(ends, m.ends[0])
	}
	subnet := subnetOf(ends)
	isStray := func(a address) bool { return subnet.Contains(a.Addr()) && !slices.Contains(ends, a) }
	holdsOthers := slices.ContainsFunc(sites, func(m site) bool { return slices.ContainsFunc(m.addresses, isStray) })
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
	var devices []string
	for _, end := range ends {
		devices = append(devices, end.device)
	}
	slices.Sort(devices)
	return slices.Compact(devices)
}

// daemonSettings is a line of mpirun's script, for Open MPI 4 and 5.
func (n mpiNetwork) daemonSettings() string {
	if n.daemons == "" {
		return ""
	}
	return fmt.Sprintf("export OMPI_MCA_oob_tcp_if_include=%s PRTE_MCA_prte_if_include=%[1]s\n", shellword.Quote(n.daemons))
}

// rankWrapper is the words before each rank's command that give it the interfaces of its own machine.
// A rank knows that by its address: host names may repeat, and the user may map the ranks otherwise.
func (n mpiNetwork) rankWrapper() []string {
	if len(n.seats) == 0 {
		return nil
	}
	script := `case $(PATH=$PATH:/usr/sbin:/sbin; ip -o -4 address) in `
	for _, m := range n.seats {
		script += fmt.Sprintf(`*" inet %s"[/\ ]*) set -- env %s "$@";; `, m.ends[0].Addr(), shellword.QuoteAll(m.rankSettings()...))
	}
	return []string{"sh", "-c", script + `esac; exec "$@"`, "sh"}
}

func (m seat) rankSettings() (settings []string) {
	devices := strings.Join(devicesOf(m.ends), ",")
	if !ncclInterfaces.MatchString(m.chosen) {
		settings = append(settings, "NCCL_SOCKET_IFNAME=="+devices)
	}
	if !rankInterfaces.MatchString(m.chosen) {
		settings = append(settings, "OMPI_MCA_btl_tcp_if_include="+devices)
	}
	return settings
}
