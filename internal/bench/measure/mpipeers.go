package measure

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// node is a machine of an mpirun job, as a login there shows it.
type node struct {
	identity  string         // of its network stack
	addresses []address      // none without the program ip
	client    netip.Addr     // where the login seemed to come from
	server    netip.AddrPort // and where it arrived
	settings  string         // those lines of its environment and configuration that choose interfaces
	missing   string         // a file that the job needs
}

// address is a global address of an interface that is up.
type address struct {
	netip.Prefix
	device string
}

// describeNode prints a node, given mpirun's path and then the files that must exist. It is one line,
// which any login shell passes on, and tags its output, since a profile may print too.
const describeNode = `PATH=$PATH:/usr/sbin:/sbin; prefix=$(readlink -f "$1"); prefix=${prefix%/bin/*}; shift; ` +
	`for file; do test -f "$file" || echo "vmtopo missing $file"; done; ` +
	`echo "vmtopo identity $(cat /proc/sys/kernel/random/boot_id) $(readlink /proc/self/ns/net)"; ` +
	`echo "vmtopo login ${SSH_CONNECTION-}"; ` +
	`ip -o address show up scope global 2>/dev/null | sed "s/^/vmtopo address /"; ` +
	`{ env; cat "$prefix"/etc/*-mca-params.conf /etc/openmpi*/*-mca-params.conf ~/.openmpi/mca-params.conf ` +
	`~/.prte/mca-params.conf /etc/nccl.conf "${NCCL_CONF_FILE:-$HOME/.nccl.conf}"; } 2>/dev/null | ` +
	`sed -En "s/^ *(\w*(_if_include|_if_exclude|NCCL_SOCKET_IFNAME)) *=.*/vmtopo setting \1/p"`

func (t *ncclTests) describeCommand() string {
	needed := list.Without([]string{t.program, t.Preload}, []string{""})
	return shellword.QuoteAll(append([]string{"sh", "-c", describeNode, "sh", t.mpirun}, needed...)...)
}

func parseNode(output []byte) (n node) {
	for line := range strings.Lines(string(output)) {
		_, tagged, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "vmtopo ")
		kind, rest, _ := strings.Cut(tagged, " ")
		fields := strings.Fields(rest)
		switch {
		case kind == "missing":
			n.missing = rest
		case kind == "identity":
			n.identity = rest
		case kind == "setting":
			n.settings += rest + "\n"
		case kind == "login" && len(fields) == 4:
			n.client, _ = netip.ParseAddr(fields[0]) // an invalid address is no machine's
			n.server, _ = netip.ParseAddrPort(net.JoinHostPort(fields[2], fields[3]))
		case kind == "address" && len(fields) >= 4: // 2: eth0 inet 192.0.2.1/24 ...
			if prefix, err := netip.ParsePrefix(fields[3]); err == nil {
				n.addresses = append(n.addresses, address{prefix, fields[1]})
			} else if end, err := netip.ParseAddr(fields[3]); err == nil { // of a point-to-point link
				n.addresses = append(n.addresses, address{netip.PrefixFrom(end, end.BitLen()), fields[1]})
			}
		}
	}
	return n
}

func (n node) holder(ip netip.Addr) (address, bool) {
	return list.Find(n.addresses, func(a address) bool { return a.Addr() == ip })
}

// link is the two ends of a route, from the first machine to a peer.
type link struct{ first, peer address }

// linkOf returns the route of the login to peer, unless a jump host, a tunnel or NAT stood in for either end.
func linkOf(first, peer node) (link, bool) {
	from, isFirsts := first.holder(peer.client)
	to, isPeers := peer.holder(peer.server.Addr())
	_, peerHasBoth := peer.holder(peer.client)
	_, firstHasBoth := first.holder(peer.server.Addr())
	return link{from, to}, isFirsts && isPeers && !peerHasBoth && !firstHasBoth
}

