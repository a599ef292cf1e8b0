package libvirtd

import (
	"context"
	"fmt"
)

// Security is how a daemon confines its guests.
type Security struct {
	AppArmor bool
	// QEMU is the account that QEMU runs as. It is nil for a session daemon, whose guests run as its user.
	QEMU *Account
}

// Account is a user and its primary group.
type Account struct{ UID, GID uint32 }

// Security reads the daemon's security drivers.
func (c *Client) Security(ctx context.Context) (Security, error) {
	caps, err := c.hostCapabilities(ctx)
	if err != nil {
		return Security{}, fmt.Errorf("cannot read libvirt's security drivers: %w", err)
	}
	var s Security
	for _, model := range caps.Host.SecModel {
		s.AppArmor = s.AppArmor || model.Name == "apparmor"
		if model.Name != "dac" || len(model.Labels) == 0 {
			continue
		}
		s.QEMU = &Account{}
		if _, err := fmt.Sscanf(model.Labels[0].Value, "+%d:+%d", &s.QEMU.UID, &s.QEMU.GID); err != nil {
			return Security{}, fmt.Errorf("libvirt names QEMU's account as %q: %w", model.Labels[0].Value, err)
		}
	}
	return s, nil
}
