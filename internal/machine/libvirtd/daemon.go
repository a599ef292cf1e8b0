package libvirtd

import (
	"context"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/version"
)

// Daemon is what the commands ask of libvirt. [Client] is the real one, and documents each method.
type Daemon interface {
	URI() string
	Local() bool
	LogPath(name string) string
	Close() error

	Version(ctx context.Context) (version.Number, error)
	QEMUVersion(ctx context.Context) (version.Number, error)
	Machine(ctx context.Context, arch, alias string) (Machine, error)
	NodeMemory(ctx context.Context) (map[int]uint64, error)
	Security(ctx context.Context) (Security, error)
	Network(ctx context.Context, name string) (Network, error)

	Domains(ctx context.Context) ([]Domain, error)
	Domain(ctx context.Context, name string) (Domain, error)
	Definition(ctx context.Context, name string) (string, error)
	State(ctx context.Context, name string) (State, error)
	Autostart(ctx context.Context, name string) (bool, error)

	Rehearse(ctx context.Context, domainXML string) error
	Define(ctx context.Context, domainXML string) error
	Start(ctx context.Context, name string, limit time.Duration) error
	AskToShutDown(ctx context.Context, name string) error
	SetAutostart(ctx context.Context, name string, on bool) error
	AgentCommand(ctx context.Context, domain, command string, limit time.Duration) (string, error)
}

// Virsh gives a command for the daemon that can be pasted.
func Virsh(daemon Daemon, words ...string) string {
	return shellword.Join(append([]string{"virsh", "--connect", daemon.URI()}, words...)...)
}
