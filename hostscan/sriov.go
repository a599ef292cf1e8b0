package hostscan

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// virtualIDs are the device ids of RDMA NICs' virtual functions, which may share their parent's slot.
var virtualIDs = map[uint16][]uint16{
	VendorMellanox: {0x1002, 0x1004, 0x1012, 0x1014, 0x1016, 0x1018, 0x101a, 0x101c, 0x101e},
	vendorBroadcom: {0x1806, 0x1807, 0x1819},
	vendorPensando: {0x1003},
}

var virtualName = lazy.Regexp(`Virtual Function|\bVF\b|MxGPU`)

// inferVirtualFunctions sets [Device.PF]. A PCIe link leads to one card, whose physical functions
// come first, so a parent is looked for only there. Of a card's several ports it takes the first.
// A virtual function whose parent is not listed, as in a guest, stays a device of its own.
func (h *Host) inferVirtualFunctions() {
	if !h.mayLackSRIOVLinks() {
		return
	}
	cards := map[Address][]*Device{} // the physical functions, by the port above
	parents := map[Address]bool{}
	for _, d := range h.all() {
		port := h.parent(d)
		if port == nil || d.PF != nil || d.Kind() == KindBridge {
			continue
		}
		card := cards[port.Address]
		first := slices.IndexFunc(card, d.isLike)
		if first >= 0 && d.seemsVirtualFunctionOf(card[first], parents[card[first].Address]) {
			d.PF, d.Class = new(card[first].Address), cmp.Or(d.Class, card[first].Class)
			parents[*d.PF] = true
			h.AddGap("the source does not link virtual functions to their parents", FactSRIOV)
		} else if port.Port != PCIBridge && d.mayBeParent() {
			cards[port.Address] = append(card, d)
		}
	}
}

// mayLackSRIOVLinks also holds for a copy of sysfs that left out the physfn links
// along with the IOMMU groups, as ghw's snapshots do. Such a copy cannot say so itself.
func (h *Host) mayLackSRIOVLinks() bool {
	isLinked := func(d Device) bool { return d.PF != nil }
	return h.lacks(FactSRIOV) || h.lacks(FactIOMMUGroups) && !h.has(isLinked)
}

func (d *Device) mayBeParent() bool {
	kinds := []Kind{KindGPU, KindNIC, KindEthernet, KindNVMe}
	return slices.Contains(kinds, d.Kind()) && d.Address.Slot == 0 && !d.isCalledVirtual()
}

// isLike compares only base classes, since a VGA controller's virtual functions are 3D controllers.
func (d *Device) isLike(other *Device) bool {
	return d.ID.Vendor == other.ID.Vendor && (d.Class == 0 || d.Class>>8 == other.Class>>8)
}

func (d *Device) isCalledVirtual() bool {
	return slices.Contains(virtualIDs[d.ID.Vendor], d.ID.Device) || virtualName().MatchString(d.Name)
}

// seemsVirtualFunctionOf judges d beside the first like function of its card.
// hasOthers says that this one is already taken for a parent.
func (d *Device) seemsVirtualFunctionOf(first *Device, hasOthers bool) bool {
	sameSlot := d.Address.SameSlot(first.Address)
	sameModel := d.ID == first.ID && d.Name == first.Name
	switch {
	case d.isCalledVirtual():
		return true
	case d.hasVirtualBARs() && !first.hasVirtualBARs(): // a reset clears the BARs of a whole card
		return true
	case d.Config == nil && first.Config == nil && d.Link == Link{} && first.Link != Link{}:
		return true // only physical functions report the link's status
	case !sameSlot && d.ID != first.ID: // a card's further physical functions have the id of the first
		return true
	case !sameSlot && first.Kind() == KindGPU && d.ID == ID{Vendor: VendorAMD}:
		return true // some of AMD's have their parent's name, and the source has no ids
	case !sameModel || !sameSlot && !hasOthers:
		return false
	case first.Kind() == KindGPU:
		// RCCL lists a GPU's compute partitions as its functions, and NVIDIA keeps function 1 for audio.
		return d.ID.Vendor == vendorIntel || d.ID.Vendor == VendorNVIDIA && (hasOthers || d.Address.Function > 1)
	default:
		// Few drives have several physical functions, and the source shows nothing else of this one.
		return first.Kind() == KindNVMe && d.BARs == nil && d.Link == Link{}
	}
}

func (d *Device) hasVirtualBARs() bool {
	return len(d.BARs) > 0 && !slices.ContainsFunc(d.BARs, func(bar BAR) bool { return !bar.Virtual })
}
