package split_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/audit"
	"github.com/vmtopo/vmtopo/internal/app/split"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/partitions"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	. "github.com/vmtopo/vmtopo/internal/testkit/hosttest" //nolint:revive // trees read best without a prefix on every part
	"github.com/vmtopo/vmtopo/internal/topo"
)

// hands splits h, checks that nothing is given twice, and names each guest's devices.
func hands(t *testing.T, h *hostscan.Host, req split.Request) string {
	t.Helper()
	guests, err := split.Plan(h, req)
	if err != nil {
		t.Fatal(err)
	}
	var all []string
	given, memory := map[string]bool{}, map[hostscan.NodeID]hostscan.Size{}
	for _, g := range guests {
		var names []string
		for _, a := range g.Addresses() {
			names = append(names, topo.NamesOf(h).Short(a))
		}
		things := slices.Clone(names)
		for _, pin := range DomainXML(t, g.XML).CPUTune.VCPUPin {
			things = append(things, "CPU "+pin.CPUSet)
		}
		for _, thing := range things {
			if given[thing] {
				t.Errorf("%s is given twice", thing)
			}
			given[thing] = true
		}
		for _, m := range g.Claims(h) {
			if memory[*m.Node] += m.Size; memory[*m.Node] > *h.Node(*m.Node).Memory/10*9 {
				t.Errorf("the guests take %s of node %d", memory[*m.Node], *m.Node)
			}
		}
		if r := audit.Run(h, g.Layout); r.Findings.Failed() {
			t.Errorf("%s: %+v", g.Name, r.Findings.With(finding.Fail))
		}
		all = append(all, strings.Join(names, " "))
	}
	return strings.Join(all, " | ")
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func refused(t *testing.T, h *hostscan.Host, req split.Request, wants ...string) {
	t.Helper()
	_, err := split.Plan(h, req)
	for _, want := range wants {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheExample(t *testing.T) {
	h := Example(t)
	want(t, hands(t, h, split.Request{Guests: 2}), "GPU0 NIC0 GPU1 GPU2 NIC1 GPU3 | GPU4 NIC2 GPU5 GPU6 NIC3 GPU7")
	want(t, hands(t, h, split.Request{Guests: 8}), "GPU0 | NIC0 GPU1 | GPU2 | NIC1 GPU3 | GPU4 | NIC2 GPU5 | GPU6 | NIC3 GPU7")
	guests, _ := split.Plan(h, split.Request{Guests: 8})
	if summary := split.Summary(h, guests); !strings.Contains(summary, "Without their nearest NIC: GPU0 (0000:0a:00.0), GPU2") {
		t.Error(summary)
	}
	refused(t, h, split.Request{Guests: 3}, "8 GPUs do not divide by 3", "--guests can be 1, 2, 4, 8")
	refused(t, h, split.Request{Guests: 2, Spec: guest.Spec{Disks: []guest.Disk{{Path: "/images/os.qcow2"}}}}, "writable disk /images/os.qcow2", "{n}")
	refused(t, h, split.Request{Guests: 4, Spec: guest.Spec{Memory: 200 * hostscan.GiB}}, "together need 400 GiB on node 0")
}

func TestGuestsFollowNodesAndSwitches(t *testing.T) {
	six := New(TwoSockets).RootBus(0, GPU(), GPU(), GPU()).RootBus(1, GPU(), GPU(), GPU()).Host(t)
	refused(t, six, split.Request{Guests: 3}, "node 0 has 3 GPUs", "can be 1, 2, 6")
	uneven := New(TwoSockets).RootBus(0, GPU(), Switch(GPU(), GPU()), GPU()).Host(t)
	want(t, hands(t, uneven, split.Request{Guests: 2}), "GPU0 GPU3 | GPU1 GPU2")
	Nth(uneven, hostscan.KindGPU, 2).IOMMUGroup = Nth(uneven, hostscan.KindGPU, 1).IOMMUGroup
	refused(t, uneven, split.Request{Guests: 4}, "IOMMU group", "can be 1, 2")
}

func TestNICsAndDrivesGoRound(t *testing.T) {
	h := New(TwoSockets).RootBus(0, Switch(GPU(), GPU(), NIC(2), NIC(2), NVMe(), NVMe())).Host(t)
	want(t, hands(t, h, split.Request{Guests: 2, Spec: guest.Spec{Devices: []string{"gpus,nearest-nics,nvme"}}}),
		"GPU0 NIC0 NIC1 0000:07:00.0 | GPU1 NIC2 NIC3 0000:08:00.0")
}

func TestGuestsShareANICByItsVirtualFunctions(t *testing.T) {
	// The NIC is on the other node than two of the GPUs, whose guests then need a cell there too.
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, Switch(GPU(), GPU(), NIC(4))).Host(t)
	parent := Nth(h, hostscan.KindNIC, 0)
	parent.Uses = []hostscan.Use{{Kind: hostscan.UseAddress, Detail: "ib0 has an address"}}
	for i := 1; i < 4; i++ {
		vf := Nth(h, hostscan.KindNIC, i)
		vf.PF, vf.IOMMUGroup, vf.MaxLink, vf.Link = &parent.Address, new(100+i), hostscan.Link{}, hostscan.Link{}
	}
	want(t, hands(t, h, split.Request{Guests: 4}), "GPU0 NIC3 | GPU1 | GPU2 NIC1 | GPU3 NIC2")
	want(t, hands(t, h, split.Request{Guests: 2, Spec: guest.Spec{Exclude: []string{"nic1"}}}), "GPU0 GPU1 NIC3 | GPU2 GPU3 NIC2")

	// The card's second port has no virtual functions, and goes whole.
	Nth(h, hostscan.KindNIC, 1).PF, Nth(h, hostscan.KindNIC, 1).MaxLink = nil, parent.MaxLink
	want(t, hands(t, h, split.Request{Guests: 2}), "GPU0 GPU1 NIC3 | GPU2 GPU3 NIC1 NIC2")
}

func TestNVSwitchesNeedAPartitionList(t *testing.T) {
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, GPU(), GPU(), NVSwitch()).Host(t)
	refused(t, h, split.Request{Guests: 2}, "--partitions", "--no-nvlink")
	want(t, hands(t, h, split.Request{Guests: 2, NoNVLink: true}), "GPU0 GPU1 | GPU2 GPU3")

	// Invented, in the formats of fmpm and nvidia-smi: module ids that cross the sockets.
	const list = `{"version": 16887064, "partitionInfo": [
		{"partitionId": 3, "gpuInfo": [{"physicalId": 1, "pciBusId": ""}, {"physicalId": 2, "pciBusId": ""}]},
		{"partitionId": 4, "gpuInfo": [{"physicalId": 3, "pciBusId": ""}, {"physicalId": 4, "pciBusId": "00000000:01:00.0"}]}]}`
	var smi strings.Builder
	for i, gpu := range h.OfKind(hostscan.KindGPU) {
		fmt.Fprintf(&smi, "GPU 0000%s\n    Product Name : H100\n    Module ID    : %d\n", gpu.Address, []int{4, 1, 3, 2}[i])
	}
	if _, err := partitions.Parse([]byte(list), nil); err == nil || !strings.Contains(err.Error(), "--module-ids") {
		t.Errorf("without module ids: %v", err)
	}
	parsed, err := partitions.Parse([]byte(list), []byte(smi.String()))
	if err != nil {
		t.Fatal(err)
	}
	want(t, hands(t, h, split.Request{Guests: 2, Spec: guest.Spec{Partitions: parsed}}), "GPU0 GPU2 | GPU1 GPU3")
	guests, _ := split.Plan(h, split.Request{Guests: 2, Spec: guest.Spec{Partitions: parsed}})
	if summary := split.Summary(h, guests); !strings.Contains(summary, "fmpm -a 4    # gpu-guest-0") {
		t.Error(summary)
	}
	refused(t, h, split.Request{Guests: 4, Spec: guest.Spec{Partitions: parsed}}, "no partition of 1 chosen GPU", "can be 1, 2")
}

func TestABaseLosesWhatMustDiffer(t *testing.T) {
	base, err := os.ReadFile("../../../testdata/base.xml")
	if err != nil {
		t.Fatal(err)
	}
	refused(t, Example(t), split.Request{Guests: 2, Spec: guest.Spec{Base: base}}, "writable disk /images/trainer.qcow2")
	guests, err := split.Plan(Example(t), split.Request{Guests: 2, Spec: guest.Spec{Base: []byte(strings.Replace(string(base), "trainer.qcow2", "{n}.qcow2", 1))}})
	if err != nil {
		t.Fatal(err)
	}
	dom := DomainXML(t, guests[1].XML)
	if dom.Name != "trainer-1" || dom.UUID != "" || dom.OS.NVRam != nil || dom.Devices.Interfaces[0].MAC != nil || dom.Devices.Disks[0].Source.File.File != "/images/1.qcow2" {
		t.Errorf("%s", guests[1].XML)
	}
}

func TestUnequalSizes(t *testing.T) {
	h := Example(t)
	req := split.Request{Sizes: []int{1, 4, 2, 1}}
	want(t, hands(t, h, req), "GPU6 | GPU0 NIC0 GPU1 GPU2 NIC1 GPU3 | GPU4 NIC2 GPU5 | NIC3 GPU7")
	guests, _ := split.Plan(h, req)
	for i, g := range guests {
		// Memory goes by whole cores too, of which a node's 23 do not divide by four.
		vcpus, memory := g.CPU.Count/req.Sizes[i], g.Memory()/hostscan.GiB/hostscan.Size(req.Sizes[i])
		if vcpus != 5 || memory < 49 || memory > 56 {
			t.Errorf("%s has %d vCPUs and %d GiB for each GPU", g.Name, vcpus, memory)
		}
	}
	refused(t, h, split.Request{Sizes: []int{4, 2}}, "6 of the 8 GPUs", "--gpus 6")
	want(t, hands(t, h, split.Request{Sizes: []int{4, 2}, Spec: guest.Spec{GPUs: 6}}), "GPU0 NIC0 GPU1 GPU2 NIC1 GPU3 | GPU4 NIC2 GPU5")
	refused(t, h, split.Request{Sizes: []int{8, 1}}, "only 8")
	refused(t, h, split.Request{Sizes: []int{8, 0}}, "from 1")

	greedy := tenancy.Tenant{Name: "database"}
	greedy.Memory = map[hostscan.NodeID]hostscan.Size{2: *h.Node(2).Memory / 4}
	refused(t, h, split.Request{Sizes: req.Sizes, Tenants: []tenancy.Tenant{greedy}}, "on node 2", "promised to the domain database")
}

func TestUnequalSizesFollowThePartitions(t *testing.T) {
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, GPU(), GPU(), NVSwitch()).Host(t)
	gpus := topo.Addresses(h.OfKind(hostscan.KindGPU))
	req := split.Request{Sizes: []int{2, 1, 1}}
	refused(t, h, req, "--partitions")
	for id, set := range [][]hostscan.Address{{gpus[0], gpus[2]}, {gpus[1], gpus[3]}, gpus[:1], gpus[1:2], gpus[2:3], gpus[3:]} {
		req.Spec.Partitions = append(req.Spec.Partitions, guest.Partition{ID: id, GPUs: set})
	}
	want(t, hands(t, h, req), "GPU0 GPU2 | GPU1 | GPU3")
	guests, _ := split.Plan(h, req)
	if summary := split.Summary(h, guests); !strings.Contains(summary, "fmpm -a 5    # gpu-guest-2") {
		t.Error(summary)
	}
	req.Sizes = []int{3, 1}
	refused(t, h, req, "no partition of 3 GPUs")
}

