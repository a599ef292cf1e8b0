package generator_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	. "github.com/vmtopo/vmtopo/internal/testkit/hosttest" //nolint:revive // trees read best without a prefix on every part
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p planned) names(h *hostscan.Host) string {
	return strings.ReplaceAll(topo.NamesOf(h).ShortList(p.guest.Addresses()), ",", "")
}

func (p planned) neighbour(h *hostscan.Host) generator.Neighbour {
	held := tenancy.HoldingOf(h, p.guest)
	return generator.Neighbour{Name: p.guest.Name, Devices: held.Devices, CPUs: held.CPUs, Memory: held.Memory}
}

// moveIn plans a tenant for each count, t0 first, and checks their devices. It returns spec with them as neighbours.
func moveIn(t *testing.T, h *hostscan.Host, spec generator.Spec, want string, counts ...int) generator.Spec {
	t.Helper()
	var all []string
	for _, n := range counts {
		spec.Name, spec.GPUs = fmt.Sprint("t", len(spec.Neighbours)), n
		p := generate(t, h, spec)
		all, spec.Neighbours = append(all, p.names(h)), append(spec.Neighbours, p.neighbour(h))
	}
	if got := strings.Join(all, " | "); got != want {
		t.Errorf("tenants of %v:\ngot  %s\nwant %s", counts, got, want)
	}
	spec.Name = "new"
	return spec
}

func TestGPUsByNumberKeepLargeGroupsFree(t *testing.T) {
	h := Example(t)
	moveIn(t, h, generator.Spec{}, "NIC0 GPU1 | GPU2 NIC1 GPU3 | GPU0 | GPU4 NIC2 GPU5 GPU6 NIC3 GPU7", 1, 2, 1, 4)
	moveIn(t, h, generator.Spec{Exclude: []string{"gpu7"}}, "GPU6 NIC3 | GPU4 NIC2 GPU5 | GPU0 NIC0 GPU1 GPU2 NIC1 GPU3", 1, 2, 4)

	spec := moveIn(t, h, generator.Spec{}, "NIC0 GPU1", 1)
	wantAll(t, generate(t, h, spec).notes(), "GPU0 goes without its nearest NIC, since the domain t0 has NIC0", "!nearest-nics")
	spec.GPUs, spec.Exclude = 7, []string{"gpu4"}
	wantAll(t, refusal(t, h, spec), "has 6 GPUs free, of 8; the domain t0 has GPU1; --exclude leaves out GPU4; --gpus can be 1, 2, 3, 4, 5, 6")
	spec.GPUs, spec.Devices = 1, []string{"gpu2"}
	wantAll(t, refusal(t, h, spec), "may add only other devices, and they name GPU2")
	spec.Devices = []string{"nic0"}
	wantAll(t, refusal(t, h, spec), "the domain t0 has NIC0")
	spec.Devices, spec.Exclude = []string{"nic1"}, nil
	moveIn(t, h, spec, "GPU0 NIC1", 1)
}

func TestGPUsByNumberLeaveNICsForTheNextTenant(t *testing.T) {
	h := New(TwoSockets).RootBus(0, Switch(GPU(), GPU(), NIC(2), NIC(2))).Host(t)
	moveIn(t, h, generator.Spec{}, "GPU0 NIC0 NIC1 | GPU1 NIC2 NIC3", 1, 1)
	moveIn(t, h, generator.Spec{}, "GPU0 GPU1 NIC0 NIC1 NIC2 NIC3", 2)

	h = New(TwoSockets).RootBus(0, Switch(GPU(), GPU(), NIC(3))).Host(t)
	for i := 1; i < 3; i++ {
		vf := Nth(h, hostscan.KindNIC, i)
		vf.PF, vf.IOMMUGroup, vf.MaxLink, vf.Link = &Nth(h, hostscan.KindNIC, 0).Address, new(100+i), hostscan.Link{}, hostscan.Link{}
	}
	moveIn(t, h, generator.Spec{}, "GPU0 NIC1 | GPU1 NIC2", 1, 1)
}

func TestGPUsByNumberPartNoIOMMUGroup(t *testing.T) {
	h := New(TwoSockets).RootBus(0, Switch(GPU(), GPU()), GPU()).Host(t)
	Nth(h, hostscan.KindGPU, 1).IOMMUGroup = Nth(h, hostscan.KindGPU, 0).IOMMUGroup
	wantAll(t, refusal(t, h, moveIn(t, h, generator.Spec{}, "GPU2", 1)), "share IOMMU groups", "--gpus can be 2")
}

