package explain

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// topoMatrix prints what nvidia-smi would for a machine in which NIC n shares a switch with GPU n.
func topoMatrix(gpus, nics int, between func(i, j int) string) string {
	var labels []string
	for i := range gpus {
		labels = append(labels, fmt.Sprint("GPU", i))
	}
	for i := range nics {
		labels = append(labels, fmt.Sprint("NIC", i))
	}
	text := "\t" + strings.Join(labels, "\t") + "\tCPU Affinity\n"
	for row, label := range labels {
		text += label
		for column := range labels {
			i, j := min(row, column), max(row, column)
			switch {
			case i == j:
				text += "\tX"
			case j < gpus:
				text += "\t" + between(i, j)
			case i < gpus && j-gpus == i:
				text += "\tPIX"
			default:
				text += "\tSYS"
			}
		}
		text += "\n"
	}
	return text
}

func every(cell string) func(i, j int) string { return func(int, int) string { return cell } }

func where(holds func(i, j int) bool, then, otherwise string) func(i, j int) string {
	return func(i, j int) string {
		if holds(i, j) {
			return then
		}
		return otherwise
	}
}

func nicLog(host string, nics ...int) string {
	using := ""
	for i, nic := range nics {
		using += fmt.Sprintf(" [%d]mlx5_%d:1/IB", i, nic)
	}
	return host + ":1:1 [0] NCCL INFO NET/IB : Using" + using + " [RO]; OOB eth0:10.0.0.1<0>\n" +
		host + ":1:1 [0] NCCL INFO comm 0x1 rank 0 nranks 2 cudaDev 0 busId 90 - Init COMPLETE\n"
}

// graphLog has the rows of NCCL's graph of one machine with four GPUs and no NIC.
func graphLog(between func(i, j int) string) string {
	text := ""
	for i := range 4 {
		text += fmt.Sprintf("vm:1:1 [0] NCCL INFO GPU/0-%d000 :", i+1)
		for j := range 4 {
			class := between(i, j)
			if i == j {
				class = "LOC"
			}
			text += fmt.Sprintf("GPU/0-%d000 (2/24.0/%s) ", j+1, class)
		}
		text += "\n"
	}
	return text
}

