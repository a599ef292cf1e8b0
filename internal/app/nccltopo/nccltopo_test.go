package nccltopo

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func flatGuest() *guest.Layout {
	return must(libvirt.Read(must(os.ReadFile("../../../testdata/cases/flat.xml"))))
}

func withProcessor(h *hostscan.Host) *hostscan.Host {
	h.Processor.Family, h.Processor.ModelNumber = 6, 207
	return h
}

func TestTheModelRatesAFlatGuestAsItsHost(t *testing.T) {
	// Without the processor, only the paths within a node can be the host's.
	for h, want := range map[*hostscan.Host]int{hosttest.Example(t): 8 * 5, withProcessor(hosttest.Example(t)): 8 * 11} {
		l := must(ofDomain(h, flatGuest()))
		views, equal, rails := nccl.ViewsOf(h, l.guest, l.file()), 0, 0
		for _, a := range l.gpus() {
			for _, b := range l.pairs {
				r := views.Rate([2]hostscan.Address{a.host.Address, b.host.Address}, [2]hostscan.Address{a.guest.Address, b.guest.Address})
				if a == b || r.InUse() != r.Host {
					continue
				}
				equal++
				if b.host.Kind() == hostscan.KindNIC && r.Host.String() == "PIX 48 GB/s" && r.Guest.String() == "PHB 24 GB/s" {
					rails++
				}
			}
		}
		if equal != want || rails != 8 {
			t.Errorf("%d paths are the host's, want %d; %d GPUs got their NIC back", equal, want, rails)
		}
	}
}

func TestAGeneratedDomainGetsTheFileThatItCarries(t *testing.T) {
	h := hosttest.Example(t)
	g := must(libvirt.Read(must(generator.New(h, generator.Spec{})).DomainXML()))
	if file := must(ofDomain(h, g)).file(); !bytes.Equal(file, g.NCCLFile) || Helps(h, g) {
		t.Errorf("got:\n%s", file)
	}
}

func TestNodes(t *testing.T) {
	bind := func(nodes ...hostscan.NodeID) func(layout) {
		return func(l layout) {
			l.domain.Cells = nil
			for id, node := range nodes {
				l.domain.Cells = append(l.domain.Cells, guest.Cell{ID: guest.CellID(id), Nodes: []hostscan.NodeID{node}})
			}
		}
	}
	// show gives the guest two nodes, and puts the devices of each switch on one.
	show := func(nodes ...hostscan.NodeID) func(layout) {
		return func(l layout) {
			l.guest.Nodes = []hostscan.Node{{ID: 0}, {ID: 1}}
			for i, p := range l.pairs {
				p.guest.Node = &nodes[i/3]
			}
		}
	}
	for name, c := range map[string]struct {
		edit func(layout)
		want string
	}{
		"flat":                    {func(layout) {}, "100 100 102 102"},
		"one cell on one node":    {bind(0), "100 100 102 102"},
		"bound cells, reversed":   {bind(2, 0), "1 1 0 0"},
		"one node backs no cell":  {bind(1, 2), "100 100 1 1"},
		"one node backs two":      {bind(0, 0, 2), "100 100 2 2"},
		"the guest's own":         {show(0, 0, 1, 1), "0 0 1 1"},
		"two sockets on one node": {show(0, 0, 0, 0), "100 100 102 102"},
		"a node torn apart":       {show(0, 1, 1, 1), "100 100 102 102"},
		"a cell before a claim":   {func(l layout) { show(0, 0, 1, 1)(l); bind(2, 3)(l) }, "100 100 0 0"},
		"one socket on one node": {func(l layout) {
			show(0, 0, 1, 1)(l)
			for _, p := range l.pairs[3:6] {
				p.host.Node = new(hostscan.NodeID(1))
			}
		}, "0 0 1 1"},
		"no processor": {func(l layout) { l.host.Processor.Family, l.guest.Processor.Family = 0, 0 }, "-1 -1 -1 -1"},
	} {
		l := must(ofDomain(withProcessor(hosttest.Example(t)), flatGuest()))
		c.edit(l)
		nodeOf := l.numbering()
		if got := fmt.Sprint(nodeOf(l.pairs[0]), nodeOf(l.pairs[3]), nodeOf(l.pairs[6]), nodeOf(l.pairs[9])); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

func TestSeveralNodesStateTheirProcessor(t *testing.T) {
	for want, p := range map[string]hostscan.Processor{
		`<cpu numaid="100" arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143">`:  {Vendor: "GenuineIntel", Family: 6, ModelNumber: 143},
		`<cpu numaid="100" arch="x86_64" vendor="AuthenticAMD" familyid="175" modelid="17">`: {Vendor: "AuthenticAMD", Family: 25, ModelNumber: 17},
		`<cpu numaid="-1">`: {Vendor: "GenuineIntel"},
	} {
		h := hosttest.Example(t)
		h.Processor = p
		if got := regexp.MustCompile(`<cpu.*`).Find(must(ofDomain(h, flatGuest())).file()); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestNoFileIsWrittenOnWhichNCCLWouldFail(t *testing.T) {
	h := hosttest.Example(t)
	g := must(libvirt.Read(must(generator.New(h, generator.Spec{Devices: []string{"gpus"}})).DomainXML()))
	if _, err := ofDomain(h, g); err == nil || !strings.Contains(err.Error(), "processor") {
		t.Errorf("two nodes, no RDMA NIC and no processor: %v", err)
	}
	must(ofDomain(withProcessor(h), g))
}
