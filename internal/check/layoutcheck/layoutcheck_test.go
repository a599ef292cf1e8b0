package layoutcheck

import (
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// spoiler changes a sound domain, its host, or what its guest turns out to see.
type spoiler struct {
	domain func(*libvirtxml.Domain)
	host   func(*hostscan.Host)
	guest  func(*hostscan.Host)
	want   string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s spoiler) findings(t *testing.T) finding.List {
	h := hosttest.Server(t)
	dom := hosttest.DomainXML(t, must(generator.New(h, generator.Spec{})).DomainXML())
	if s.domain != nil {
		s.domain(dom)
	}
	g := must(libvirt.Read(must(dom.Marshal())))
	seen := must(plan.Predict(h, g))
	if s.host != nil {
		s.host(h)
	}
	if s.guest != nil {
		s.guest(seen)
	}
	c := compare(h, g, seen)
	return slices.Concat(Unchanged(h, g), c.addresses(), Running(h, g, seen), c.order(), c.eachCell(finding.CellMemory, c.binding),
		c.wholePages(), c.pinning("pins", g.Pins), c.ownThreads(), finding.CellCaches.Of("the caches", c.caches()))
}

func TestEachCheckCanFail(t *testing.T) {
	pins := func(d *libvirtxml.Domain) []libvirtxml.DomainCPUTuneVCPUPin { return d.CPUTune.VCPUPin }
	for name, s := range map[string]spoiler{
		"sound":        {},
		"not vmtopo's": {domain: func(d *libvirtxml.Domain) { d.Metadata = nil }, want: "skip host.changed"},
		"NICs swapped": {domain: func(d *libvirtxml.Domain) {
			h := d.Devices.Hostdevs
			h[1].Address, h[3].Address = h[3].Address, h[1].Address
		}, want: "fail device.address, fail path.class, fail device.order"},
		"memory unbound": {domain: func(d *libvirtxml.Domain) { d.NUMATune = nil }, want: "skip device.node, fail cell.memory"},
		"nodes crossed": {domain: func(d *libvirtxml.Domain) {
			d.NUMATune.MemNodes[0].Nodeset, d.NUMATune.MemNodes[1].Nodeset = "1", "0"
		}, want: "fail device.node, fail pins"},
		"siblings split": {domain: func(d *libvirtxml.Domain) {
			pins(d)[1].CPUSet, pins(d)[2].CPUSet = pins(d)[2].CPUSet, pins(d)[1].CPUSet
		}, want: "fail pins"},
		"two guest cores on one host core": {domain: func(d *libvirtxml.Domain) {
			pins(d)[2].CPUSet, pins(d)[3].CPUSet = pins(d)[0].CPUSet, pins(d)[1].CPUSet
		}, want: "fail pins"},
		"unpinned":               {domain: func(d *libvirtxml.Domain) { d.CPUTune = nil }, want: "warn pins"},
		"card replaced":          {host: func(h *hostscan.Host) { hosttest.Nth(h, hostscan.KindGPU, 0).ID.Device++ }, want: "fail host.changed, fail device.present"},
		"the emulator on no CPU": {domain: func(d *libvirtxml.Domain) { d.CPUTune.EmulatorPin.CPUSet = "9000" }, want: "fail cell.pins"},
		"an I/O thread on a vCPU's CPU": {domain: func(d *libvirtxml.Domain) {
			d.CPUTune.IOThreadPin = []libvirtxml.DomainCPUTuneIOThreadPin{{IOThread: 1, CPUSet: pins(d)[0].CPUSet}}
		}, want: "warn pins"},
		"part of a page":         {domain: func(d *libvirtxml.Domain) { d.CPU.Numa.Cell[0].Memory, d.CPU.Numa.Cell[0].Unit = 230000, "MiB" }, want: "fail cell.memory"},
		"vCPUs outside isolcpus": {host: func(h *hostscan.Host) { h.Kernel = &hostscan.Kernel{IsolatedCPUs: h.Nodes[0].Cores[2].Threads} }, want: "warn pins"},
		"AMD's caches not known": {host: func(h *hostscan.Host) { h.Processor.Vendor = "AuthenticAMD" }, want: "skip cell.caches"},
		"AMD's caches straddled": {host: func(h *hostscan.Host) {
			h.Processor.Vendor = "AuthenticAMD"
			for _, node := range h.Nodes {
				for i := range node.Cores {
					node.Cores[i].L3 = &node.Cores[i/4*4].Threads[0]
				}
			}
		}, want: "warn cell.caches"},
		"card rebound": {host: func(h *hostscan.Host) { hosttest.Nth(h, hostscan.KindGPU, 0).Driver = "vfio-pci" }},
		"BAR lost":     {guest: func(g *hostscan.Host) { hosttest.Nth(g, hostscan.KindGPU, 0).BARs = []hostscan.BAR{} }, want: "fail device.bars"},
		"device lost": {guest: func(g *hostscan.Host) { g.Devices = g.Devices[:len(g.Devices)-1] },
			want: "fail device.present, skip device.node, skip device.bars, skip path.class"},
		"vCPUs offline": {guest: func(g *hostscan.Host) { g.Nodes[1].Cores = g.Nodes[1].Cores[1:] }, want: "fail cell.layout"},
		"names reversed": {guest: func(g *hostscan.Host) {
			for i, name := range []string{"mlx5_10", "mlx5_2", "mlx5_1", "mlx5_0"} {
				hosttest.Nth(g, hostscan.KindNIC, i).RDMA = &hostscan.RDMA{Name: name}
			}
		}, want: "warn nic.names"},
	} {
		var got []string
		for _, f := range s.findings(t) {
			if f.Status != finding.Pass {
				got = append(got, string(f.Status)+" "+string(f.ID))
			}
		}
		if got := strings.Join(slices.Compact(got), ", "); got != s.want {
			t.Errorf("%s: %q, want %q", name, got, s.want)
		}
	}
}

func TestWithoutIDsADeviceOfAnotherKindIsDisplaced(t *testing.T) {
	h := hosttest.Server(t)
	g := must(libvirt.Read(must(generator.New(h, generator.Spec{})).DomainXML()))
	gpu := hosttest.Nth(h, hostscan.KindGPU, 0)
	gpu.ID = hostscan.ID{}
	if why := g.Displaced(h, gpu.Address); why != "" {
		t.Errorf("a GPU whose ids are unknown: %s", why)
	}
	gpu.Class = hosttest.Nth(h, hostscan.KindNIC, 0).Class
	if why := g.Displaced(h, gpu.Address); !strings.Contains(why, "of the kind gpu") {
		t.Errorf("a network card in its place: %q", why)
	}
}
