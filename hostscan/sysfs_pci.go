package hostscan

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const pciDevices = "sys/bus/pci/devices"

func (r sysfsReader) devices() error {
	if err := r.listedDevices(); err != nil {
		return err
	}
	// Bridges without links are a tree that was lost in copying. A copy that was
	// pruned to a few endpoints never had one.
	if reason, lost := r.host.Lacks(FactRootBuses); lost && len(r.host.OfKind(KindBridge)) > 0 {
		return fmt.Errorf("%s; copy sys/ again with its links, as 'cp -a' and 'tar' do", reason)
	}
	r.addPrunedBridges()
	r.noteUncopiedLinks()
	return nil
}

// listedDevices reads in parallel. The gaps of each device are collected separately
// and merged in order, so that the result does not depend on which finishes first.
func (r sysfsReader) listedDevices() error {
	links, leaveLinks, err := r.Enter(pciDevices)
	if err != nil {
		return err
	}
	defer leaveLinks()
	names := links.Names(pciDevices)
	if err := checkDeviceCount(len(names)); err != nil {
		return err
	}
	tree, leave, _ := r.Enter("sys/devices") // each device reports what is missing of it
	defer leave()
	gaps, errs := make([][]Gap, len(names)), make([]error, len(names))
	r.host.Devices = make([]Device, len(names))
	inParallel(len(names), func(i int) {
		var notes Host
		dir, _ := links.Link(pciDevices + "/" + names[i])
		r.host.Devices[i], errs[i] = sysfsReader{tree, &notes}.device(names[i], dir)
		gaps[i] = notes.Unknown
	})
	r.host.addGaps(slices.Concat(gaps...))
	return cmp.Or(errs...)
}

func (r sysfsReader) device(name, dir string) (Device, error) {
	address, err := ParseAddress(name)
	if err != nil {
		return Device{}, fmt.Errorf("%s: %w", pciDevices, err)
	}
	if !strings.HasPrefix(dir, "sys/") {
		dir = pciDevices + "/" + name
		r.host.AddGap(dir+" is not a symbolic link into sys/devices, so the device's place in the tree is lost",
			FactRootBuses)
	}
	d := Device{Address: address, Parent: addressIn(path.Dir(dir))}
	tree, leave, err := r.Enter(dir)
	if err != nil {
		return Device{}, fmt.Errorf("cannot read device %s: %w", name, err)
	}
	defer leave()
	sysfsReader{tree, r.host}.describe(&d, dir)
	return d, nil
}

func (r sysfsReader) describe(d *Device, dir string) {
	r.identity(d, dir)
	if group, err := strconv.Atoi(r.LinkName(dir + "/iommu_group")); err == nil {
		d.IOMMUGroup = &group
		if unit := r.LinkName(dir + "/iommu"); strings.HasPrefix(unit, "smmu") { // x86 has dmar0 or ivhd0 there
			d.SMMU = unit
		}
	}
	if id, ok := r.Int(dir + "/numa_node"); ok {
		d.Node = new(NodeID(id))
	}
	d.BARs = r.bars(dir + "/resource")
	if integrated := r.config(d, dir+"/config"); !integrated {
		d.MaxLink, d.Link = r.link(dir+"/max_link_"), r.link(dir+"/current_link_")
		d.RDMA = r.rdma(dir + "/infiniband")
	}
	r.vpd(d, dir+"/vpd")
	if d.Class == classVGA {
		boot, _ := r.Int(dir + "/boot_vga")
		d.BootDisplay = boot == 1
	}
	d.Driver = r.LinkName(dir + "/driver")
	d.PF = addressIn(r.LinkName(dir + "/physfn"))
	if methods, ok := r.Text(dir + "/reset_method"); ok {
		d.ResetMethods = append([]string{}, strings.Fields(methods)...)
	} else if r.Exists(dir+"/remove") && !r.Exists(dir+"/reset") {
		// Every device has "remove", so this copy was not pruned, and the device has no reset.
		d.ResetMethods = []string{}
	}
}

func addressIn(p string) *Address {
	address, err := ParseAddress(path.Base(p))
	if err != nil {
		return nil
	}
	return &address
}

func (r sysfsReader) identity(d *Device, dir string) {
	// modalias holds the class and all four ids, which otherwise take a file each.
	alias, _ := r.Text(dir + "/modalias")
	if len(alias) == len("pci:v000010DEd00002335sv000010DEsd000018BFbc03sc02i00") {
		field := func(digits string) uint16 {
			n, _ := parseHex(digits, 16)
			return uint16(n)
		}
		d.ID = ID{field(alias[5:13]), field(alias[14:22])}
		d.Subsystem = ID{field(alias[24:32]), field(alias[34:42])}
		d.Class = Class(field(alias[44:46] + alias[48:50]))
		return
	}
	field := func(file string, fact Fact) uint64 {
		text, _ := r.Text(dir + "/" + file)
		n, ok := parseHex(text, 24)
		if !ok {
			r.host.AddGap("cannot read "+dir+"/"+file, fact)
			return 0
		}
		return n
	}
	id := func(prefix string) ID {
		return ID{uint16(field(prefix+"vendor", FactIDs)), uint16(field(prefix+"device", FactIDs))}
	}
	d.Class, d.ID, d.Subsystem = Class(field("class", FactClasses)>>8), id(""), id("subsystem_")
	if d.Class == classVGA && d.ID.Vendor == 0 {
		r.host.AddGap(d.Address.String()+" is a display controller without a vendor, "+
			"so the copy cannot tell whether it is a compute GPU", FactClasses)
	}
}

