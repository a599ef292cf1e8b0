package libvirtd

import (
	"context"
	"fmt"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// ForceOff ends a domain's QEMU without asking the guest. For a domain that is off or gone it does nothing.
func (c *Client) ForceOff(ctx context.Context, name string, limit time.Duration) error {
	err := c.command(ctx, name, limit, c.rpc.DomainDestroy)
	if err == nil {
		return nil
	}
	if state, unknown := c.State(ctx, name); unknown == nil && state == Off {
		return nil
	}
	return fmt.Errorf("cannot force %s off: %w", name, err)
}

// Undefine removes a domain's definition, its saved memory, its TPM's state, libvirt's notes of its snapshots,
// and its NVRAM unless that is to be kept. It removes no disk. For a domain that is gone it does nothing.
func (c *Client) Undefine(ctx context.Context, name string, keepNVRAM bool) error {
	daemon, err := c.Version(ctx)
	if err != nil {
		return err
	}
	flags := libvirt.DomainUndefineManagedSave | libvirt.DomainUndefineSnapshotsMetadata |
		libvirt.DomainUndefineCheckpointsMetadata
	if keepNVRAM {
		flags |= libvirt.DomainUndefineKeepNvram
	} else {
		flags |= libvirt.DomainUndefineNvram
	}
	// Before it had the flag, libvirt removed the state of each TPM but one with persistent_state.
	if daemon.AtLeast(8, 9) {
		flags |= libvirt.DomainUndefineTpm
	}
	err = c.command(ctx, name, c.limit, func(ref libvirt.Domain) error { return c.rpc.DomainUndefineFlags(ref, flags) })
	if err != nil && !hasCode(err, libvirt.ErrNoDomain) {
		return fmt.Errorf("cannot remove the definition of %s: %w", name, err)
	}
	return nil
}
