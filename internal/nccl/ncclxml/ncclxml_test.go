package ncclxml

import (
	_ "embed"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
)

//go:embed testdata/invented-switch.xml
var sample string

func TestParse(t *testing.T) {
	h, err := Parse([]byte(sample))
	if err != nil {
		t.Fatal(err)
	}
	gpus, nics := h.OfKind(hostscan.KindGPU), h.OfKind(hostscan.KindNIC)
	if len(gpus) != 3 || len(nics) != 1 {
		t.Fatalf("%d GPUs and %d NICs, want 3 and 1", len(gpus), len(nics))
	}
	nic := nics[0]
	for i, want := range []hostscan.PathClass{hostscan.PIX, hostscan.PathUnknown, hostscan.SYS} {
		if got := h.Path(gpus[i].Address, nic.Address); got != want {
			t.Errorf("GPU%d to the NIC is %s, want %s", i, got, want)
		}
	}
	want := &hostscan.RDMA{Name: "mlx5_0", Ports: []hostscan.RDMAPort{{Number: 1, Gbps: 200}, {Number: 2, Gbps: 100}}}
	if diff := cmp.Diff(want, nic.RDMA); diff != "" {
		t.Error(diff)
	}
	if nic.MaxLink != (hostscan.Link{Speed: 16, Width: 8}) || gpus[2].MaxLink != (hostscan.Link{}) {
		t.Errorf("the links are %s and %s", nic.MaxLink, gpus[2].MaxLink)
	}
	if got := h.Switches(nic.Address)[0].Subsystem.String(); got != "1000:0072" {
		t.Errorf("the switch has the subsystem %s", got)
	}
	for _, d := range h.Devices {
		if d.Address.MadeUp() == strings.Contains(sample, d.Address.String()) {
			t.Errorf("%s: made up is %t", d.Address, d.Address.MadeUp())
		}
	}
}

func TestEveryCutIsRefused(t *testing.T) {
	for end := range len(strings.TrimSpace(sample)) {
		if _, err := Parse([]byte(sample[:end])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Fatalf("the first %d bytes give %v", end, err)
		}
	}
}

func TestBadFiles(t *testing.T) {
	for want, text := range map[string]string{
		"several machines": sample + sample,
		"no <cpu>":         `<system version="1"/>`,
		"numaid":           strings.Replace(sample, `numaid="1"`, "", 1),
		"busid":            strings.Replace(sample, "0000:41:00.0", "41", 1),
		"listed twice":     strings.Replace(sample, "0000:41:00.0", "0000:13:00.0", 1),
		"the vendor":       strings.Replace(sample, "0x10de", "nvidia", 1),
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, text []byte) {
		if h, err := Parse(text); err == nil && h.Normalize() != nil {
			t.Error("an impossible machine was accepted")
		}
	})
}