func TestActivePartitionsAreAvoidedOrNamed(t *testing.T) {
	h := New(TwoSockets).RootBus(0, GPU(), GPU()).RootBus(1, GPU(), GPU(), NVSwitch()).Host(t)
	gpus := topo.Addresses(h.OfKind(hostscan.KindGPU))
	list, err := partitions.Parse(fmt.Appendf(nil, `{"partitionInfo": [
		{"partitionId": 1, "isActive": 0, "gpuInfo": [{"pciBusId": "%s"}, {"pciBusId": "%s"}]},
		{"partitionId": 2, "isActive": 0, "gpuInfo": [{"pciBusId": "%s"}, {"pciBusId": "%s"}]},
		{"partitionId": 3, "isActive": 1, "gpuInfo": [{"pciBusId": "%[1]s"}]}]}`, gpus[0], gpus[1], gpus[2], gpus[3]), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := (devices.Pool{Host: h, Free: gpus, Partitions: list}).Pick(2); !slices.Equal(got, gpus[2:]) {
		t.Errorf("picked %v, want %v", got, gpus[2:])
	}
	var log remark.Log
	devices.Choose(h, devices.Request{Devices: []string{"gpu0,gpu1"}, Partitions: list}, &log)
	guests, _ := split.Plan(h, split.Request{Guests: 2, Spec: guest.Spec{Partitions: list}})
	for _, text := range []string{strings.Join(log.Notes.Texts(), "\n"), split.Summary(h, guests)} {
		if !strings.Contains(text, "fmpm -d 3") {
			t.Errorf("nothing to deactivate in:\n%s", text)
		}
	}
}