// judged returns the warnings and failures on paths and devices, one a line.
func judged(t *testing.T, text, baseline string) string {
	t.Helper()
	read := func(name, text string) []File {
		if text == "" {
			return nil
		}
		file, err := Read(name, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return []File{file}
	}
	ids := []finding.ID{
		finding.ExplainDevices, finding.ExplainGPULinks, finding.ExplainPeerAccess, finding.ExplainClasses,
		finding.ExplainDistance, finding.SuggestFlatGuest,
	}
	var lines []string
	for _, f := range Judge(read("got", text), read("base", baseline)).Findings {
		if slices.Contains(ids, f.ID) && (f.Status == finding.Warn || f.Status == finding.Fail) {
			lines = append(lines, fmt.Sprintf("%s %s %s: %s", f.Status, f.ID, f.Subject, f.Observed))
		}
	}
	return strings.Join(lines, "\n")
}

func TestPathsAndDevices(t *testing.T) {
	nvlink := every("NV18")
	gpu2 := func(i, j int) bool { return i == 2 || j == 2 }
	bridged := func(i, j int) bool { return i/2 == j/2 }
	p2p := func(cell string) string { return "\tGPU0\tGPU1\nGPU0\tX\tOK\nGPU1\t" + cell + "\tX\n" }
	amd := func(cell string) string { return "GPU0 GPU1\nGPU0 0 " + cell + "\nGPU1 " + cell + " 0\n" }
	for name, c := range map[string]struct{ text, baseline, want string }{
		"NVSwitch":              {topoMatrix(8, 8, nvlink), "", ""},
		"bridges":               {topoMatrix(5, 0, where(bridged, "NV12", "SYS")), "", ""},
		"two groups of four":    {topoMatrix(8, 0, where(func(i, j int) bool { return i/4 == j/4 }, "NV6", "SYS")), "", ""},
		"PCIe only":             {topoMatrix(8, 0, where(bridged, "PIX", "NODE")), "", ""},
		"PCIe only, log":        {graphLog(every("PHB")), "", ""},
		"desktop":               {topoMatrix(3, 0, every("PHB")), "", ""},
		"flat like its host":    {topoMatrix(4, 0, every("PHB")), topoMatrix(4, 0, every("PHB")), ""},
		"storage NICs withheld": {topoMatrix(4, 4, nvlink), topoMatrix(4, 6, nvlink), ""},
		"peers only in pairs":   {topoMatrix(4, 0, where(bridged, "OK", "NS")), "", ""},
		"tables in their order": {p2p("OK") + p2p("NS"), p2p("OK") + p2p("NS"), ""},
		"a mesh":                {topoMatrix(4, 0, where(func(i, j int) bool { return j-i == 2 }, "NS", "OK")), "", ""},
		"bridges elsewhere": {
			onHost("n1", topoMatrix(4, 0, where(bridged, "NV12", "SYS"))) +
				onHost("n2", topoMatrix(4, 0, where(func(i, j int) bool { return j-i == 2 }, "NV12", "SYS"))), "", "",
		},

		"one pair without peer-to-peer": {
			topoMatrix(8, 0, where(func(i, j int) bool { return i == 2 && j == 5 }, "NS", "OK")), "",
			"warn explain.peer-access got: peer-to-peer fails for GPU2 to GPU5 (NS",
		},
		"a host without NVLink": {
			onHost("n1", topoMatrix(4, 4, every("SYS"))) + onHost("n2", topoMatrix(4, 4, nvlink)), "",
			"warn explain.gpu-links n1 in got: its GPUs have less NVLink than those of n2 in got: GPU0 to GPU1 (SYS, not NV18)",
		},
		"a host with fewer NVLinks": {
			onHost("n1", topoMatrix(4, 4, nvlink)) + onHost("n2", topoMatrix(4, 4, every("NV12"))), "", "n2 in got: its GPUs have less NVLink",
		},
		"a host with fewer ranks": {
			onHost("n1", results("n1", 8, 470)) + onHost("n2", results("n2", 7, 470)), results("b", 8, 470),
			"fail explain.devices n2 in got: a GPU is missing",
		},
		"a series on more and more GPUs": {results("a", 2, 300) + results("a", 7, 470) + results("a", 8, 470), results("b", 8, 470), ""},
		"an abridged list of ranks": {
			strings.Replace(results("a", 8, 470), "# Rank 3 ", "# ... ", 1), results("b", 8, 470), "",
		},
		"flat":           {topoMatrix(4, 0, every("PHB")), "", "warn suggestion.flat-guest"},
		"lost NVLink":    {topoMatrix(4, 4, where(gpu2, "NODE", "NV18")), "", "warn explain.gpu-links got: there is no NVLink to GPU2"},
		"fewer NVLinks":  {topoMatrix(4, 4, where(gpu2, "NV16", "NV18")), "", "GPU0 to GPU2 (NV16, not NV18)"},
		"no peer":        {p2p("CNS"), "", "warn explain.peer-access"},
		"lost peer":      {p2p("GNS"), p2p("OK"), "fail explain.peer-access got: peer-to-peer is lost (GNS"},
		"lost XGMI":      {amd("PCIE"), amd("XGMI"), "fail explain.classes got: paths are farther than in base: GPU0 to GPU1 (PCIE, was XGMI)"},
		"no NVLink, log": {graphLog(where(gpu2, "PHB", "NVL")), "", "there is no NVLink to GPU/0-3000"},
		"lost NVL, log":  {graphLog(every("PHB")), graphLog(every("NVL")), "fail explain.classes"},
		"lost GPU":       {topoMatrix(7, 8, nvlink), topoMatrix(8, 8, nvlink), "fail explain.devices got: a GPU is missing"},
		"half a host":    {topoMatrix(4, 4, nvlink), topoMatrix(8, 8, nvlink), "warn explain.devices got: it has 4 GPUs where base has 8, which is right"},
		"lost NIC, log":  {nicLog("a", 0, 1, 3), nicLog("b", 0, 1, 2, 3), "fail explain.devices a in got: a NIC is missing (mlx5_2)"},
		"one host short": {nicLog("a", 0, 1, 2, 3) + nicLog("b", 0, 2, 3), "", "warn explain.devices b in got: a NIC is missing (mlx5_1)"},
	} {
		got := judged(t, c.text, c.baseline)
		if !strings.Contains(got, c.want) || strings.Contains(got, "\n") || c.want == "" && got != "" {
			t.Errorf("%s: want only %q, got:\n%s", name, c.want, got)
		}
	}
	got := judged(t, topoMatrix(8, 7, nvlink), topoMatrix(8, 8, nvlink))
	if !strings.Contains(got, "fail explain.devices got: a NIC is missing") {
		t.Errorf("lost NIC, matrix:\n%s", got)
	}
}

func TestADeviceGoneFromAScanIsNamed(t *testing.T) {
	whole, err := os.ReadFile("../../examples/h200-8gpu-4nic.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []hostscan.Kind{hostscan.KindGPU, hostscan.KindNIC} {
		base, err := Read("base", bytes.NewReader(whole))
		if err != nil {
			t.Fatal(err)
		}
		h := *base.layouts[0].host
		gone := h.OfKind(kind)[1].Address
		h.Devices = slices.DeleteFunc(slices.Clone(h.Devices), func(d hostscan.Device) bool { return d.Address == gone })
		var got File
		section{File: &got, name: "got"}.addDump(&h)
		list := checkDevices(got.inventories(), base.inventories()).With(finding.Fail)
		if len(list) != 1 || !strings.Contains(list[0].Observed, gone.String()) {
			t.Errorf("%s: %+v", kind, list)
		}
	}
}

func TestNCCLsXMLKnowsTheNode(t *testing.T) {
	const xml = `<system version="1"><cpu numaid="0">
<pci busid="0000:10:00.0" class="0x030200" vendor="0x10de" device="0x20b2"/>
<pci busid="0000:21:00.0" class="0x020700" vendor="0x15b3" device="0x101b"/>
</cpu></system>`
	if got := judged(t, xml, ""); !strings.Contains(got, "GPU0 (PHB or NODE)") {
		t.Error(got)
	}
}

func TestAMatrixInDoubtIsNotJudged(t *testing.T) {
	cut := strings.ReplaceAll(topoMatrix(2, 2, every("NV18")), "\tNIC1\tCPU Affinity", "")
	if _, err := Read("got", strings.NewReader(cut)); err == nil || !strings.Contains(err.Error(), "cut off on the right") {
		t.Errorf("alone: %v", err)
	}
	if got := judged(t, nicLog("a", 0)+cut, topoMatrix(2, 2, every("NV18"))); got != "" {
		t.Errorf("beside a log: %s", got)
	}
}

func TestTheTokenPCIeLinkOfAGraceGPUIsNotCalledSlow(t *testing.T) {
	const gpu, c2c = "vm:1:1 [0] NCCL INFO + PCI[1.5] - GPU/0-901000 (0)\n", "vm:1:1 [0] NCCL INFO + C2C[447.1] - CPU/0-0\n"
	for log, want := range map[string]finding.Status{gpu: finding.Warn, gpu + c2c: finding.Pass, gpu + c2c + gpu: finding.Pass} {
		if got := explainTexts(t, log).Of(finding.ExplainLinks); len(got) != 1 || got[0].Status != want {
			t.Errorf("%+v, want %s for:\n%s", got, want, log)
		}
	}
}
