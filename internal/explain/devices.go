package explain

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// inventory is the devices that one output shows of one machine.
type inventory struct {
	name string
	kind kind
	gpus int      // 0 if unknown
	nics []string // "" for one without a name
	// nearNICs counts the NICs that share a switch with a GPU. The others, often for storage, stay with the host.
	nearNICs int
	host     *hostscan.Host // of a dump
}

func (e evidence) inventories() (all []inventory) {
	for _, l := range e.layouts {
		if l.kind == ncclLog || l.kind == peerMatrix && l.place > 0 {
			continue
		}
		if l.host != nil {
			if _, lacks := l.host.Lacks(hostscan.FactClasses); lacks {
				continue
			}
		}
		all = append(all, inventory{l.name, l.kind, len(l.gpus), l.nics, len(l.nearNICs()), l.host})
	}
	for _, m := range e.machines {
		if m.gpus > 0 || len(m.nics) > 0 {
			all = append(all, inventory{name: m.name, kind: ncclLog, gpus: m.gpus, nics: m.nics})
		}
	}
	most := map[string]int{}
	for _, r := range e.ranks {
		most[r.host] = max(most[r.host], r.count)
	}
	for _, r := range e.ranks {
		// A run on a share of the GPUs that the same host has in another file is left out.
		if r.count == most[r.host] || !isShare(r.count, most[r.host]) {
			all = append(all, inventory{name: r.name, kind: testResults, gpus: r.count})
		}
	}
	return all
}

// checkDevices looks for a machine with fewer GPUs or NICs than the baseline or, without one, than the other machines.
func checkDevices(all, baseline []inventory) finding.List {
	check := finding.Check{ID: finding.ExplainDevices, Noun: "machine"}
	check.Expected = "as many GPUs and NICs as the baseline"
	if len(baseline) == 0 {
		check.Expected = "as many GPUs and NICs as the other machines"
	}
	for _, inv := range all {
		sameKind := func(other inventory) bool { return other.kind == inv.kind }
		references := list.Filter(baseline, sameKind)
		if len(references) == 0 && inv.isOfWholeMachine() {
			references = list.Filter(baseline, inventory.isOfWholeMachine)
		}
		equal, hasEqual := list.Find(references, func(r inventory) bool { return bySize(r, inv) == 0 })
		switch {
		case hasEqual:
			inv.compare(&check, equal, finding.Fail)
		case len(references) > 0:
			inv.compare(&check, slices.MaxFunc(references, bySize), finding.Fail)
		default:
			largest := slices.MaxFunc(list.Filter(all, sameKind), bySize)
			if largest.name != inv.name {
				inv.compare(&check, largest, finding.Warn) // the machines may be of two models
			}
		}
	}
	return check.Findings()
}

// isOfWholeMachine is false for output that has only the devices which a job used.
func (inv inventory) isOfWholeMachine() bool { return inv.kind != ncclLog && inv.kind != testResults }

func bySize(a, b inventory) int { return cmp.Or(a.gpus-b.gpus, len(a.nics)-len(b.nics)) }

type shortage struct {
	kind     hostscan.Kind
	have, of int
	// mayBeMeant says that a guest or a job could have been given just so many.
	mayBeMeant bool
}

func (inv inventory) compare(check *finding.Check, reference inventory, worst finding.Status) {
	var compared []string
	var short []shortage
	rest := " has no more"
	wantNICs := cmp.Or(reference.nearNICs, len(reference.nics))
	if reference.gpus > 0 && (inv.gpus > 0 || inv.kind == topologyDump) {
		compared = append(compared, termtext.Count(inv.gpus, "GPU"))
		have, of := inv.gpus, reference.gpus
		if have < of {
			short = append(short, shortage{hostscan.KindGPU, have, of, isShare(have, of)})
			wantNICs = wantNICs * have / of
		}
	}
	// A matrix counts RDMA devices, a dump PCI functions, and a log what NCCL_IB_HCA lets through.
	have, of := len(inv.nics), len(reference.nics)
	if inv.kind == reference.kind && (inv.kind == pathMatrix || inv.kind == topologyDump || have > 0 && of > 0) {
		compared = append(compared, count(inv.nics, "NIC"))
		switch {
		case have >= of:
		case have < wantNICs, inv.nearNICs < min(reference.nearNICs, wantNICs), inv.isSameMachine(reference):
			short = append(short, shortage{hostscan.KindNIC, have, of, have == 0 || isShare(have, wantNICs)})
		default:
			rest = " has more only of the NICs that are next to no GPU"
		}
	}
	for _, s := range short {
		inv.report(check, reference, s, worst)
	}
	if len(short) == 0 && len(compared) > 0 {
		check.Pass(inv.name, "the output shows "+strings.Join(compared, " and ")+", and "+reference.name+rest)
	}
}