func (r sysfsReader) link(prefix string) Link {
	speed, _ := r.Text(prefix + "speed")
	width, _ := r.Text(prefix + "width")
	return ParseLink(speed, width)
}

func (r sysfsReader) bars(file string) []BAR {
	const io, prefetch, is64Bit, unset = 0x100, 0x2000, 0x100000, 0x20000000 // the kernel's IORESOURCE flags
	text, _ := r.Text(file)
	lines := strings.SplitN(text, "\n", 7)
	bars := []BAR{}
	// The ROM, SR-IOV's regions and a bridge's windows follow the six BARs.
	for i, line := range lines[:min(len(lines), 6)] {
		start, end, flags, ok := parseResource(line)
		if !ok {
			r.host.AddGap("cannot read "+file, FactBARs)
			return nil
		}
		if end > start {
			bars = append(bars, BAR{
				Index: i, Size: Size(end - start + 1), Start: start,
				IO: flags&io != 0, Is64Bit: flags&is64Bit != 0, Prefetchable: flags&prefetch != 0,
				Unassigned: start == 0 || flags&unset != 0,
			})
		}
	}
	return bars
}

func parseResource(line string) (start, end, flags uint64, ok bool) {
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return 0, 0, 0, false
	}
	start, okStart := parseHex(fields[0], 64)
	end, okEnd := parseHex(fields[1], 64)
	flags, okFlags := parseHex(fields[2], 64)
	return start, end, flags, okStart && okEnd && okFlags
}

func (r sysfsReader) rdma(dir string) *RDMA {
	names := r.Names(dir)
	if len(names) == 0 {
		return nil
	}
	dir += "/" + names[0]
	rdma := &RDMA{Name: names[0]}
	rdma.GUID, _ = r.Text(dir + "/node_guid")
	numbers := r.numbered(dir+"/ports", "")
	slices.Sort(numbers)
	for _, n := range numbers {
		portDir := fmt.Sprintf("%s/ports/%d", dir, n)
		port := RDMAPort{Number: n}
		state, _ := r.Text(portDir + "/state") // "4: ACTIVE"
		_, port.State, _ = strings.Cut(state, ": ")
		port.LinkLayer, _ = r.Text(portDir + "/link_layer")
		rate, _ := r.Text(portDir + "/rate") // "400 Gb/sec (4X NDR)"
		number, _, _ := strings.Cut(rate, " ")
		if gbps, err := strconv.ParseFloat(number, 64); err == nil && gbps > 0 && gbps < 1e6 {
			port.Gbps = gbps
		}
		rdma.Ports = append(rdma.Ports, port)
	}
	return rdma
}

// addPrunedBridges restores bridges that a copy left out of sys/bus/pci/devices.
// The paths of the devices below them still name them.
func (r sysfsReader) addPrunedBridges() {
	listed := map[Address]bool{}
	for _, d := range r.host.Devices {
		listed[d.Address] = true
	}
	for i, d := range r.host.Devices {
		if d.PF != nil && !listed[*d.PF] {
			r.host.Devices[i].PF = nil
			r.host.AddGap("the physical function of "+d.Address.String()+" is missing", FactSRIOV)
		}
		if d.Parent == nil || listed[*d.Parent] {
			continue
		}
		dir, _ := r.Link(pciDevices + "/" + d.Address.String())
		dir = path.Dir(dir)
		for bridge := addressIn(dir); bridge != nil && !listed[*bridge]; bridge = addressIn(dir) {
			listed[*bridge] = true
			dir = path.Dir(dir)
			r.host.Devices = append(r.host.Devices,
				Device{Address: *bridge, Parent: addressIn(dir), Class: classPCIBridge})
		}
	}
}

// noteUncopiedLinks tells "no device has one" from "the copy left them out". A
// kernel with its IOMMU off still has the empty folder of groups.
func (r sysfsReader) noteUncopiedLinks() {
	if !r.host.has(func(d Device) bool { return d.IOMMUGroup != nil }) && !r.Exists(iommuGroupDir) {
		r.host.AddGap("there is no "+iommuGroupDir, FactIOMMUGroups)
	}
	if !r.host.has(func(d Device) bool { return d.Driver != "" }) && !r.Exists("sys/bus/pci/drivers") {
		r.host.AddGap("no device has a driver link", FactDrivers)
	}
	if !r.host.has(func(d Device) bool { return d.Link != Link{} || d.MaxLink != Link{} }) {
		r.host.AddGap("no device reports a link speed", FactLinks)
	}
}
