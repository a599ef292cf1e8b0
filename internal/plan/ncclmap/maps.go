package ncclmap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

const byMap = "by --map"

// parseMap reads HOST=GUEST.
func (m Map) parseMap(text string) (pair, error) {
	onHost, inGuest, found := strings.Cut(text, "=")
	if !found {
		return pair{}, fmt.Errorf("--map %q: give HOST=GUEST, as in gpu3=0000:07:00.0", text)
	}
	p := pair{how: byMap}
	var err error
	if p.host, err = named(m.host, onHost); err != nil {
		return pair{}, fmt.Errorf("--map %s: on the host, %w", text, err)
	}
	if p.guest, err = named(m.guest, inGuest); err != nil {
		return pair{}, fmt.Errorf("--map %s: in the guest, %w", text, err)
	}
	return p, nil
}

// named finds a function by its address, as gpu3 or nic0, or by the name that its driver gave it.
func named(machine *hostscan.Host, name string) (*hostscan.Device, error) {
	name = strings.TrimSpace(name)
	address, notAddress := hostscan.ParseAddress(name)
	names := topo.NamesOf(machine)
	i := slices.IndexFunc(machine.Devices, func(d hostscan.Device) bool {
		if notAddress == nil {
			return d.Address == address
		}
		return strings.EqualFold(names.Short(d.Address), name) || d.RDMA != nil && d.RDMA.Name == name ||
			slices.Contains(d.Interfaces, name)
	})
	if i < 0 || machine.Devices[i].Kind() == hostscan.KindBridge {
		return nil, fmt.Errorf("there is no card %q; give an address, gpuN, nicN or a name such as mlx5_2, "+
			"as 'vmtopo scan' shows them", name)
	}
	return &machine.Devices[i], nil
}

// AgreesWith checks maps against a domain, which leaves them nothing to add.
func (m Map) AgreesWith(maps []string) error {
	for _, text := range maps {
		p, err := m.parseMap(text)
		if err != nil {
			return err
		}
		if m.domain.InGuest(m.guest, p.host.Address) != p.guest {
			return fmt.Errorf("--map %s: the domain does not put %s at %s; if the guest has it there, "+
				"give --guest in place of --domain",
				text, p.host.Address, p.guest.Address)
		}
	}
	return nil
}
