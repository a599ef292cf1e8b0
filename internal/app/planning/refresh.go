package planning

import (
	"cmp"
	"context"

	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// Refresh is for a caller that has waited for a lock since Gather, and must not plan on old news. It
// reads this machine and the daemon's tenants again, and takes req's DefaultBase. Unlike Gather, it
// fails for a tenant that it cannot know of.
func (in *Inputs) Refresh(ctx context.Context, client libvirtd.Daemon, req Request) (err error) {
	if in.From == "" {
		if in.Host, err = req.openHost(ctx, ""); err != nil {
			return err
		}
	}
	if err := cmp.Or(in.openBase(ctx, req), in.takeLimits(ctx, client)); err != nil {
		return err
	}
	domains, err := client.Domains(ctx)
	if err != nil {
		return err
	}
	var pending map[string][]byte
	if client.Local() {
		if pending, err = cmp.Or(req.Guests, guestdir.System).Pending(); err != nil {
			return err
		}
	}
	in.Tenants = Ledger(in.Host, domains, pending).Tenants
	return nil
}
