package explain

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// inventory is the devices that one output shows of one machine.
type inventory struct {
	name   string
	origin origin
	gpus   int      // 0 if unknown
	nics   []string // "" for one without a name
	// nicsKnown says that the output would show any NIC.
	nicsKnown bool
	// nearNICs counts the NICs that share a switch with a GPU. The others are often for storage, and stay with the host.
	nearNICs int
	dump     *hostscan.Host
}

func inventories(e evidence) []inventory {
	var all []inventory
	for _, l := range e.layouts {
		if l.origin == fromLog || l.place > 0 && l.origin == fromPeerAccess {
			continue
		}
		if l.dump != nil {
			if _, lacks := l.dump.Lacks(hostscan.FactClasses); lacks {
				continue
			}
		}
		all = append(all, inventory{l.name, l.origin, len(l.gpus), l.nics, l.origin.hasNICs(), len(l.nearNICs()), l.dump})
	}
	for _, m := range e.machines {
		nics := slices.SortedFunc(maps.Keys(m.nics), byName)
		inv := inventory{name: m.name, origin: fromLog, nics: nics, nicsKnown: len(nics) > 0}
		if m.started {
			inv.gpus = len(m.gpus())
		}
		if inv.gpus > 0 || inv.nicsKnown {
			all = append(all, inv)
		}
	}
	return append(all, rankInventories(e.ranks)...)
}

// devices looks for a machine with fewer GPUs or NICs than the baseline or, without one, than the other machines.
func devices(got, base evidence) finding.List {
	check := finding.Check{ID: finding.ExplainDevices, Noun: "machine", Expected: "as many GPUs and NICs as the baseline"}
	all, baseline := inventories(got), inventories(base)
	if len(baseline) == 0 {
		check.Expected = "as many GPUs and NICs as the other machines"
	}
	for _, inv := range all {
		references, others := inv.references(baseline), inv.ownKind(all)
		equal := slices.IndexFunc(references, func(r inventory) bool { return bySize(r, inv) == 0 })
		switch {
		case equal >= 0:
			inv.compare(&check, references[equal], finding.Fail)
		case len(references) > 0:
			inv.compare(&check, slices.MaxFunc(references, bySize), finding.Fail)
		case len(others) > 1:
			if largest := slices.MaxFunc(others, bySize); largest.name != inv.name {
				inv.compare(&check, largest, finding.Warn) // the machines may be of two models
			}
		}
	}
	return check.Findings()
}

// references returns the inventories of inv's own kind or, if there is none, those whose GPUs can be counted against it.
func (inv inventory) references(all []inventory) []inventory {
	same := inv.ownKind(all)
	if len(same) > 0 || inv.origin.showsJob() {
		return same
	}
	return slices.DeleteFunc(slices.Clone(all), func(other inventory) bool { return other.origin.showsJob() })
}

func (inv inventory) ownKind(all []inventory) []inventory {
	return slices.DeleteFunc(slices.Clone(all), func(other inventory) bool { return other.origin != inv.origin })
}

func bySize(a, b inventory) int { return cmp.Or(a.gpus-b.gpus, len(a.nics)-len(b.nics)) }

// shortage is a kind of device of which a machine has too few.
type shortage struct {
	kind     hostscan.Kind
	have, of int
	// mayBeMeant says that a guest or a job could have been given just so many.
	mayBeMeant bool
}

func (inv inventory) compare(check *finding.Check, reference inventory, worst finding.Status) {
	var compared []string
	var short []shortage
	wantNICs := cmp.Or(reference.nearNICs, len(reference.nics))
	if reference.gpus > 0 && (inv.gpus > 0 || inv.origin == fromDump) {
		compared = append(compared, termtext.Count(inv.gpus, "GPU"))
		if inv.gpus < reference.gpus {
			short = append(short, shortage{hostscan.KindGPU, inv.gpus, reference.gpus, isShare(inv.gpus, reference.gpus)})
			wantNICs = wantNICs * inv.gpus / reference.gpus
		}
	}
	// A matrix counts RDMA devices, a dump PCI functions, and a log what NCCL_IB_HCA lets through.
	if inv.nicsKnown && reference.nicsKnown && inv.origin == reference.origin {
		have := len(inv.nics)
		compared = append(compared, termtext.Count(have, "NIC"))
		tooFew := have < wantNICs || inv.nearNICs < min(reference.nearNICs, wantNICs) || inv.isSameMachine(reference)
		if have < len(reference.nics) && tooFew {
			short = append(short, shortage{hostscan.KindNIC, have, len(reference.nics), have == 0 || isShare(have, wantNICs)})
		}
	}
	for _, s := range short {
		inv.report(check, reference, s, worst)
	}
	if len(short) == 0 && len(compared) > 0 {
		rest := reference.name + " has no more"
		if inv.nicsKnown && inv.origin == reference.origin && len(inv.nics) < len(reference.nics) {
			rest = reference.name + " has more only of the NICs that are next to no GPU"
		}
		check.Pass(inv.name, fmt.Sprintf("the output shows %s, and %s", strings.Join(compared, " and "), rest))
	}
}

