package hostscan

import (
	"cmp"
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

const (
	intelIOMMUs   = "sys/devices/virtual/iommu" // has a folder for each, such as dmar0
	iommuGroupDir = "sys/kernel/iommu_groups"
)

// intelRegister reads one of an IOMMU's capability registers, neither of which is ever 0.
func (r sysfsReader) intelRegister(unit, name string) (register uint64, ok bool) {
	text, _ := r.Text(path.Join(intelIOMMUs, unit, "intel-iommu", name))
	register, err := strconv.ParseUint(text, 16, 64)
	return register, err == nil && register != 0
}

// iommuWidth reads the maximum guest address width, MGAW, from the capability
// register of each of Intel's IOMMUs. Workstations have fewer bits there than in their CPUs.
func (r sysfsReader) iommuWidth() {
	for _, unit := range r.Names(intelIOMMUs) {
		if register, ok := r.intelRegister(unit, "cap"); ok {
			width := int(register>>16&0x3f) + 1
			r.host.IOMMUAddressBits = min(width, cmp.Or(r.host.IOMMUAddressBits, width))
		}
	}
}

func (r sysfsReader) iommuGroups() {
	members := list.Filter(r.host.all(), func(d *Device) bool { return d.IOMMUGroup != nil && d.Kind() != KindBridge })
	groups := list.GroupBy(members, func(d *Device) int { return *d.IOMMUGroup })
	tree, leave, _ := r.Enter(iommuGroupDir) // without it, the regions stay unknown
	defer leave()
	regions := make([][]Region, len(groups))
	inParallel(len(groups), func(i int) { regions[i] = directRegions(tree, *groups[i][0].IOMMUGroup) })

	deviceIOTLBs := r.deviceIOTLBs()
	known := map[int]IOMMUGroup{}
	for i, functions := range groups {
		first := functions[0]
		group := IOMMUGroup{DirectRegions: regions[i], DeviceIOTLB: deviceIOTLBs[first.Address.String()]}
		if group.DirectRegions != nil || group.DeviceIOTLB != nil {
			known[*first.IOMMUGroup] = group
		}
	}
	if len(known) > 0 {
		r.host.IOMMUGroups = known
	}
}

// deviceIOTLBs says, by a function's address, whether its Intel IOMMU has the bit without which Linux enables no ATS.
func (r sysfsReader) deviceIOTLBs() map[string]*bool {
	const deviceIOTLB = 1 << 2
	supported := map[string]*bool{}
	for _, unit := range r.Names(intelIOMMUs) {
		register, ok := r.intelRegister(unit, "ecap")
		if !ok {
			continue
		}
		for _, address := range r.Names(path.Join(intelIOMMUs, unit, "devices")) {
			supported[address] = new(register&deviceIOTLB != 0)
		}
	}
	return supported
}

// directRegions leaves out the type "direct-relaxable", which Linux gives up for VFIO.
func directRegions(tree kernelfs.FS, group int) []Region {
	text, ok := tree.Text(fmt.Sprintf("%s/%d/reserved_regions", iommuGroupDir, group))
	if !ok {
		return nil
	}
	direct := []Region{}
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < 3 {
			return nil
		}
		start, okStart := parseHex(fields[0], 64)
		end, okEnd := parseHex(fields[1], 64)
		if !okStart || !okEnd {
			return nil
		}
		if fields[2] == "direct" {
			direct = append(direct, Region{Start: start, End: end})
		}
	}
	return direct
}
