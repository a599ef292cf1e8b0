package hostscan_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func TestSysfsAndJSONKeepAnArmHost(t *testing.T) {
	for _, want := range []*hostscan.Host{hosttest.GB200(t), hosttest.GH200(t), hosttest.GB300(t), hosttest.ArmServer(t)} {
		var saved bytes.Buffer
		if err := mustRead(t, hosttest.Sysfs(want)).WriteJSON(&saved); err != nil {
			t.Fatal(err)
		}
		got, err := hostscan.ReadJSON(&saved)
		if err != nil {
			t.Fatal(err)
		}
		got.Product = want.Product // which comes only from a real folder
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", want.Product, diff)
		}
	}
}

func TestTheGB200ExampleIsTheInventedTray(t *testing.T) {
	file, err := os.ReadFile(hosttest.ExamplePath("gb200-4gpu.json"))
	if err != nil {
		t.Fatal(err)
	}
	got, err := hostscan.ReadJSON(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	want := hosttest.GB200(t)
	if diff := cmp.Diff(want.Nodes, got.Nodes); diff != "" || !bytes.Contains(file, []byte("Reconstructed, not scanned")) {
		t.Errorf("it lacks its label, or its nodes differ:\n%s", diff)
	}
}

func firstMemoryNodes(h *hostscan.Host) (first []hostscan.NodeID) {
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		if len(gpu.MemoryNodes) == 8 {
			first = append(first, gpu.MemoryNodes[0])
		}
	}
	return first
}

func TestMemoryNodesComeFromFirmwareOrAreSaidToBeAssumed(t *testing.T) {
	// swap gives two GPUs each other's nodes, so that their order would mislead.
	swap := func(h *hostscan.Host, i, j int) {
		a, b := hosttest.Nth(h, hostscan.KindGPU, i), hosttest.Nth(h, hostscan.KindGPU, j)
		a.MemoryNodes, b.MemoryNodes = b.MemoryNodes, a.MemoryNodes
	}
	unbind := func(h *hostscan.Host) {
		for i := range 4 {
			hosttest.Nth(h, hostscan.KindGPU, i).Driver = ""
		}
	}
	remove := func(f hosttest.FakeSysfs) { delete(f.MapFS, hosttest.SRATPath) }
	for name, c := range map[string]struct {
		host  func(*hostscan.Host)
		sysfs func(hosttest.FakeSysfs)
		want  []hostscan.NodeID
		gap   string
	}{
		"the SRAT, without a driver": {func(h *hostscan.Host) { swap(h, 0, 1); unbind(h) }, func(hosttest.FakeSysfs) {}, []hostscan.NodeID{10, 2, 18, 26}, ""},
		"the driver, without root":   {func(h *hostscan.Host) { swap(h, 0, 1) }, remove, []hostscan.NodeID{10, 2, 18, 26}, "only root may"},
		"their order alone":          {unbind, remove, []hostscan.NodeID{2, 10, 18, 26}, "assumed to have 8 nodes in a row"},
		"a table that is cut off": {unbind, func(f hosttest.FakeSysfs) { f.MapFS[hosttest.SRATPath].Data = f.MapFS[hosttest.SRATPath].Data[:99] },
			[]hostscan.NodeID{2, 10, 18, 26}, "cut off or damaged"},
		"an order that the distances contradict": {func(h *hostscan.Host) {
			unbind(h)
			h.Nodes[2].Distances[0], h.Nodes[2].Distances[1] = 120, 80
		}, remove, nil, "does not tell which GPU has which"},
	} {
		h := hosttest.GB200(t)
		c.host(h)
		f := hosttest.Sysfs(h)
		c.sysfs(f)
		got := mustRead(t, f)
		if gap, lacks := got.Lacks(hostscan.FactMemoryNodes); !slices.Equal(firstMemoryNodes(got), c.want) || lacks != (c.gap != "") || !strings.Contains(gap, c.gap) {
			t.Errorf("%s: first nodes %v, want %v; the gap is %q", name, firstMemoryNodes(got), c.want, gap)
		}
	}
}

