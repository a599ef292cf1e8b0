package measure

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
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

// runnerMachines gives the runner's builds by what uname -m prints.
var runnerMachines = map[string]struct {
	goarch string
	elf    elf.Machine
}{"x86_64": {"amd64", elf.EM_X86_64}, "aarch64": {"arm64", elf.EM_AARCH64}}

func findRunner(uname string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir, machine := filepath.Dir(self), runnerMachines[uname]
	for _, name := range []string{"vmtopo-runner", "vmtopo-runner-linux-" + machine.goarch} {
		if program, err := elf.Open(filepath.Join(dir, name)); err == nil {
			_ = program.Close()
			if program.Machine == machine.elf {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("there is no vmtopo-runner for %s in %s, where the packages and 'make build' put it",
		termtext.Clip(uname), dir)
}

// deliver sets m.program to a runner on the machine. One that had to be sent there is removed by close.
func (m *member) deliver(ctx context.Context, log *progress.Log) error {
	uname, err := m.output(ctx, shell.Script{Text: "uname -m"})
	if err != nil {
		return err
	}
	own, err := findRunner(uname)
	if m.isHere() || err != nil {
		m.program = own
		return err
	}
	program, err := os.ReadFile(own)
	if err != nil {
		return err
	}
	log.Printf("sending vmtopo-runner to %s", m.Name())
	// The name is chosen here, so that the folder can be removed even if the answer is lost.
	m.delivered = "/var/tmp/vmtopo-runner-" + rand.Text()
	m.program = m.delivered + "/vmtopo-runner"
	input := make(chan []byte, 1)
	input <- program
	script := fmt.Sprintf("mkdir -m 700 %s && head -c %d >%s && chmod 700 %[3]s && sha256sum <%[3]s",
		m.delivered, len(program), m.program)
	digest, err := m.output(ctx, shell.Script{Text: script, Input: input, Timeout: DefaultTimeout})
	if err == nil && !strings.HasPrefix(digest, fmt.Sprintf("%x", sha256.Sum256(program))) {
		err = fmt.Errorf("vmtopo-runner arrived damaged on %s; see whether its /var/tmp is full, and run this again",
			m.Name())
	}
	return err
}

// output runs one step of a delivery, which must succeed.
func (m *member) output(ctx context.Context, script shell.Script) (string, error) {
	script.MaxOutput = 1 << 16
	result, err := m.Run(ctx, script)
	if err == nil && result.Status != 0 {
		err = errors.New(lastLine(result.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("cannot set up vmtopo-runner on %s: %w", m.Name(), err)
	}
	return strings.TrimSpace(string(result.Stdout)), nil
}
