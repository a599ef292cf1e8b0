package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/machine/capture"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// member is a machine on which the built-in engine runs. The first is the session's own.
type member struct {
	shell.Runner
	host *hostscan.Host

	program   string // the runner's path there
	delivered string // the folder that the runner was sent to, if it was
	inventory messages.Inventory
	bootstrap []string     // the settings by which NCCL there reaches the other members
	hangUp    func() error // closes the connection to its libvirt; nil without one
}

// peerDomain matches DOMAIN@URI.
var peerDomain = regexp.MustCompile(`^(.+?)@([a-z]+(?:\+[a-z0-9]+)?://.*)$`)

// enlist brings the runner to the session's machine and to each peer, and asks what they have.
func (s *session) enlist(ctx context.Context) error {
	s.members = []*member{{Runner: s.runner, host: s.machine}}
	for range s.Peers {
		s.members = append(s.members, &member{})
	}
	errs := make([]error, len(s.members))
	var joining sync.WaitGroup
	for i, m := range s.members {
		joining.Go(func() {
			if i > 0 {
				errs[i] = s.reach(ctx, m, s.Peers[i-1])
			}
			if errs[i] == nil {
				errs[i] = s.setUpRunner(ctx, m)
			}
		})
	}
	joining.Wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(errs...)
}

// named gives a peer the name that the user typed: two guests are often called alike.
type named struct {
	shell.Runner
	name string
}

func (n named) Name() string { return n.name }

// reach connects m to a peer, and scans that.
func (s *session) reach(ctx context.Context, m *member, peer string) (err error) {
	if parts := peerDomain.FindStringSubmatch(peer); parts != nil {
		err = s.reachDomain(ctx, m, parts[1], parts[2])
	} else {
		m.Runner, err = shell.NewSSH(peer)
	}
	if err == nil {
		s.say("reading the topology of %s", peer)
		m.host, err = capture.Scan(ctx, m)
	}
	if err != nil {
		return fmt.Errorf("--peer %s: %w", peer, peerError{err})
	}
	return nil
}

// peerError corrects the advice of a connection's error, which takes its URI to come from --connect.
type peerError struct{ error }

func (e peerError) Error() string { return strings.ReplaceAll(e.error.Error(), "--connect", "--peer") }
func (e peerError) Unwrap() error { return e.error }

func (s *session) reachDomain(ctx context.Context, m *member, name, uri string) error {
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return err
	}
	m.hangUp = client.Close
	domain, err := client.Domain(ctx, name)
	if err != nil {
		return err
	}
	m.Runner = named{shell.NewAgent(client, domain.Name), name + "@" + uri}
	return shell.Await(ctx, m, cmp.Or(s.PeerWait, defaultPeerWait), s.Progress)
}

func (s *session) setUpRunner(ctx context.Context, m *member) error {
	if err := s.deliver(ctx, m); err != nil {
		return err
	}
	parts := s.converse(ctx, []*member{m}, slices.Concat([]string{"env"}, s.Env), messages.Job{})
	switch p := parts[0]; {
	case p.err != nil:
		return fmt.Errorf("cannot start vmtopo-runner on %s: %w", m.Name(), p.err)
	case p.reply == nil:
		return fmt.Errorf("vmtopo-runner does not start on %s: %s\n  It needs glibc, and a /var/tmp that is not mounted noexec; or give --engine nccl-tests",
			m.Name(), lastLine(p.result.Stderr))
	case p.reply.Error != "":
		return fmt.Errorf("on %s: %s", m.Name(), clip(p.reply.Error))
	}
	m.inventory = parts[0].reply.Inventory
	if m.inventory.NCCLPath != "" {
		s.say("using NCCL %s from %s on %s", clip(m.inventory.NCCLVersion), clip(m.inventory.NCCLPath), m.Name())
	}
	return nil
}

// dismiss removes the runners that were sent, also after Ctrl-C.
func (s *session) dismiss(ctx context.Context) {
	var leaving sync.WaitGroup
	for _, m := range s.members {
		leaving.Go(func() {
			s.withdraw(context.WithoutCancel(ctx), m)
			if m.hangUp != nil {
				_ = m.hangUp()
			}
		})
	}
	leaving.Wait()
	s.members = nil
}
