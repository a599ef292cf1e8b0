package lspci

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

var (
	busToken      = lazy.Regexp(`^\[(?:([0-9a-f]{4,8}):)?([0-9a-f]{2})(?:-[0-9a-f]{2})?\]`)
	functionToken = lazy.Regexp(`^([01][0-9a-f])\.([0-7])`)
)

// place is where the next function of a tree hangs.
type place struct {
	bus    *hostscan.Bus
	parent *hostscan.Address
}

// treeReader follows the branches by their marks and not by their columns:
// "-+-" opens a list, "+-" at a line's start goes on with the innermost one and
// "\-" ends it.
type treeReader struct {
	host *hostscan.Host
	open []place
}

func readTree(h *hostscan.Host, text string) error {
	t := treeReader{host: h}
	number, rootsListed := 0, false
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		drawn := anyBranch().MatchString(line) || len(t.open) > 0 && strings.Trim(line, "| \t") != ""
		if !drawn {
			continue
		}
		rootsListed = rootsListed || strings.HasPrefix(line, "-+-")
		if err := t.line(line); err != nil {
			return fmt.Errorf("line %d: %w; %s", number, err, rerun)
		}
	}
	if len(t.open) > 0 || len(h.Devices) == 0 {
		return fmt.Errorf("lspci's tree is cut off: a branch is still open at its end; %s", rerun)
	}
	if !rootsListed {
		h.AddGap("this tree does not list its root buses in one branch, so check that none is cut off its end",
			hostscan.FactDevices)
	}
	h.AddGap("lspci's tree has no classes, so kinds are told from vendors and names", hostscan.FactClasses)
	h.AddGap("lspci's tree gives bridges none, and other devices theirs only with -nn; "+
		"a half that reads 0000 is unknown", hostscan.FactIDs)
	h.AddGap("lspci's tree does not show it, as -vvv does", hostscan.FactNodes, hostscan.FactBARs, hostscan.FactLinks,
		hostscan.FactConfig, hostscan.FactVPD, hostscan.FactDrivers, hostscan.FactIOMMUGroups, hostscan.FactSRIOV)
	return nil
}

func (t *treeReader) line(line string) error {
	rest := strings.TrimLeft(line, "| \t")
	outer := strings.Count(line[:len(line)-len(rest)], "|")
	if strings.HasPrefix(rest, "-") && len(t.open) == 0 {
		return t.branch(place{}, rest)
	}
	if !strings.HasPrefix(rest, "+-") && !strings.HasPrefix(rest, `\-`) {
		return fmt.Errorf("%.40q is no branch of lspci's tree, which is cut off or wrapped here", rest)
	}
	if outer != len(t.open)-1 {
		return errors.New("this branch of lspci's tree does not join those above it, so lines are cut out")
	}
	at := t.open[outer]
	if rest[0] == '\\' {
		t.open = t.open[:outer]
	}
	return t.branch(at, rest[1:])
}

// branch reads the chain of buses and bridges on one line, up to an endpoint or an empty bus.
func (t *treeReader) branch(at place, rest string) error {
	// A bridge with nothing below ends in "--". Old versions draw bus 0000:00 even if it is empty.
	mayEnd := strings.HasSuffix(rest, "--") || strings.HasSuffix(rest, "[0000:00]-")
	for {
		rest = strings.TrimLeft(rest, "-")
		switch {
		case rest == "" && mayEnd:
			return nil
		case rest == "":
			return errors.New("lspci's tree is cut off within this branch")
		}
		if rest[0] == '+' {
			t.open, rest = append(t.open, at), rest[1:]
		} else if m := busToken().FindStringSubmatch(rest); m != nil && (m[1] != "" || at.bus != nil) {
			at, rest = at.onBus(m[1], m[2]), rest[len(m[0]):]
		} else if m := functionToken().FindStringSubmatch(rest); m != nil && at.bus != nil {
			address := hostscan.Address{Domain: at.bus.Domain, Bus: at.bus.Number}
			address.Slot, address.Function = uint8(hex(m[1])), uint8(hex(m[2]))
			d := hostscan.Device{Address: address, Parent: at.parent, Class: classPCIBridge}
			rest = rest[len(m[0]):]
			if !strings.HasPrefix(rest, "-") {
				t.host.Devices = append(t.host.Devices, endpoint(d, rest))
				return nil
			}
			t.host.Devices, at.parent = append(t.host.Devices, d), &address
		} else {
			return fmt.Errorf("%.40q is neither a bus nor a function, so lspci's tree is cut off or damaged", rest)
		}
	}
}

func (p place) onBus(domain, number string) place {
	bus := hostscan.Bus{Domain: uint32(hex(domain)), Number: uint8(hex(number))}
	if domain == "" {
		bus.Domain = p.bus.Domain
	}
	return place{&bus, p.parent}
}

func endpoint(d hostscan.Device, description string) hostscan.Device {
	it := identify(strings.Join(strings.Fields(description), " "))
	d.ID, d.Name = it.id, it.name
	d.Class = guessClass(d)
	return d
}

// classWords holds the parts of product names that give a class away. The first match counts.
var classWords = []struct {
	pattern func() *regexp.Regexp
	class   hostscan.Class
}{
	{lazy.Regexp(`Audio`), 0x0403},
	{lazy.Regexp(`USB`), 0x0c03},
	{lazy.Regexp(`NVSwitch`), 0x0680},
	{lazy.Regexp(`RAID`), 0x0104},
	{lazy.Regexp(`NVMe|NVM Express`), 0x0108},
	{lazy.Regexp(`Management (Interface|Controller)`), 0x0801},
	{lazy.Regexp(`Ethernet|Network Connection|NetXtreme|Elastic (Fabric|Network) Adapter`), 0x0200},
}

func guessClass(d hostscan.Device) hostscan.Class {
	for _, word := range classWords {
		if word.pattern().MatchString(d.Name) {
			return word.class
		}
	}
	nvSwitches := []uint16{0x1ac2, 0x1af1, 0x22a3}
	switch vendor := d.ID.Vendor; {
	case vendor == hostscan.VendorNVIDIA && slices.Contains(nvSwitches, d.ID.Device):
		return 0x0680
	case (vendor == hostscan.VendorNVIDIA || vendor == hostscan.VendorAMD) && d.Address.Function == 0:
		return 0x0300
	case (hostscan.Device{Class: 0x0200, ID: d.ID}).Kind() == hostscan.KindNIC: // its id is an RDMA card's
		return 0x0200
	}
	return 0
}
