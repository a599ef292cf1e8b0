package libvirtd

import (
	"context"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
)

// Domain returns the domain with the given name or UUID.
func (c *Client) Domain(ctx context.Context, name string) (Domain, error) {
	domains, err := c.Domains(ctx)
	if err != nil {
		return Domain{}, err
	}
	var names []string
	for _, d := range domains {
		if d.Name == name || d.UUID == name {
			return d, nil
		}
		names = append(names, d.Name)
	}
	if len(names) == 0 {
		return Domain{}, exit.Inputf("there is no domain %q: %s has none at all; check that URI", name, c.URI())
	}
	return Domain{}, exit.Inputf("there is no domain %q; %s has %s", name, c.URI(), strings.Join(names, ", "))
}
