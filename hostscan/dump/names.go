package dump

import (
	"fmt"

	"github.com/jaypipes/pcidb"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// AddNames fills in the devices' product names from this machine's pci.ids, if
// it has one. Loading that takes longer than a scan, so the readers leave it
// to the caller.
func AddNames(h *hostscan.Host) {
	db, err := pcidb.New()
	if err != nil {
		return
	}
	for i := range h.Devices {
		d := &h.Devices[i]
		product := db.Products[fmt.Sprintf("%04x%04x", d.ID.Vendor, d.ID.Device)]
		if product != nil && d.ID.Device != 0 && d.Name == "" {
			d.Name = termtext.Line(product.Name)
		}
	}
}