func (inv inventory) report(check *finding.Check, reference inventory, s shortage, worst finding.Status) {
	noun := strings.ToUpper(string(s.kind))
	counts := fmt.Sprintf("it has %s where %s has %d", termtext.Count(s.have, noun), reference.name, s.of)
	if s.mayBeMeant && !inv.isSameMachine(reference) {
		check.Warn(inv.name, "", counts+", which is right only for a guest or job that was given that share",
			inv.whereToLook().When("if it was meant to have more"))
		return
	}
	missing := fmt.Sprintf("%d %ss are missing", s.of-s.have, noun)
	if s.of-s.have == 1 {
		missing = "a " + noun + " is missing"
	}
	if gone := inv.gone(reference, s.kind); len(gone) == s.of-s.have {
		missing += " (" + some(gone) + ")"
	}
	check.Add(worst, inv.name, "", missing+": "+counts, inv.whereToLook())
}

// isShare holds for the counts in which devices are handed out: an even part of all, or a power of two.
func isShare(count, of int) bool {
	return count > 0 && (of%count == 0 || bits.OnesCount(uint(count)) == 1)
}

// isSameMachine holds for two scans with the same cores, in which the remaining devices have kept their addresses.
func (inv inventory) isSameMachine(reference inventory) bool {
	if inv.host == nil || reference.host == nil {
		return false
	}
	sameCores := slices.EqualFunc(inv.host.Nodes, reference.host.Nodes, func(a, b hostscan.Node) bool {
		return len(a.Cores) > 0 && len(a.Cores) == len(b.Cores)
	})
	stayed := func(d hostscan.Device) bool { return reference.host.Device(d.Address) != nil }
	return len(inv.host.Nodes) > 0 && sameCores && list.All(inv.host.Devices, stayed)
}

// gone names the reference's devices that inv lacks, where addresses or NICs' names can tell.
func (inv inventory) gone(reference inventory, kind hostscan.Kind) (gone []string) {
	switch {
	case inv.host != nil && reference.host != nil:
		names := topo.NamesOf(reference.host)
		for _, d := range reference.host.OfKind(kind) {
			if inv.host.Device(d.Address) == nil {
				gone = append(gone, names.Short(d.Address)+" at "+d.Address.String())
			}
		}
	case kind == hostscan.KindNIC && inv.kind == ncclLog:
		// NCCL leaves out a NIC whose port is down, and the rest keep their names.
		// In a matrix they may have moved up.
		gone = list.Without(reference.nics, inv.nics)
	}
	return gone
}

func (inv inventory) whereToLook() finding.Remedy {
	switch inv.kind {
	case testResults:
		return finding.Run("the host has lost a GPU, or the launcher or CUDA_VISIBLE_DEVICES gave it fewer ranks; "+
			"see what it has", "nvidia-smi -L")
	case ncclLog:
		return finding.Run("NCCL leaves out a NIC whose port is down, "+
			"and what NCCL_IB_HCA or CUDA_VISIBLE_DEVICES hides; see what the machine has",
			"nvidia-smi -L; ibv_devinfo")
	}
	return finding.Run("a device may have fallen off the bus, failed in its driver, or been left out of the domain; "+
		"see what the kernel says", "sudo dmesg --level=err,warn")
}
