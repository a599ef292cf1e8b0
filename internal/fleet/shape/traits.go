package shape

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// value is a number to compare, or the reason why there is none.
type value int64

const (
	unknown    value = -1 // the source does not show it
	irrelevant value = -2 // the function has no such thing, or it varies on a healthy host
)

func bothKnown(a, b value) bool { return a >= 0 && b >= 0 }

// What sets the things that are not hardware.
const (
	byPrepare    = "prepare"
	byKernel     = "the kernel"
	byBootLoader = "the boot loader"
	byAdmin      = "the administrator"
)

// subject is a function with what its traits depend on.
type subject struct {
	*hostscan.Device
	*reader
	virtual int  // its enabled virtual functions
	idles   bool // it is a GPU or leads only to GPUs, so its link slows down when idle
}

// trait is one property of a function. Its text is "GPU3 <verb> <observed>, not <expected>".
type trait struct {
	aspect Aspect
	fact   hostscan.Fact // whose gap explains an unknown value
	setBy  string
	verb   string
	read   func(subject) value
	show   func(value) string
	same   func(a, b value) bool // for values that are not equal; may be nil
}

var traits = [...]trait{
	{aspect: Devices, verb: "is", read: readAnswers, show: either("answering", "unresponsive")},
	{aspect: IDs, fact: hostscan.FactIDs, verb: "is a", read: readID, show: showID},
	{aspect: Nodes, fact: hostscan.FactNodes, verb: "is on", read: readNode, show: printed("node %d")},
	{aspect: Links, fact: hostscan.FactLinks, verb: "runs at", read: readLink, show: showLink, same: sameRate},
	{aspect: Links, fact: hostscan.FactLinks, verb: "runs at", read: readIdleWidth, show: printed("x%d")},
	{aspect: Links, fact: hostscan.FactLinks, verb: "is capable of", read: readMaxLink, show: showLink},
	{aspect: BARs, fact: hostscan.FactBARs, verb: "has a largest BAR of", read: readBAR, show: showSize},
	{aspect: ACS, fact: hostscan.FactConfig, verb: "supports", read: inConfig(readACSSupport), show: showACS},
	{aspect: ACS, fact: hostscan.FactConfig, setBy: byPrepare, verb: "has enabled", read: inConfig(readACSControl), show: showACS},
	{aspect: ATS, fact: hostscan.FactConfig, verb: "has", read: inConfig(readATSSupport), show: either("no ATS support", "ATS support")},
	{aspect: ATS, fact: hostscan.FactConfig, setBy: byKernel, verb: "has ATS", read: inConfig(readATSControl), show: either("off", "on")},
	{aspect: SRIOV, fact: hostscan.FactSRIOV, setBy: byAdmin, verb: "has", read: readVirtual, show: showVirtual},
	{aspect: SMMUs, fact: hostscan.FactSMMUs, verb: "is behind", read: readSMMU, show: showSMMU},
	{aspect: MemoryNodes, fact: hostscan.FactMemoryNodes, verb: "has", read: readMemoryNodes, show: showMemoryNodes},
}

func flag(set bool) value {
	if set {
		return 1
	}
	return 0
}

func either(unset, set string) func(value) string {
	return func(v value) string { return [...]string{unset, set}[v] }
}

func printed(format string) func(value) string {
	return func(v value) string { return fmt.Sprintf(format, v) }
}

// matters holds for the functions that a guest's speed depends on.
func (s subject) matters() bool {
	kind := s.Kind()
	return kind == hostscan.KindGPU || kind == hostscan.KindNIC
}

func readAnswers(s subject) value {
	if s.Config == nil {
		return irrelevant // the gap is noted under ACS and ATS
	}
	return flag(s.Config.Unresponsive)
}

func readID(s subject) value {
	switch {
	case s.ID.Vendor != 0 && (s.ID.Device != 0 || !s.lacks(hostscan.FactIDs)):
		return value(s.ID.Vendor)<<16 | value(s.ID.Device)
	case s.Kind() == hostscan.KindBridge && !s.lacks(hostscan.FactIDs):
		return irrelevant
	}
	return unknown
}

func showID(v value) string { return hostscan.ID{Vendor: uint16(v >> 16), Device: uint16(v)}.String() }

func readNode(s subject) value {
	if kind := s.Kind(); kind == hostscan.KindBridge || kind == hostscan.KindOther {
		return irrelevant
	}
	id, known := s.host.NodeOf(s.Address)
	if !known || s.lacks(hostscan.FactNodes) {
		return unknown
	}
	return value(id)
}