func (inv inventory) report(check *finding.Check, reference inventory, s shortage, worst finding.Status) {
	noun := strings.ToUpper(string(s.kind))
	counts := fmt.Sprintf("it has %s where %s has %d", termtext.Count(s.have, noun), reference.name, s.of)
	if s.mayBeMeant && !inv.isSameMachine(reference) {
		check.Warn(inv.name, "", counts+", which is right only for a guest or job that was given that share",
			whereToLook(inv.origin).When("if it was meant to have more"))
		return
	}
	missing := fmt.Sprintf("%d %ss are missing", s.of-s.have, noun)
	if s.of-s.have == 1 {
		missing = "a " + noun + " is missing"
	}
	if gone := inv.gone(reference, s.kind); len(gone) == s.of-s.have {
		missing += " (" + some(gone) + ")"
	}
	check.Add(worst, inv.name, "", missing+": "+counts, whereToLook(inv.origin))
}

// isShare holds for the counts in which devices are handed out: an even part of all, or a power of two.
func isShare(count, of int) bool {
	return count > 0 && (of%count == 0 || bits.OnesCount(uint(count)) == 1)
}

// isSameMachine holds for two scans with the same cores, in which the devices that remain have kept their addresses.
func (inv inventory) isSameMachine(reference inventory) bool {
	if inv.dump == nil || reference.dump == nil {
		return false
	}
	sameCores := slices.EqualFunc(inv.dump.Nodes, reference.dump.Nodes, func(a, b hostscan.Node) bool {
		return len(a.Cores) > 0 && len(a.Cores) == len(b.Cores)
	})
	moved := slices.ContainsFunc(inv.dump.Devices, func(d hostscan.Device) bool { return reference.dump.Device(d.Address) == nil })
	return len(inv.dump.Nodes) > 0 && sameCores && !moved
}

// gone names the reference's devices that inv lacks, where addresses or NICs' names can tell.
func (inv inventory) gone(reference inventory, kind hostscan.Kind) []string {
	var gone []string
	switch {
	case inv.dump != nil && reference.dump != nil:
		names := topo.NamesOf(reference.dump)
		for _, d := range reference.dump.OfKind(kind) {
			if inv.dump.Device(d.Address) == nil {
				gone = append(gone, names.Short(d.Address)+" at "+d.Address.String())
			}
		}
	case kind == hostscan.KindNIC && inv.origin == fromLog:
		// NCCL leaves out a NIC whose port is down, and the rest keep their names. In a matrix they may have moved up.
		gone = slices.DeleteFunc(slices.Clone(reference.nics), func(nic string) bool { return slices.Contains(inv.nics, nic) })
	}
	return gone
}

func whereToLook(o origin) finding.Remedy {
	if o == fromRanks {
		return finding.Run("the host has lost a GPU, or the launcher or CUDA_VISIBLE_DEVICES gave it fewer ranks; see what it has",
			"nvidia-smi -L")
	}
	if o == fromLog {
		return finding.Run("NCCL leaves out a NIC whose port is down, and what NCCL_IB_HCA or CUDA_VISIBLE_DEVICES hides; "+
			"see what the machine has",
			"nvidia-smi -L; ibv_devinfo")
	}
	return finding.Run("a device may have fallen off the bus, failed in its driver, or been left out of the domain; "+
		"see what the kernel says",
		"sudo dmesg --level=err,warn")
}
