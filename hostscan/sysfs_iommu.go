package hostscan

import (
	"cmp"
	"path"
	"strconv"
)

// iommuWidth reads the maximum guest address width, MGAW, from the capability
// register of each of Intel's IOMMUs. Workstations have fewer bits there than in their CPUs.
func (r sysfsReader) iommuWidth() {
	const units = "sys/devices/virtual/iommu"
	for _, unit := range r.Names(units) {
		text, _ := r.Text(path.Join(units, unit, "intel-iommu/cap"))
		register, err := strconv.ParseUint(text, 16, 64)
		if err != nil || register == 0 {
			continue
		}
		width := int(register>>16&0x3f) + 1
		r.host.IOMMUAddressBits = min(width, cmp.Or(r.host.IOMMUAddressBits, width))
	}
}
