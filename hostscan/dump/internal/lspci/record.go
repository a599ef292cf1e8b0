package lspci

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// detail is how much lspci was asked to print.
type detail int

const (
	none  detail = iota
	brief        // -v names capabilities
	full         // -vv and -vvv decode them
)

// record is one function of a listing, as far as it has been read.
type record struct {
	hostscan.Device
	line   int
	detail detail
	closed bool // by an empty line, or by the lines that come last

	className         string // set if it is not known
	idKnown, sizeless bool
	nextBAR           int

	hasBuses               bool
	secondary, subordinate uint8

	hasStatus, announced bool   // the Status line, and its Cap+
	current              string // the title of the capability being read
	field                string // the register being read, such as "DevCtl"
	awaited              []string
	hidden               string // why configuration space is not known

	config            hostscan.Config
	linkUp, vpdUnread bool
	card              string // the V3 keyword of vital product data

	vfsEnabled                  bool
	vfCount, vfOffset, vfStride int
}

var (
	nodeField  = lazy.Regexp(`NUMA node:? (\d{1,4})\b`)
	groupField = lazy.Regexp(`IOMMU group:? (\d{1,9})\b`)
	busesLine  = lazy.Regexp(`secondary=([0-9a-f]{2}), subordinate=([0-9a-f]{2})`)
	regionLine = lazy.Regexp(`^(?:Region ([0-5]): )?(?:\[\w+\] )?(Memory|I/O ports) at (\S+)`)
	sizeField  = lazy.Regexp(`\[size=(\d+)([KMGT]?)\]`)
)

func newRecord(address hostscan.Address, line int, class, description string) *record {
	it := identify(description)
	r := &record{line: line, idKnown: it.numeric || it.id.Device != 0}
	r.Device = hostscan.Device{Address: address, ID: it.id, Name: it.name, BARs: []hostscan.BAR{}}
	if m := classNumber().FindStringSubmatch(class); m != nil {
		r.Class = hostscan.Class(hex(m[1]))
	} else if number, known := classes[strings.ToLower(class)]; known {
		r.Class = number
	} else {
		r.className = class
	}
	return r
}

// read takes one line, whose white space is single spaces.
func (r *record) read(line string) error {
	key, value, _ := strings.Cut(line, ": ")
	r.closed = line == "" || strings.HasPrefix(key, "Kernel ")
	switch {
	case line == "":
	case key == "Kernel driver in use":
		r.Driver = value
	case key == "Capabilities":
		r.beginCapability(value)
	case key == "Control" && strings.HasPrefix(value, "I/O"):
		if r.detail != none {
			return fmt.Errorf("a second record runs into that of %s, so a line is missing", r.Address)
		}
		r.detail = full
	case r.current != "":
		r.readCapability(key, line)
	default:
		return r.readHeader(key, value, line)
	}
	return nil
}

// readHeader takes the lines before the first capability.
func (r *record) readHeader(key, value, line string) error {
	switch key {
	case "Subsystem":
		r.setSubsystem(value)
	case "Status":
		r.announced = strings.HasPrefix(value, "Cap+")
		r.hasStatus = true
	case "Flags":
		r.detail = brief
	case "Bus":
		if m := busesLine().FindStringSubmatch(value); m != nil {
			r.hasBuses, r.secondary, r.subordinate = true, uint8(hex(m[1])), uint8(hex(m[2]))
		}
	}
	if strings.HasPrefix(line, "!!! Unknown header type") {
		r.config.Unresponsive, r.detail = true, full
	}
	if n, ok := number(nodeField, line); ok {
		r.Node = new(hostscan.NodeID(n))
	}
	if n, ok := number(groupField, line); ok {
		r.IOMMUGroup = &n
	}
	if m := regionLine().FindStringSubmatch(line); m != nil {
		return r.addBAR(m[1], m[2], m[3], line)
	}
	return nil
}

func number(pattern func() *regexp.Regexp, line string) (n int, ok bool) {
	m := pattern().FindStringSubmatch(line)
	if m == nil {
		return 0, false
	}
	n, err := strconv.Atoi(m[1])
	return n, err == nil
}

// setSubsystem takes only numbers: a subsystem without a name of its own is printed with the device's.
func (r *record) setSubsystem(description string) {
	if it := identify(description); it.numeric {
		r.Subsystem = it.id
	}
}

// addBAR counts the BARs itself for -v, which does not number them.
func (r *record) addBAR(index, space, start, line string) error {
	bar := hostscan.BAR{
		Index: r.nextBAR, Start: hex(start), IO: space != "Memory",
		Is64Bit: strings.Contains(line, "(64-bit"), Prefetchable: strings.Contains(line, ", prefetchable"),
	}
	bar.Unassigned = bar.Start == 0
	bar.Virtual = strings.Contains(line, "[virtual]")
	if index != "" {
		bar.Index = int(hex(index))
	}
	r.nextBAR = bar.Index + 1
	if bar.Is64Bit {
		r.nextBAR++
	}
	m := sizeField().FindStringSubmatch(line)
	if m == nil {
		r.sizeless = true
		return nil
	}
	bytes, err := strconv.ParseUint(m[1], 10, 32)
	bar.Size = hostscan.Size(bytes)
	if m[2] != "" {
		bar.Size, err = hostscan.ParseSize(m[1] + m[2])
	}
	r.BARs = append(r.BARs, bar)
	return err
}

// missing names a line that lspci prints for such a function, and that the record lacks.
func (r *record) missing() string {
	switch {
	case r.config.Unresponsive:
		return ""
	case r.detail == none:
		return "Flags or Control line"
	case r.Class == classPCIBridge && !r.hasBuses:
		return "Bus line"
	case r.detail == brief:
		return ""
	case !r.hasStatus:
		return "Status line"
	case r.announced && r.current == "":
		return "Capabilities line"
	case len(r.awaited) > 0:
		return r.awaited[0] + " line"
	}
	return ""
}

func (r *record) mayLackCapabilities() bool { return !r.closed && r.announced && r.hidden == "" }

// finish returns the function, and notes in h what its record did not tell.
func (r *record) finish(h *hostscan.Host) hostscan.Device {
	if r.className != "" {
		const reason = "%s has the class %.40q, whose number lspci gives only with -nn"
		h.AddGap(fmt.Sprintf(reason, r.Address, r.className), hostscan.FactClasses)
	}
	if !r.idKnown {
		h.AddGap("without -nn lspci names some devices and gives no number; "+
			"a half of an id that reads 0000 is unknown", hostscan.FactIDs)
	}
	if r.sizeless {
		r.BARs = nil
		h.AddGap(fmt.Sprintf("lspci gives no size for a BAR of %s", r.Address), hostscan.FactBARs)
	}
	if r.vpdUnread && r.ID.Vendor == hostscan.VendorMellanox {
		h.AddGap(fmt.Sprintf("lspci could not read that of %s", r.Address), hostscan.FactVPD)
	}
	if r.hidden == "" && r.detail == brief {
		r.hidden = "lspci -v does not decode capabilities, as -vv does"
	}
	if r.hidden == "" {
		r.Config = &r.config
	} else {
		h.AddGap(r.hidden, hostscan.FactConfig, hostscan.FactLinks, hostscan.FactVPD, hostscan.FactSRIOV)
	}
	return r.Device
}