// canBeNamed reports whether Open MPI, which is usually built without IPv6, and NCCL can be held to a.
func (a address) canBeNamed() bool { return a.Addr().Is4() && a.device != "lo" }

func (l link) canBeNamed() bool { return l.first.canBeNamed() && l.peer.canBeNamed() }

// logIn does so as mpirun will, from the first machine, since mpirun's own errors hide the cause.
// Of two values for an option, ssh takes the first.
func (t *ncclTests) logIn(ctx context.Context, peer string, options ...string) (node, error) {
	script := fmt.Sprintf("ssh -n %s %s -- %s",
		shellword.QuoteAll(options...), sshOptions, shellword.QuoteAll(peer, t.describeCommand()))
	result, err := t.ask(ctx, script)
	if err != nil {
		return node{}, err
	}
	n := parseNode(result.Stdout)
	switch {
	case n.identity == "":
		return n, messages.Problem{
			Reason: fmt.Sprintf("%s cannot reach --peer %s: %s", t.first.Name(), peer, lastLine(result.Stderr)),
			Advice: fmt.Sprintf("'ssh %s' must work from there without a question: install its key on the peer, "+
				"and accept the peer's host key; %s", peer, natAdvice),
		}
	case n.missing != "":
		return n, fmt.Errorf("--peer %s has no %s; mpirun needs it at the same path in every guest",
			peer, termtext.Clip(n.missing))
	}
	return n, nil
}

// directLink logs in at each of the peer's own addresses at once, past any jump host, and returns the best
// route without NAT. An address proves nothing: guests behind NAT on two hosts seem to share 192.168.122.0/24.
func (t *ncclTests) directLink(ctx context.Context, name string, first, peer node) (link, bool, error) {
	options, err := t.directOptions(ctx, name, peer)
	if err != nil {
		return link{}, false, err
	}
	logins := concurrently(candidatesOf(first, peer), func(_ int, a address) node {
		login, _ := t.logIn(ctx, name, slices.Concat(options, []string{"-oHostName=" + a.Addr().String()})...)
		return login // most fail, and have no identity
	})
	for _, login := range logins {
		if l, direct := linkOf(first, login); direct && l.canBeNamed() && login.identity == peer.identity {
			return l, true, nil
		}
	}
	return link{}, false, context.Cause(ctx)
}

// candidatesOf lists the peer's addresses that the first machine lacks, those on one of its subnets first.
func candidatesOf(first, peer node) []address {
	const most = 10 // sshd's default limit on logins under way
	all := list.Filter(peer.addresses, func(a address) bool {
		_, shared := first.holder(a.Addr())
		return !shared && a.canBeNamed()
	})
	near := list.Filter(all, func(a address) bool {
		return slices.ContainsFunc(first.addresses, func(own address) bool { return own.Contains(a.Addr()) })
	})
	all = slices.Concat(near, list.Without(all, near))
	return all[:min(most, len(all))]
}

// directOptions make ssh connect by itself to the peer's own port, and expect the host key that it knows for name.
func (t *ncclTests) directOptions(ctx context.Context, name string, peer node) ([]string, error) {
	result, err := t.ask(ctx, shellword.QuoteAll("ssh", "-G", "--", name))
	if err != nil {
		return nil, err
	}
	config := map[string]string{}
	for line := range strings.Lines(string(result.Stdout)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
		config[key] = value
	}
	known := config["hostname"]
	if config["port"] != "22" {
		known = fmt.Sprintf("[%s]:%s", known, config["port"])
	}
	return []string{
		"-oProxyCommand=none", "-oControlPath=none", "-oForwardAgent=no", "-oConnectTimeout=5",
		"-oCheckHostIP=no", "-oUpdateHostKeys=no",
		"-oHostKeyAlias=" + cmp.Or(config["hostkeyalias"], known), fmt.Sprint("-oPort=", peer.server.Port()),
	}, nil
}
