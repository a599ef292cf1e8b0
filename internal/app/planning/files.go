package planning

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Files returns what --out-dir holds.
func (in *Inputs) Files(domain *libvirt.Domain) ([]atomicfile.File, error) {
	settings, err := hostSettings(in.Host, domain.Layout)
	return []atomicfile.File{
		{Name: "domain.xml", Data: domain.XML, Mode: in.DomainMode()},
		{Name: "nccl-topo.xml", Data: domain.NCCLFile, Mode: 0o644},
		{Name: "guest.env", Data: domain.EnvFile, Mode: 0o644},
		{Name: "host-settings.json", Data: settings, Mode: 0o644},
	}, err
}

// IsOutput reports whether dir holds what Files gives.
func IsOutput(dir string) bool {
	_, noDomain := os.Stat(filepath.Join(dir, "domain.xml"))
	_, noSettings := os.Stat(filepath.Join(dir, "host-settings.json"))
	return noDomain == nil && noSettings == nil
}

// Write puts the domain's files into --out-dir.
func (in *Inputs) Write(domain *libvirt.Domain) error {
	files, err := in.Files(domain)
	if err != nil {
		return err
	}
	return atomicfile.WriteAll(in.OutDir, files)
}

// DomainMode is the mode for a file that holds the domain. A base can hold a
// password anywhere, as in a QEMU argument or a credential, so every base counts.
func (in *Inputs) DomainMode() fs.FileMode {
	if in.Base != nil {
		return 0o600
	}
	return 0o644
}

// hostSettings returns host-settings.json: what the host must provide that a domain cannot say.
func hostSettings(h *hostscan.Host, g *guest.Layout) ([]byte, error) {
	type acs struct {
		Port    hostscan.Address `json:"port"`
		NIC     hostscan.Address `json:"nic"`
		Control string           `json:"control"`
	}
	type isolation struct {
		Port    hostscan.Address `json:"port"`
		Control string           `json:"control"`
	}
	type pages struct {
		Node     *hostscan.NodeID `json:"node,omitempty"`
		PageSize hostscan.Size    `json:"page_size"`
		Count    int              `json:"count"`
	}
	file := struct {
		Format    string             `json:"format"`
		Version   int                `json:"version"`
		Domain    string             `json:"domain"`
		VFIO      []hostscan.Address `json:"vfio"`
		ATS       []hostscan.Address `json:"ats"`
		ACS       []acs              `json:"acs"`
		Isolation []isolation        `json:"isolation,omitempty"`
		Isolated  bool               `json:"isolated,omitempty"`
		Hugepages []pages            `json:"hugepages"`
	}{
		Format: "vmtopo-host-settings", Version: 1, Domain: g.Name, Isolated: g.Isolated(),
		VFIO: g.Addresses(), ATS: []hostscan.Address{}, ACS: []acs{}, Hugepages: []pages{},
	}
	devices := g.HostDevices(h)
	if !g.Isolated() {
		file.ATS = topo.Addresses(topo.NICs(devices))
	}
	for _, port := range topo.Ports(h, devices, g.Isolated()) {
		control := fmt.Sprintf("%#02x", uint16(port.Wants()))
		if port.Direct {
			file.ACS = append(file.ACS, acs{port.Address, port.Serves, control})
		} else {
			file.Isolation = append(file.Isolation, isolation{port.Address, control})
		}
	}
	for _, m := range g.Claims(h) {
		if m.PageSize > 0 {
			file.Hugepages = append(file.Hugepages, pages{m.Node, m.PageSize, m.Pages()})
		}
	}
	text, err := json.MarshalIndent(file, "", "  ")
	return append(text, '\n'), err
}
