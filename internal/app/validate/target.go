package validate

import (
	"context"
	"fmt"
	"io"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

// Access says how to reach a guest and its host.
type Access struct {
	Name  string
	SSH   string // "" for the guest agent
	From  string // "" for the machine that the daemon runs on
	Stdin io.Reader
}

// Find looks up a running domain and reads its host.
func Find(ctx context.Context, client libvirtd.Daemon, a Access) (Target, error) {
	d, err := client.Domain(ctx, a.Name)
	if err != nil {
		return Target{}, err
	}
	if !d.Running {
		return Target{}, fmt.Errorf("%s is not running; start it with 'virsh start %[1]s'", d.Name)
	}
	t := Target{UUID: d.UUID, Guest: shell.NewAgent(client, d.Name)}
	if t.Domain, err = libvirt.Read(d.Live); err != nil {
		return Target{}, exit.Input(err)
	}
	if a.SSH != "" {
		if t.Guest, err = shell.NewSSH(a.SSH); err != nil {
			return Target{}, exit.Input(err)
		}
	}
	if a.From == "" {
		if a.From, err = source.OfDaemon(client.URI(), client.Local()); err != nil {
			return Target{}, fmt.Errorf("%w, or name the host with --from", err)
		}
	}
	if t.HostShell, err = source.Shell(a.From); err != nil {
		return Target{}, err
	}
	t.Host, err = source.Open(ctx, a.From, a.Stdin)
	t.origin = remedy.Origin{Host: t.Host, Guest: t.Domain, XML: []byte(d.Config), URI: client.URI(), From: a.From}
	return t, err
}
