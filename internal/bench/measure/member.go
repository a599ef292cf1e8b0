package measure

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/capture"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const defaultPeerWait = 30 * time.Second

// member is a machine on which the built-in engine runs.
type member struct {
	shell.Runner
	peer string // as the user named it; empty for the first machine
	scan *hostscan.Host

	program    string              // the runner's path there
	delivered  string              // the folder that the runner was sent to, if it was
	inventory  *messages.Inventory // nil until the runner has answered
	bootstrap  []string            // the settings by which NCCL there reaches the other members
	disconnect func() error        // from its libvirt; nil without one
}

// Name gives a peer guest the name that the user typed, since two guests are often called alike.
func (m *member) Name() string {
	if peerDomain().MatchString(m.peer) {
		return m.peer
	}
	return m.Runner.Name()
}

func (m *member) isHere() bool {
	_, isLocal := m.Runner.(shell.Local)
	return isLocal
}

// reach connects to a peer, and scans it.
func (m *member) reach(ctx context.Context, opts Options) (err error) {
	if parts := peerDomain().FindStringSubmatch(m.peer); parts != nil {
		err = m.reachDomain(ctx, parts[1], parts[2], opts)
	} else {
		m.Runner, err = shell.NewSSH(m.peer)
	}
	if err != nil {
		return err
	}
	opts.Progress.Printf("reading the topology of %s", m.peer)
	m.scan, err = capture.Scan(ctx, m)
	return err
}

func (m *member) reachDomain(ctx context.Context, name, uri string, opts Options) error {
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return err
	}
	m.disconnect = client.Close
	domain, err := client.Domain(ctx, name)
	if err != nil {
		return err
	}
	m.Runner = shell.NewAgent(client, domain.Name)
	return shell.Await(ctx, m, cmp.Or(opts.PeerWait, defaultPeerWait), opts.Progress)
}

// close removes a runner that was sent to the machine, and disconnects.
func (m *member) close(ctx context.Context) error {
	if m.disconnect != nil {
		defer m.disconnect() //nolint:errcheck // nothing is under way that could be lost
	}
	if m.delivered == "" {
		return nil
	}
	if _, err := m.output(ctx, shell.Script{Text: shellword.QuoteAll("rm", "-rf", m.delivered)}); err != nil {
		return fmt.Errorf("%s may be left on %s: %w", m.delivered, m.Name(), err)
	}
	return nil
}
