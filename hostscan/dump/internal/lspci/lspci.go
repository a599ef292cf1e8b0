// Package lspci reads what lspci prints: the listing of -v, -vv or -vvv, and the
// tree of -tv. Neither reader relies on indentation, which pasting changes, or
// on this machine's pci.ids.
package lspci

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

const rerun = "save all of 'sudo lspci -Dnnvvv', or run 'vmtopo scan --format json' on the host"

var (
	anyHeader = lazy.Regexp(`(?m)^[ \t]*([0-9a-f]{4,8}:)?[0-9a-f]{2}:[01][0-9a-f]\.[0-7] +[^:\n]+: `)
	anyBranch = lazy.Regexp(`(?m)^[ \t|]*(-(\+-)?\[[0-9a-f]{4,8}:[0-9a-f]{2}\]-|[+\\]-[01][0-9a-f]\.[0-7][ -])`)
)

// Is reports whether text looks like lspci's output, whole or not.
func Is(text []byte) bool { return anyHeader().Match(text) || anyBranch().Match(text) }

// Parse reads a listing or a tree. Of a file with both, it reads the listing,
// if that is verbose and so tells more.
func Parse(text []byte) (*hostscan.Host, error) {
	read := readListing
	if anyBranch().Match(text) && !anyDetail().Match(text) {
		read = readTree
	}
	h := &hostscan.Host{}
	if err := read(h, string(text)); err != nil {
		return nil, err
	}
	h.AddGap("lspci does not print it", hostscan.FactArch, hostscan.FactCores, hostscan.FactMemory,
		hostscan.FactHugepages, hostscan.FactDistances, hostscan.FactUses, hostscan.FactKernel)
	if err := h.Normalize(); err != nil {
		return nil, err
	}
	return h, nil
}

var (
	header    = lazy.Regexp(`^((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[01][0-9a-f]\.[0-7]) ([^:]+): (.*)`)
	anyDetail = lazy.Regexp(`(?m)^[ \t]*(Flags|Control|Status|Capabilities|Kernel driver in use|Kernel modules):\s`)
)

func readListing(h *hostscan.Host, text string) error {
	records, err := readRecords(text)
	if err != nil {
		return err
	}
	if err := checkWhole(records); err != nil {
		return err
	}
	last := records[len(records)-1]
	h.AddGap("lspci's listing has no end mark, so check that "+last.Address.String()+" is the machine's last function",
		hostscan.FactDevices)
	if last.mayLackCapabilities() {
		last.hidden = fmt.Sprintf("the record of %s lacks its closing empty line, and may be cut off", last.Address)
	}
	linkParents(records)
	linkVirtualFunctions(records)
	cards := map[hostscan.Address]string{}
	for _, r := range records {
		cards[r.Address] = r.card
		h.Devices = append(h.Devices, r.finish(h))
		if r.Node != nil && h.Node(*r.Node) == nil {
			h.Nodes = append(h.Nodes, hostscan.Node{ID: *r.Node})
		}
	}
	h.PairDataDirect(cards)
	noteAbsent(h)
	return nil
}

// readRecords skips the lines that it has no use for, such as lspci's own warnings.
func readRecords(text string) ([]*record, error) {
	var records []*record
	number := 0
	for line := range strings.Lines(strings.TrimRight(text, " \t")) {
		number++
		line = strings.Join(strings.Fields(line), " ")
		switch m := header().FindStringSubmatch(line); {
		case m != nil:
			address, _ := hostscan.ParseAddress(m[1]) // the pattern admits no other
			records = append(records, newRecord(address, number, m[2], m[3]))
		case len(records) > 0:
			if err := records[len(records)-1].read(line); err != nil {
				return nil, fmt.Errorf("line %d: %w; %s", number, err, rerun)
			}
		case anyDetail().MatchString(line):
			return nil, fmt.Errorf("line %d: lspci's listing begins within a record, so its start is cut off; %s",
				number, rerun)
		}
	}
	if !slices.ContainsFunc(records, func(r *record) bool { return r.detail != none }) {
		return nil, errors.New("lspci's listing has no details, as without -v, so it does not show the tree; " + rerun)
	}
	return records, nil
}