func TestADataDirectFunctionIsNotPairedByGuess(t *testing.T) {
	f := hosttest.Sysfs(hosttest.GB300(t))
	for name := range f.MapFS {
		if strings.HasSuffix(name, "/vpd") {
			delete(f.MapFS, name)
		}
	}
	got := mustRead(t, f)
	reason, _ := got.Lacks(hostscan.FactDataDirect)
	if slices.ContainsFunc(got.Devices, func(d hostscan.Device) bool { return d.DataDirectOf != nil }) || !strings.Contains(reason, "root") {
		t.Errorf("a function is paired, or the reason is wrong: %q", reason)
	}
}

func TestAGraceGPUImpliesTheArchitecture(t *testing.T) {
	h := hosttest.GH200(t)
	h.Arch = ""
	h.AddGap("the source does not name it", hostscan.FactArch)
	if err := h.Normalize(); err != nil {
		t.Fatal(err)
	}
	if _, lacks := h.Lacks(hostscan.FactArch); h.Arch != "aarch64" || lacks {
		t.Errorf("the architecture is %q, with the gaps %v", h.Arch, h.Unknown)
	}
}

func TestImpossibleGraceFactsAreRefused(t *testing.T) {
	for want, spoil := range map[string]func(gpu0, gpu1 *hostscan.Device){
		"cannot have the memory node 0:":  func(gpu0, _ *hostscan.Device) { gpu0.MemoryNodes = []hostscan.NodeID{0} },
		"cannot have the memory node 99:": func(gpu0, _ *hostscan.Device) { gpu0.MemoryNodes = []hostscan.NodeID{99} },
		"cannot have the memory node 10:": func(gpu0, gpu1 *hostscan.Device) { gpu0.MemoryNodes = gpu1.MemoryNodes },
		"data_direct_of":                  func(gpu0, gpu1 *hostscan.Device) { gpu0.DataDirectOf = &gpu1.Address },
	} {
		h := hosttest.GB200(t)
		spoil(hosttest.Nth(h, hostscan.KindGPU, 0), hosttest.Nth(h, hostscan.KindGPU, 1))
		if err := h.Normalize(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

// A guest, which validate scans, chooses its own firmware tables and vital product data.
func FuzzGraceTables(f *testing.F) {
	h := hosttest.GB300(f)
	sysfs := hosttest.Sysfs(h)
	table, vpd := sysfs.MapFS[hosttest.SRATPath], sysfs.MapFS[sysfs.Dir(hosttest.Nth(h, hostscan.KindNIC, 0).Address)+"/vpd"]
	f.Add(table.Data, vpd.Data)
	f.Add(table.Data[:60], vpd.Data[:30])
	f.Fuzz(func(t *testing.T, tableData, vpdData []byte) {
		table.Data, vpd.Data = tableData, vpdData
		if got := mustRead(t, sysfs); len(got.Devices) != len(h.Devices) {
			t.Errorf("%d of %d devices are left", len(got.Devices), len(h.Devices))
		}
	})
}

func TestHwlocsMarkGivesAGPUItsNodes(t *testing.T) {
	// hwloc gives a GPU's node the CPUs beside it, and may list it first.
	nodes := `<object type="NUMANode" subtype="GPUMemory" os_index="1" cpuset="0x1" nodeset="0x2"><info name="PCIBusID" value="0009:01:00.0"/></object>` +
		`<object type="NUMANode" os_index="0" cpuset="0x1" nodeset="0x1" local_memory="1073741824"/>`
	h, err := hostscan.ReadHwloc(strings.NewReader(`<topology version="2.0"><object type="Machine"><object type="Package" os_index="0" nodeset="0x3">` + nodes +
		`<object type="Core"><object type="PU" os_index="0"/></object>` +
		`<object type="Bridge"><object type="PCIDev" pci_busid="0009:01:00.0" pci_type="0302 [10de:2342] [10de:0000] a1"/></object></object></object></topology>`))
	if err != nil {
		t.Fatal(err)
	}
	if _, lacks := h.Lacks(hostscan.FactMemoryNodes); !slices.Equal(h.Devices[0].MemoryNodes, []hostscan.NodeID{1}) || len(h.Node(0).Cores) != 1 || !lacks {
		t.Errorf("the GPU is %+v, the nodes %+v, and the gaps %v", h.Devices[0], h.Nodes, h.Unknown)
	}
}
