package hostscan_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/jaypipes/ghw"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestPath(t *testing.T) {
	h := nested(t)
	gpus, nics := h.OfKind(hostscan.KindGPU), h.OfKind(hostscan.KindNIC)
	for want, other := range map[hostscan.PathClass]hostscan.Device{
		hostscan.PIX: gpus[1], hostscan.PXB: gpus[0], hostscan.PHB: h.OfKind(hostscan.KindNVMe)[0], hostscan.NODE: gpus[2], hostscan.SYS: gpus[3],
	} {
		if got, back := h.Path(nics[0].Address, other.Address), h.Path(other.Address, nics[0].Address); got != want || back != want {
			t.Errorf("to %s: %s and back %s, want %s", other.Address, got, back, want)
		}
	}
	for i := range h.Devices {
		h.Devices[i].Node = nil
	}
	if got := h.Path(nics[0].Address, gpus[3].Address); got != hostscan.PathUnknown {
		t.Errorf("without nodes the class is %s", got)
	}
}

func TestParseAddress(t *testing.T) {
	for text, want := range map[string]string{
		"17:00.0": "0000:17:00.0", "00000000:C1:00.1": "0000:c1:00.1", "0x0000:0x3B:0x00.0x0": "0000:3b:00.0", "10000:01:1f.7": "10000:01:1f.7",
		"17:00": "", "17:20.0": "", "17:00.8": "", "100:00.0": "", "": "", "0:0:0:0.0": "",
	} {
		got, err := hostscan.ParseAddress(text)
		if (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%q gives %s, %v; want %q", text, got, err, want)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]hostscan.Size{
		"512G": 512 << 30, "512GiB": 512 << 30, "512 gb": 512 << 30, "1.5T": 3 << 39, "2048kB": 2 << 20,
		"512": 0, "-1G": 0, "1,5T": 0, "99999999999999999999T": 0,
	} {
		if got, err := hostscan.ParseSize(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q gives %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadJSON(t *testing.T) {
	const head = `{"format": "vmtopo-host", "version": 1, `
	for text, want := range map[string]string{
		`{"devices": []}`:                          "not a saved scan",
		`{"format": "vmtopo-host", "version": 2}`:  "upgrade vmtopo",
		head + `"devices": [`:                      "cut off",
		head + `"devics": []}`:                     `unknown field "devics"`,
		head + "\n" + `"nodes": [{"id": "zero"}]}`: "line 2",
		head + `"devices": [{"address": "01:00.0", "class": "0604", "parent": "01:00.0"}]}`: "its own ancestor",
		head + `"devices": [{"address": "01:00.0", "parent": "00:01.0"}]}`:                  "not listed",
		head + `"devices": [{"address": "01:00.0"}, {"address": "01:00.0"}]}`:               "listed twice",
		head + `"devices": [{"address": "01:00.0", "node": 3}]}`:                            "NUMA node 3",
	} {
		if _, err := hostscan.ReadJSON(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestExampleIsSavedAsScanWouldSaveIt(t *testing.T) {
	var saved bytes.Buffer
	if err := hosttest.Example(t).WriteJSON(&saved); err != nil {
		t.Fatal(err)
	}
	if file, _ := os.ReadFile(hosttest.ExamplePath("h200-8gpu-4nic.json")); !bytes.Equal(file, saved.Bytes()) {
		t.Error("reading and writing the example changes it")
	}
}

// ghw reads the same files with code of its own, so agreement checks our reader on a real kernel.
func TestScanOfThisMachineAgreesWithGHW(t *testing.T) {
	if entries, _ := os.ReadDir("/sys/bus/pci/devices"); len(entries) == 0 {
		lab.Skip(t, "this machine shows no PCI devices")
	}
	h, err := hostscan.Scan()
	if err != nil {
		t.Fatal(err)
	}
	pci, err := ghw.PCI(ghw.WithDisableWarnings())
	if err != nil {
		lab.Skip(t, "ghw needs pci.ids: "+err.Error())
	}
	if len(h.Devices) != len(pci.Devices) {
		t.Fatalf("%d devices, and ghw finds %d", len(h.Devices), len(pci.Devices))
	}
	for _, theirs := range pci.Devices {
		address, _ := hostscan.ParseAddress(theirs.Address)
		ours := h.Device(address)
		if ours == nil || ours.ID.String() != theirs.Vendor.ID+":"+theirs.Product.ID || ours.Driver != theirs.Driver {
			t.Errorf("%s: we have %+v, and ghw %v", address, ours, theirs)
		}
	}
	topology, err := ghw.Topology(ghw.WithDisableWarnings())
	if err != nil {
		t.Fatal(err)
	}
	for _, theirs := range topology.Nodes {
		ours := h.Node(hostscan.NodeID(theirs.ID))
		if int64(*ours.Memory) != theirs.Memory.TotalUsableBytes {
			t.Errorf("node %d has %d bytes, and ghw says %d", ours.ID, *ours.Memory, theirs.Memory.TotalUsableBytes)
		}
		for _, core := range theirs.Cores {
			if !slices.Contains(ours.CPUs(), hostscan.CPU(core.LogicalProcessors[0])) {
				t.Errorf("node %d lacks CPU %d", ours.ID, core.LogicalProcessors[0])
			}
		}
	}
}