func checkWhole(records []*record) error {
	byAddress := func(a, b *record) int { return a.Address.Compare(b.Address) }
	if first := slices.MinFunc(records, byAddress); first.Address.Bus != 0 {
		return fmt.Errorf("lspci's listing begins at %s and not on bus 00, "+
			"so it is cut off, or filtered by -s or -d; %s", first.Address, rerun)
	}
	last := slices.MaxFunc(records, byAddress).Address
	for _, r := range records {
		if missing := r.missing(); missing != "" {
			return fmt.Errorf("line %d: the record of %s has no %s, so it is cut off or filtered; %s",
				r.line, r.Address, missing, rerun)
		}
		below := hostscan.Address{Domain: r.Address.Domain, Bus: r.secondary}
		leadsOn := r.linkUp || r.Port == hostscan.UpstreamPort || r.mayLackCapabilities()
		if leadsOn && below.Compare(last) > 0 {
			return fmt.Errorf("lspci's listing is cut off: it ends at %s, "+
				"but the bridge %s (line %d) leads on to bus %02x; %s", last, r.Address, r.line, r.secondary, rerun)
		}
	}
	return nil
}

// linkParents gives each function the innermost bridge whose range holds its
// bus. The secondary bus alone would miss virtual functions that spill over.
func linkParents(records []*record) {
	owners := map[hostscan.Bus]*record{}
	for _, r := range records {
		if r.secondary <= r.Address.Bus { // no bridge, or one that was given no buses
			continue
		}
		for n := int(r.secondary); n <= int(r.subordinate); n++ {
			bus := hostscan.Bus{Domain: r.Address.Domain, Number: uint8(n)}
			if owners[bus] == nil || owners[bus].secondary < r.secondary {
				owners[bus] = r
			}
		}
	}
	for _, r := range records {
		if owner := owners[hostscan.Bus{Domain: r.Address.Domain, Number: r.Address.Bus}]; owner != nil {
			r.Parent = new(owner.Address)
		}
	}
}

func linkVirtualFunctions(records []*record) {
	at := map[hostscan.Address]*record{}
	for _, r := range records {
		at[r.Address] = r
	}
	for _, pf := range records {
		if !pf.vfsEnabled {
			continue
		}
		a := pf.Address
		id := int(a.Bus)<<8 | int(a.Slot)<<3 | int(a.Function)
		for i := range pf.vfCount {
			routing := id + pf.vfOffset + i*pf.vfStride
			bus, slot, function := uint8(routing>>8), uint8(routing>>3&0x1f), uint8(routing&7)
			vf := at[hostscan.Address{Domain: a.Domain, Bus: bus, Slot: slot, Function: function}]
			if vf == nil || vf == pf || vf.PF != nil || routing > 0xffff {
				break
			}
			vf.PF = &a
		}
	}
}

// noteAbsent adds gaps for facts that no record shows: either the machine has none, or lspci is too old to print them.
func noteAbsent(h *hostscan.Host) {
	if len(h.Nodes) == 0 {
		h.AddGap("lspci gives no function a NUMA node", hostscan.FactNodes)
	}
	if !slices.ContainsFunc(h.Devices, func(d hostscan.Device) bool { return d.IOMMUGroup != nil }) {
		h.AddGap("lspci shows no IOMMU group: the IOMMU is off, or lspci is older than 3.7", hostscan.FactIOMMUGroups)
	}
	if !slices.ContainsFunc(h.Devices, func(d hostscan.Device) bool { return d.Driver != "" }) {
		h.AddGap("lspci shows no driver", hostscan.FactDrivers)
	}
}
