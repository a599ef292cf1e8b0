package hostprep

import (
	"fmt"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/stored"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// HostSettings returns host-settings.json: what the host must provide that a domain cannot say.
func HostSettings(h *hostscan.Host, g *guest.Layout) ([]byte, error) {
	type acs struct {
		Port    hostscan.Address  `json:"port"`
		NIC     *hostscan.Address `json:"nic,omitempty"`
		Control string            `json:"control"`
	}
	type pages struct {
		Node     *hostscan.NodeID `json:"node,omitempty"`
		PageSize hostscan.Size    `json:"page_size"`
		Count    int              `json:"count"`
	}
	file := struct {
		stored.Header
		Domain    string             `json:"domain"`
		VFIO      []hostscan.Address `json:"vfio"`
		ATS       []hostscan.Address `json:"ats"`
		ACS       []acs              `json:"acs"`
		Isolation []acs              `json:"isolation,omitempty"`
		Isolated  bool               `json:"isolated,omitempty"`
		Hugepages []pages            `json:"hugepages"`
	}{
		Header: stored.Header{Format: "vmtopo-host-settings", Version: 1},
		Domain: g.Name, Isolated: g.Isolated(),
		VFIO: g.Addresses(), ATS: []hostscan.Address{}, ACS: []acs{}, Hugepages: []pages{},
	}
	devices := g.HostDevices(h)
	if !g.Isolated() {
		file.ATS = topo.Addresses(topo.NICs(devices))
	}
	for _, port := range topo.Ports(h, devices, g.Isolated()) {
		control := fmt.Sprintf("%#02x", uint16(port.Wants()))
		if port.Direct {
			file.ACS = append(file.ACS, acs{port.Address, &port.Serves, control})
		} else {
			file.Isolation = append(file.Isolation, acs{port.Address, nil, control})
		}
	}
	for _, m := range g.Claims(h) {
		if m.PageSize > 0 {
			file.Hugepages = append(file.Hugepages, pages{m.Node, m.PageSize, m.Pages()})
		}
	}
	return stored.Encode(file)
}