// link packs l. A link has two ends and serves all of a card's functions, so only function 0 at its lower end speaks for it.
func (s subject) link(l hostscan.Link) value {
	switch {
	case s.Port == hostscan.RootPort || s.Port == hostscan.DownstreamPort || s.Address.Function != 0:
		return irrelevant
	case l.Speed > 0 && l.Width > 0:
		return value(math.Round(l.Speed*10))<<8 | value(uint8(l.Width))
	case s.matters():
		return unknown
	}
	return irrelevant
}

func unpackLink(v value) hostscan.Link {
	return hostscan.Link{Speed: float64(v>>8) / 10, Width: int(uint8(v))}
}

func showLink(v value) string { return unpackLink(v).String() }

// sameRate serves hwloc, which records only the product of speed and width.
func sameRate(a, b value) bool { return unpackLink(a).Bandwidth() == unpackLink(b).Bandwidth() }

func readLink(s subject) value {
	if s.idles {
		return irrelevant
	}
	return s.link(s.Link)
}

func readIdleWidth(s subject) value {
	if !s.idles {
		return irrelevant
	}
	// A source without the maximum has only a rate, in which a slow link and a narrow one look the same.
	if v := min(s.link(s.Link), s.link(s.MaxLink)); v < 0 {
		return v
	}
	return value(s.Link.Width)
}

func readMaxLink(s subject) value { return s.link(s.MaxLink) }

func readBAR(s subject) value {
	if s.Kind() != hostscan.KindGPU {
		return irrelevant
	}
	if s.BARs == nil {
		return unknown
	}
	var largest hostscan.Size
	for _, bar := range s.BARs {
		if !bar.Unassigned {
			largest = max(largest, bar.Size)
		}
	}
	return value(largest)
}

func showSize(v value) string { return hostscan.Size(v).String() }

func inConfig(read func(*hostscan.Config) value) func(subject) value {
	return func(s subject) value {
		if _, unread := topo.ConfigUnread(s.host, s.Device); unread {
			return unknown
		}
		return read(s.Config)
	}
}

func readACSSupport(c *hostscan.Config) value {
	if c.ACS == nil {
		return 0
	}
	return value(c.ACS.Supported)
}

func readACSControl(c *hostscan.Config) value {
	if c.ACS == nil {
		return irrelevant
	}
	return value(c.ACS.Enabled)
}

func showACS(v value) string {
	if v == 0 {
		return "no ACS control"
	}
	return "ACS " + hostscan.ACSFlags(v).String()
}

func readATSSupport(c *hostscan.Config) value { return flag(c.ATS != nil) }

func readATSControl(c *hostscan.Config) value {
	if c.ATS == nil {
		return irrelevant
	}
	return flag(c.ATS.Enabled)
}

func readVirtual(s subject) value {
	if s.lacks(hostscan.FactSRIOV) {
		return unknown
	}
	return value(s.virtual)
}

// readSMMU gives the address of the SMMU's registers, by which Linux names it, or 0 for none.
func readSMMU(s subject) value {
	_, digits, _ := strings.Cut(s.SMMU, ".0x")
	address, err := strconv.ParseUint(digits, 16, 63)
	switch {
	case !s.matters():
		return irrelevant
	case s.lacks(hostscan.FactSMMUs), s.SMMU != "" && err != nil:
		return unknown
	case s.SMMU == "" && s.lacks(hostscan.FactArch):
		return irrelevant
	}
	return value(address)
}

func showSMMU(v value) string {
	if v == 0 {
		return "no SMMU"
	}
	return fmt.Sprintf("the SMMU at %#x", int64(v))
}

// readMemoryNodes packs the first node and their count. Assumed nodes are not compared.
func readMemoryNodes(s subject) value {
	switch {
	case !topo.IsCoherentGPU(*s.Device):
		return irrelevant
	case s.lacks(hostscan.FactMemoryNodes):
		return unknown
	case len(s.MemoryNodes) == 0:
		return 0
	}
	return value(s.MemoryNodes[0])<<16 | value(len(s.MemoryNodes))
}

func showMemoryNodes(v value) string {
	if v == 0 {
		return "no memory node"
	}
	return fmt.Sprintf("%s from node %d", termtext.Count(int(uint16(v)), "memory node"), v>>16)
}

func showVirtual(v value) string { return termtext.Count(int(v), "virtual function") }
