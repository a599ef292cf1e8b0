package plan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Base is the domain whose topology a plan replaces, and what will run it.
type Base struct {
	*guest.Layout
	Bus0 pcie.Bus0
	QEMU version.Number // zero if not known
}

// planner holds a plan in the making.
type planner struct {
	*remark.Log
	host     *hostscan.Host
	name     topo.Names
	spec     guest.Spec // with what the base adds to it
	intent   guest.Spec // to be recorded
	base     Base
	former   tenancy.Holding
	ledger   tenancy.Ledger
	platform platform.Platform

	guest   *guest.Layout
	devices []hostscan.Device
	forced  []hostscan.Address
	smmu    *guest.SMMU // what each expander gets, if any
}

// CheckHost reports whether guests can be planned for h, and logs why not.
func CheckHost(h *hostscan.Host, log *remark.Log) bool {
	_, supported := platform.For(h.Arch)
	if !supported {
		log.Problemf("the host is %s, and vmtopo plans guests for x86-64 and aarch64 hosts only; 'vmtopo scan' still shows it", h.Arch)
	} else if h.Arch == "" {
		log.Notef("the source does not name the host's architecture: assuming x86-64; for an Arm host, give --machine virt")
	}
	return supported
}

// Options are what a plan depends on beside the spec and the host.
type Options struct {
	QEMU version.Number // zero if not known
	// Tolerates, if set, picks the problems that do not fail the plan.
	Tolerates func(remark.Problem) bool
}

// New plans a guest on the ledger's host from a checked spec. It goes on after a problem, to find
// the others, and returns nil if log then has an error.
func New(ledger tenancy.Ledger, spec guest.Spec, base Base, log *remark.Log) *guest.Layout {
	h, g := ledger.Host, new(*base.Layout)
	g.Name, g.Machine = cmp.Or(spec.Name, base.Name), cmp.Or(spec.Machine, base.Machine)
	g.Emulated, g.Guessed, g.Strays = base.Emulated || spec.NoKVM, false, nil
	g.GIC = max(g.GIC, PlatformOf(g).Traits().GIC)
	p := &planner{Log: log, host: h, ledger: ledger, name: topo.NamesOf(h), spec: spec, intent: spec, base: base, platform: PlatformOf(g), guest: g}

	p.former = p.findFormer()
	p.inheritSettings()
	p.inheritDevices()
	p.chooseDevices()
	mode := p.chooseSwitches()
	if !spec.PCIOnly {
		p.inheritSizes()
		p.planCells()
	}
	if p.smmu = p.platform.SMMU(p.devices, g.Emulated); p.smmu != nil {
		g.IOMMU, g.NoDMATranslation = false, false // one for the whole machine cannot stay beside those of the expanders
	}
	initiators := p.planCoherence()
	p.checkIOMMU()
	addressBits := p.planWindow()
	if spec.PCIOnly && p.platform.Traits().DescribesCPU {
		p.checkKeptWidth(addressBits)
	}
	p.checkMachine()
	// Two bridges' worth of I/O space stays free for what is on bus 0 itself.
	hotplugPorts := p.platform.Limits().IOWindows - 2
	tree := pcie.Build(h, pcie.Request{
		Devices: p.devices, Mode: mode, Cells: p.cellsForDevices(), Bus0: base.Bus0, SMMU: p.smmu, MaxHotplugPorts: hotplugPorts,
	}, log)
	if log.Err() != nil {
		return nil
	}
	if !spec.PCIOnly {
		p.planCPU(addressBits)
		p.planBacking()
	}
	p.checkFirmware()
	p.plugDevices(tree, initiators)
	p.checkLibvirt()
	p.writeFiles(mode)
	if log.Err() != nil {
		return nil
	}
	g.Record.Intent = settings.Intent(p.intent)
	if g.Isolated() {
		p.Notef("%s", topo.IsolationCost)
	}
	return g
}

func (p *planner) checkMachine() {
	g := p.guest
	if limit := p.platform.MemoryLimit(p.host, g.Machine, p.base.QEMU); !limit.Allows(g.Memory()) {
		p.Problemf("%s of memory %s; %s, or give %s or less", g.Memory(), limit.Reason, limit.WayOut, limit.Flag())
	}
	p.platform.CheckMachine(p.host, g.Machine, g.Memory(), p.Log)
}

func (p *planner) checkFirmware() {
	switch {
	case p.guest.UEFI:
	case p.platform.Traits().MachineSizesWindow:
		p.Problemf("--base does not boot through UEFI, without which this machine type has no ACPI tables to describe its expanders; give its disks with --disk and no --base")
	default:
		p.Notef("--base boots through BIOS, and keeps that so that its disks still boot; the 64-bit window is a UEFI setting and has no effect")
	}
}

// checkLibvirt is for what a plan cannot do without. Other features are left out for an older libvirt.
func (p *planner) checkLibvirt() {
	needs := machineNeeds(p.guest)
	switch {
	case len(needs) == 0:
	case p.spec.LibvirtVersion == "":
		p.Notef("planned for libvirt %s, the oldest that will do: it is needed %s", needs[0].Release(), needs[0].Reason)
	case !needs[0].MetBy(libvirtOf(&p.spec)):
		p.Problemf("this guest needs libvirt %s or later, %s, and the plan is for %s; upgrade libvirt", needs[0].Release(), needs[0].Reason, p.spec.LibvirtVersion)
	}
}

