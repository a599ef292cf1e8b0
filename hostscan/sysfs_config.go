package hostscan

import (
	"errors"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
)

// Device/Port Type values of the PCI Express capability.
var portTypes = map[uint16]PortType{4: RootPort, 5: UpstreamPort, 6: DownstreamPort, 7: PCIBridge}

// These types are part of the root complex, and so have no link. Most of a server's functions are such.
const integratedEndpoint, eventCollector = 9, 10

// config reads configuration space, and reports whether the function is integrated in the root complex.
func (r sysfsReader) config(d *Device, file string) (integrated bool) {
	f, err := r.OpenAt(file)
	if err != nil {
		r.host.AddGap("cannot read "+file, FactConfig)
		return false
	}
	defer func() { _ = f.Close() }()
	space, err := pciconfig.Open(f)
	if errors.Is(err, pciconfig.ErrUnresponsive) {
		d.Config = &Config{Unresponsive: true}
		return false
	}
	config := &Config{}
	if at := space.Express; at != 0 {
		flags := space.Word(at + pciconfig.ExpressFlags)
		portType := flags >> 4 & 0xf
		integrated = portType == integratedEndpoint || portType == eventCollector
		if d.Kind() == KindBridge {
			d.Port = portTypes[portType]
		}
		control := space.Word(at + pciconfig.DeviceControl)
		config.Express = &Express{
			RelaxedOrdering: control&0x10 != 0,
			MaxPayload:      128 << (control >> 5 & 7),
			MaxReadRequest:  128 << (control >> 12 & 7),
		}
		if version := flags & 0xf; version >= 2 {
			const completes32And64 = 0x180
			config.Express.Atomics = space.Word(at+pciconfig.DeviceCaps2)&completes32And64 == completes32And64
		}
	}
	if at := space.ACS; at != 0 {
		const defined = 2*ACSDirectTranslated - 1
		config.ACS = &ACS{
			Supported: ACSFlags(space.Word(at+pciconfig.ACSCapability)) & defined,
			Enabled:   ACSFlags(space.Word(at+pciconfig.ACSControl)) & defined,
		}
	}
	if at := space.ATS; at != 0 {
		config.ATS = &ATS{Enabled: space.Word(at+pciconfig.ATSControl)&0x8000 != 0}
	}
	if space.Err() != nil {
		r.host.AddGap("configuration space is cut short, as it is for users other than root", FactConfig)
		return integrated
	}
	d.Config = config
	if d.keepsSerials() {
		d.SerialDigests.Express = space.SerialDigest()
	}
	return integrated
}

const maxVPD = 1024

// vpd looks for the mark of a fabric-managing ConnectX. Vital product data comes
// slowly from the card's firmware, so cards on a wide link, which carry data,
// are not asked.
func (r sysfsReader) vpd(d *Device, file string) {
	if d.ID.Vendor != VendorMellanox || d.Class != classInfiniBand || d.Link.Width > 4 {
		return
	}
	text, ok := r.Head(file, maxVPD)
	if !ok {
		r.host.AddGap("cannot read "+file+", which only root may", FactVPD)
	}
	d.ManagesFabric = strings.Contains(text, "SMDL=SW_MNG")
}
