package lspci

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
)

var (
	//go:embed testdata/invented-switch.vvv.txt
	listing string
	//go:embed testdata/invented-switch.tv.txt
	tree string
)

func parse(t *testing.T, text string) *hostscan.Host {
	t.Helper()
	h, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func endpoints(h *hostscan.Host) (lines []string) {
	for _, d := range h.Devices {
		if d.Kind() != hostscan.KindBridge {
			lines = append(lines, fmt.Sprint(d.Address, " ", d.Kind(), " ", d.Parent))
		}
	}
	return lines
}

func TestListing(t *testing.T) {
	h := parse(t, listing)
	equal(t, []string{
		"0000:00:00.0 other <nil>", "0000:03:00.0 gpu 0000:02:00.0", "0000:04:00.0 nic 0000:02:01.0",
		"0000:05:00.0 nic 0000:02:01.0", "0000:80:00.0 fabric <nil>",
	}, endpoints(h))
	equal(t, hostscan.Device{
		Address: hostscan.Address{Bus: 3}, Parent: &hostscan.Address{Bus: 2}, Class: 0x0302, ID: hostscan.ID{Vendor: 0x10de, Device: 0x2330},
		Node: new(hostscan.NodeID(0)), IOMMUGroup: new(5), Driver: "vfio-pci",
		MaxLink: hostscan.Link{Speed: 32, Width: 16}, Link: hostscan.Link{Speed: 2.5, Width: 16},
		BARs:   []hostscan.BAR{{Index: 2, Size: 128 * hostscan.GiB, Start: 0x210000000000, Is64Bit: true, Prefetchable: true}},
		Config: &hostscan.Config{Express: &hostscan.Express{MaxPayload: 256, MaxReadRequest: 4096, RelaxedOrdering: true, Atomics: true}},
	}, h.OfKind(hostscan.KindGPU)[0])
	nics := h.OfKind(hostscan.KindNIC)
	equal(t, &hostscan.ATS{Enabled: true}, nics[0].Config.ATS)
	equal(t, []hostscan.BAR{{Size: 32 * hostscan.MiB, Is64Bit: true, Prefetchable: true, Unassigned: true}}, nics[0].BARs)
	equal(t, &nics[0].Address, nics[1].PF)
	equal(t, &hostscan.ACS{Supported: 0b111, Enabled: 0b101}, h.Device(*nics[0].Parent).Config.ACS)
	equal(t, "1000:0072", h.Switches(nics[0].Address)[0].Subsystem.String())
}

func TestTree(t *testing.T) {
	equal(t, []string{
		"0000:00:00.0 other <nil>", "0000:03:00.0 gpu 0000:02:00.0", "0000:03:00.1 other 0000:02:00.0",
		"0000:04:00.0 nic 0000:02:01.0", "0000:05:00.0 nic 0000:02:01.0",
		"0001:81:00.0 fabric 0001:80:01.0", "0001:82:00.0 other 0001:80:02.0",
	}, endpoints(parse(t, tree)))
}

func TestWhiteSpaceDoesNotMatter(t *testing.T) {
	for _, text := range []string{listing, tree} {
		equal(t, parse(t, text), parse(t, regexp.MustCompile(`[ \t]+`).ReplaceAllString(text, " ")))
	}
}

func TestHiddenCapabilitiesAreUnknown(t *testing.T) {
	for reason, details := range map[string]string{
		"denied":  "Control: I/O-\nStatus: Cap+\nNUMA node: 1\nCapabilities: <access denied>\n\n",
		"-v does": "Flags: bus master, NUMA node 1, IOMMU group 3\nCapabilities: [60] Express Endpoint, MSI 00\n\n",
		"cut off": "Control: I/O-\nStatus: Cap+\nNUMA node: 1\nCapabilities: [40] Power Management version 3\n",
	} {
		h := parse(t, "0000:00:06.0 Ethernet controller [0200]: Acme Card [15b3:1021] (rev 01)\n"+details)
		d := h.Devices[0]
		if why, _ := h.Lacks(hostscan.FactConfig); d.Config != nil || !strings.Contains(why, reason) || d.Kind() != hostscan.KindNIC || *d.Node != 1 {
			t.Errorf("%s: %+v, because %q", reason, d, why)
		}
	}
}

func TestIdentify(t *testing.T) {
	for description, want := range map[string]string{
		"10de:2330 (rev a1)":                                 "10de:2330",
		"Device 10de:2330":                                   "10de:2330",
		"Device [10de:2330]":                                 "10de:2330",
		"NVIDIA Corporation GH100 [H100] [10de:2330]":        "10de:2330",
		"NVIDIA Corporation GH100 [H100] (rev a1)":           "10de:0000",
		"Advanced Micro Devices, Inc. [AMD/ATI] Device 74a1": "1002:74a1",
		"Acme Device 1234":                                   "0000:0000",
	} {
		equal(t, want, identify(description).id.String())
	}
}

func offset(t *testing.T, text, part string) int {
	t.Helper()
	i := strings.Index(text, part)
	if i < 0 {
		t.Fatalf("the sample has no %q", part)
	}
	return i
}

func TestCutsAreRefused(t *testing.T) {
	refused := func(text string) {
		t.Helper()
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), "cut o") {
			t.Errorf("got %v for\n%s", err, text)
		}
	}
	for end := offset(t, listing, "00:01.0") + len("00:01.0 PCI bridge: I"); end < offset(t, listing, "04:00.0"); end++ {
		refused(listing[:end])
	}
	refused(listing[:offset(t, listing, "ATSCtl")])
	refused(listing[offset(t, listing, "Control"):])
	refused(listing[offset(t, listing, "03:00.0"):])
	for end := len("-+-[0000:00]-"); end <= strings.LastIndex(tree, `\`); end++ {
		refused(tree[:end])
	}
	refused(tree[offset(t, tree, "\n"):])
}

func TestACutBetweenTreesIsNoted(t *testing.T) {
	reason, _ := parse(t, listing[:offset(t, listing, "80:00.0")]).Lacks(hostscan.FactDevices)
	if !strings.Contains(reason, "0000:05:00.0 is the machine's last") {
		t.Errorf("the note is %q", reason)
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(listing))
	f.Add([]byte(tree))
	f.Fuzz(func(t *testing.T, text []byte) {
		if h, err := Parse(text); err == nil && len(h.Devices) == 0 {
			t.Error("a machine without devices was accepted")
		}
	})
}

func TestADataDirectFunctionFindsItsNIC(t *testing.T) {
	var text string
	for i, function := range [][2]string{{"1023", "a"}, {"1023", "b"}, {"2100", "b"}, {"2100", "c"}} {
		text += fmt.Sprintf("0000:00:%02x.0 Infiniband controller [0207]: Mellanox Technologies Device [15b3:%s]\n"+
			"\tControl: I/O- Mem+\n\tStatus: Cap+\n\tCapabilities: [48] Vital Product Data\n\t\tRead-only fields:\n"+
			"\t\t\t[V3] Vendor specific: %s\n\t\tEnd\n\n", i, function[0], function[1])
	}
	equal(t, nil, parse(t, text).Devices[2].DataDirectOf) // it is no Grace host
	h := parse(t, text+"0000:00:04.0 3D controller [0302]: NVIDIA Corporation Device [10de:31c2]\n\tControl: I/O- Mem+\n\tStatus: Cap-\n\n")
	equal(t, &h.Devices[1].Address, h.Devices[2].DataDirectOf)
	if _, lacks := h.Lacks(hostscan.FactDataDirect); h.Devices[3].DataDirectOf != nil || !lacks {
		t.Errorf("a function without a NIC: %+v, with the gaps %v", h.Devices[3], h.Unknown)
	}
}