func (p *planner) chooseDevices() {
	before := p.base.Addresses()
	// A virtual function would vanish with its parent, which the default choice takes for the nearest NIC.
	exclude := slices.Clip(p.spec.Exclude)
	for _, d := range p.base.HostDevices(p.host) {
		if d.PF != nil && TakesBaseDevices(p.spec) && p.spec.GPUs == 0 {
			exclude = append(exclude, d.PF.String())
		}
	}
	held := p.neighbours().Holders()
	if p.spec.GPUs > 0 {
		// What the guest already shares with an alternative to it stays its own.
		for _, a := range p.ledger.Tenant(p.guest.Name).Devices {
			delete(held, a)
		}
	}
	chosen := devices.Choose(p.host, devices.Request{
		Devices: p.spec.Devices, Exclude: exclude, Force: p.spec.ForceDevices, Base: before, Held: held,
		GPUs: p.spec.GPUs, Own: p.former.Devices, Partitions: p.spec.Partitions, Shortfall: p.shortfall(),
	}, p.Log)
	p.devices, p.forced = chosen.Devices, chosen.Forced
	if len(p.devices) == 0 {
		// That is a problem already. All GPUs are the likeliest intent, against which to judge --memory and --vcpus.
		p.devices = p.host.OfKind(hostscan.KindGPU)
	}
	if p.intent.GPUs != len(topo.GPUs(p.devices)) {
		p.intent.GPUs = 0 // the base's, which no longer holds
	}
	now := topo.Addresses(p.devices)
	if gone := without(before, now); len(gone) > 0 {
		p.Notef("--base: no longer passed through, being excluded, not chosen or not on this host: %s", p.name.List(gone))
	}
	if added := without(now, before); len(before) > 0 && len(added) > 0 {
		advice := "; --device base keeps to the old devices"
		if p.spec.GPUs > 0 {
			advice = ""
		} else if len(p.spec.Devices) > 0 {
			advice = ", being named, or on the card or in the IOMMU group of one that is, or the NVSwitches of all the GPUs"
		}
		p.Notef("--base: newly passed through: %s%s", p.name.List(added), advice)
	}
	if p.spec.GPUDirectClique && !slices.ContainsFunc(p.devices, takesClique) {
		p.Problemf("--gpudirect-clique is for NVIDIA GPUs, and none is chosen; leave it out")
	}
}

func without(all, some []hostscan.Address) []hostscan.Address {
	return slices.DeleteFunc(slices.Clone(all), func(a hostscan.Address) bool { return slices.Contains(some, a) })
}

// takesClique reports whether QEMU accepts the clique property on d.
func takesClique(d hostscan.Device) bool {
	const display = 0x03
	return d.ID.Vendor == hostscan.VendorNVIDIA && d.Class>>8 == display
}

// autoMode is what --switches auto comes to for a guest's devices.
func autoMode(passed []hostscan.Device) guest.SwitchMode {
	if topo.UsesROCm(passed) {
		return guest.SwitchesNone
	}
	return guest.SwitchesAuto
}

func (p *planner) chooseSwitches() guest.SwitchMode {
	mode := cmp.Or(p.spec.Switches, guest.SwitchesAuto)
	switch needsAtomics := autoMode(p.devices) == guest.SwitchesNone; {
	case needsAtomics && mode == guest.SwitchesAuto:
		mode = guest.SwitchesNone
		p.Notef("each card gets a root port and no switch: ROCm needs PCIe atomics, which QEMU 8.1 and later offer only there")
	case needsAtomics && mode == guest.SwitchesMirror:
		p.Notef("an AMD GPU below an emulated switch has no PCIe atomics, and ROCm may refuse it; --switches auto keeps them")
	}
	switch mode {
	case guest.SwitchesMirror:
		p.Notef("this layout relies on the NCCL file: without it NCCL rates each hop between emulated switches at 3 GB/s")
	case guest.SwitchesNone:
		p.Notef("without switches, the guest learns which NIC is beside which GPU from the NCCL file alone")
	}
	if gpus := CoherentGPUsBelowSwitches(p.host, p.devices); len(gpus) > 0 && mode != guest.SwitchesNone {
		p.Notef("each Grace GPU gets a root port and no switch, below which it would lack PASID: "+
			"the guest learns which NIC is beside %s from the NCCL file alone", p.name.ShortList(topo.Addresses(gpus)))
	}
	return mode
}

func (p *planner) plugDevices(tree pcie.Tree, initiators map[hostscan.Address][]guest.CellID) {
	g := p.guest
	g.Controllers, g.Devices = tree.Controllers, nil
	for _, d := range p.devices {
		// An option ROM can stall the firmware, and only a card that drives a display needs it.
		const vga hostscan.Class = 0x0300
		device := *cmp.Or(p.base.Device(d.Address), &guest.Device{Host: d.Address, Managed: true, NoROM: d.Class != vga})
		device.Plug = tree.Plugs[d.Address]
		if p.smmu != nil {
			device.IOMMUFD, device.Initiators = true, initiators[d.Address]
		}
		if device.PlainVFIO && len(initiators[d.Address]) > 0 {
			device.PlainVFIO = false
			p.Notef("--base: %s is no longer held to vfio-pci, under which the guest would not find its memory", p.name.Full(d.Address))
		}
		if p.spec.GPUDirectClique && takesClique(d) {
			device.Clique, g.Overrides = true, true
		}
		g.Devices = append(g.Devices, device)
	}
	Number(g)
}