func TestGPUsByNumberAreAPartition(t *testing.T) {
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, GPU(), GPU(), NVSwitch()).Host(t)
	var spec generator.Spec
	for id, numbers := range [][]int{{2, 0}, {1, 3}, {0}, {1}, {2}, {3}} {
		p := generator.Partition{ID: id}
		for _, n := range numbers {
			p.GPUs = append(p.GPUs, Nth(h, hostscan.KindGPU, n).Address)
		}
		spec.Partitions = append(spec.Partitions, p)
	}
	moveIn(t, h, spec, "GPU0 | GPU2 | GPU1 GPU3", 1, 1, 2)
	spec.GPUs = 4
	if generate(t, h, spec).passes(hostscan.KindFabric) != 1 {
		t.Error("a guest with every GPU lacks the NVSwitch")
	}
	spec = moveIn(t, h, spec, "GPU0 GPU2", 2)
	wantAll(t, generate(t, h, spec).notes(), "'fmpm -a 1'")
	spec.GPUs, spec.Neighbours = 3, nil
	wantAll(t, refusal(t, h, spec), "no free partition of 3 GPUs; --gpus can be 1, 2")
	spec.GPUs, spec.Devices = 0, []string{"gpu0,gpu1"}
	wantAll(t, refusal(t, h, spec), "no partition that is exactly GPU0, GPU1")
}

func TestGPUsByNumberOnABase(t *testing.T) {
	h := New(TwoSockets).RootBus(0, Switch(GPU(), NIC(1)), Switch(GPU(), NIC(1))).RootBus(1, Switch(GPU(), NIC(1)), Switch(GPU(), NIC(1)), NVMe()).Host(t)
	drive := " " + Nth(h, hostscan.KindNVMe, 0).Address.String()
	named := generate(t, h, generator.Spec{Devices: []string{"gpu3,nearest-nics,nvme"}})
	wantAll(t, named.xml(), "!gpus=")
	base := named
	for _, step := range []struct {
		spec generator.Spec
		want string
	}{
		{generator.Spec{GPUs: 1}, "GPU3 NIC3"},
		{generator.Spec{GPUs: 2}, "GPU2 NIC2 GPU3 NIC3"},
		{generator.Spec{}, "GPU2 NIC2 GPU3 NIC3"},
		{generator.Spec{GPUs: 1}, "GPU2 NIC2"},
	} {
		step.spec.Base = base.DomainXML()
		base = generate(t, h, step.spec)
		if got := base.names(h); got != step.want+drive {
			t.Errorf("--gpus %d gives %s, want %s", step.spec.GPUs, got, step.want+drive)
		}
		wantAll(t, base.xml(), fmt.Sprintf(`gpus="%d"`, base.passes(hostscan.KindGPU)))
	}
	copied := generate(t, h, generator.Spec{Name: "copy", GPUs: 1, Base: base.DomainXML(), Neighbours: []generator.Neighbour{base.neighbour(h)}})
	if got := copied.names(h); got != "GPU3 NIC3" {
		t.Errorf("a copy gets %s", got)
	}
}

func TestNeighboursKeepTheirMemory(t *testing.T) {
	h := Server(t) // two GPUs and 512 GiB on each node
	tenant := func(name string, memory hostscan.Size) generator.Neighbour {
		return generate(t, h, generator.Spec{Name: name, Devices: []string{"gpu0"}, Memory: memory * hostscan.GiB, Hugepages: generator.HugepagesNone}).neighbour(h)
	}
	// The two have the same GPU, so only the larger counts.
	spec := generator.Spec{GPUs: 1, Exclude: []string{"gpu2,gpu3"}, Neighbours: []generator.Neighbour{tenant("small", 100), tenant("large", 400)}}
	p := generate(t, h, spec)
	wantAll(t, p.notes(), "gets 60 GiB of host node 0, where its share is 230 GiB, since 400 GiB is promised to the domain large")
	spec.Memory = 100 * hostscan.GiB
	wantAll(t, refusal(t, h, spec), "of which 400 GiB is promised to the domain large); give at most 96 GiB")
	spec.Memory, spec.VCPUs = 0, 16
	wantAll(t, refusal(t, h, spec), "cores there are promised to the domain")
	spec.VCPUs, spec.Neighbours = 0, []generator.Neighbour{tenant("huge", 490)}
	wantAll(t, refusal(t, h, spec), "no memory left", "the domain huge")
	spec.GPUs, spec.Devices = 0, []string{"gpu0"}
	if got := generate(t, h, spec).guest.Memory(); got != 230*hostscan.GiB {
		t.Errorf("an alternative to it gets %s", got)
	}
}

func TestGPUsByNumberAvoidCrowdedNodes(t *testing.T) {
	h := Example(t)
	for name, c := range map[string]struct {
		first, next generator.Spec
		beside      bool // on the first guest's node
	}{
		"no memory left":  {generator.Spec{Memory: 230 * hostscan.GiB}, generator.Spec{GPUs: 1}, false},
		"few cores left":  {generator.Spec{VCPUs: 22}, generator.Spec{GPUs: 1}, false},
		"too little left": {generator.Spec{}, generator.Spec{GPUs: 1, Memory: 200 * hostscan.GiB}, false},
		"enough left":     {generator.Spec{VCPUs: 20}, generator.Spec{GPUs: 1, VCPUs: 2}, true},
	} {
		c.first.Name, c.first.GPUs = "first", 1
		first := generate(t, h, c.first)
		c.next.Neighbours = []generator.Neighbour{first.neighbour(h)}
		next := generate(t, h, c.next)
		if slices.Equal(first.guest.HostNodes(), next.guest.HostNodes()) != c.beside {
			t.Errorf("%s: the first guest has %s, and the next gets %s", name, first.names(h), next.names(h))
		}
	}
}
