package libvirt

import (
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// Domain is a guest with its XML.
type Domain struct {
	*guest.Layout
	XML   []byte
	Notes remark.Notes // the planner's
	doc   document
}

// Generate plans a guest on the ledger's host, and writes it into the spec's base or into the
// built-in domain. The error has every problem, but for those that are tolerated.
func Generate(ledger tenancy.Ledger, spec guest.Spec, opts plan.Options) (*Domain, error) {
	log := &remark.Log{Tolerates: opts.Tolerates}
	ledger.Host = withImpliedArch(ledger.Host, spec)
	h := ledger.Host
	hostPlatform, _ := platform.For(h.Arch) // CheckHost refuses a host that has none
	traits := hostPlatform.Traits()
	plan.CheckSpec(&spec, traits, log)
	if !plan.CheckHost(h, log) {
		return nil, log.Err()
	}
	d := openBase(&spec, traits, log)
	if !d.followMoves(h, spec, log) {
		return nil, log.Err()
	}
	if !traits.Covers(d.Find("os", "type").Attr("machine")) {
		d.convertToQ35(log)
	}
	if !spec.PCIOnly {
		d.spellOutMemory(h, log)
	}
	d.addExtras(spec, traits, log)
	before, _ := d.guest() // whatever is damaged in the old topology is about to be replaced
	changes := d.watch()

	d.makeFit(spec, traits)
	g := plan.New(ledger, spec, plan.Base{Layout: before, Bus0: d.stripControllers(log), QEMU: opts.QEMU}, log)
	if g == nil {
		return nil, log.Err()
	}
	if !spec.PCIOnly {
		d.writeCPUAndMemory(g)
	}
	d.write(g, log)
	if spec.Base != nil {
		for _, change := range slices.Concat(plan.Changes(h, before, g), changes()) {
			log.Notef("--base: %s", change)
		}
	}
	return &Domain{Layout: g, XML: []byte(d.String()), Notes: log.Notes, doc: d}, nil
}

func (d document) writeCPUAndMemory(g *guest.Layout) {
	d.writeCPU(g)
	d.writePins(g)
	d.writeCells(g)
	d.writeBacking(g)
	if plan.PlatformOf(g).NeedsIOMMU(g.Topology) {
		d.writeIOMMU(g)
	}
}

// write puts the rest of g into a document whose controllers have been stripped.
func (d document) write(g *guest.Layout, log *remark.Log) {
	ensure(d.node, "name").SetText(g.Name)
	d.Find("os", "type").SetAttr("machine", g.Machine)
	if g.Emulated {
		d.SetAttr("type", "qemu")
	}
	d.writeWindow(g)
	d.writePCI(g)
	d.writeSMMUs(g)
	d.writeInitiators(g, log)
	d.dropStaleOverrides(log)
	d.carry(nccl.DefaultTopologyPath, g.NCCLFile)
	d.carry(guestenv.Path, g.EnvFile)
	d.writeRecord(g)
}

// withImpliedArch gives a host whose source names no architecture that of the machine type or the base, if that is not the default.
func withImpliedArch(h *hostscan.Host, spec guest.Spec) *hostscan.Host {
	if h.Arch != "" {
		return h
	}
	arch := platform.ArchOf(spec.Machine)
	if base, _ := Read(spec.Base); arch == "" && base != nil { // openBase reports a bad one
		arch = base.Arch
	}
	byDefault, _ := platform.For("")
	if implied, supported := platform.For(arch); !supported || implied == byDefault {
		return h
	}
	assumed := *h
	assumed.Arch = arch
	return &assumed
}
