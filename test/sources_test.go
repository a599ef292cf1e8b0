package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestDumpsScanWithTheirGPUCount(t *testing.T) {
	for _, file := range corpusFiles(t, "nccl", "sysfs", "lspci") {
		host := open(t, file.path)
		reason, _ := host.Lacks(hostscan.FactClasses)
		if got := fmt.Sprint(len(host.OfKind(hostscan.KindGPU))); got != file.gpus && !strings.Contains(reason, "cannot tell") {
			t.Errorf("%s: %s GPUs, want %s", file.name, got, file.gpus)
		}
	}
}

func TestAHintFileWithoutClassesSaysSo(t *testing.T) {
	out, log := newCLI(t).run(t, 0, "scan", "--from", lab.Corpus(t, "nccl/aws-g5.xml"))
	if !strings.Contains(out, "does not say what kind") || !strings.Contains(log, "cannot tell GPUs from NICs") {
		t.Errorf("%s\n%s", out, log)
	}
}

func TestMatricesOfDumpsEqualThePublishedOnes(t *testing.T) {
	for _, c := range []struct {
		dump, published     string
		equal, undetermined int
	}{
		// Of the 12 verbs devices, two pairs are each one function in the file.
		{"nccl/dgx-a100.xml", "smi/dgx-a100-mlx5.txt", 2*8*12 + 12*11, 0},
		// The tree has no NUMA nodes, so NODE could as well be SYS.
		{"lspci/wrx90-2gpu.tv.txt", "smi/wrx90-2gpu-phb.txt", 4, 8},
	} {
		host := open(t, lab.Corpus(t, c.dump))
		at := addressesByName(host)
		equal, undetermined := 0, 0
		for cell, want := range matrix(read(t, lab.Corpus(t, c.published))) {
			a, okA := at[cell[0]]
			b, okB := at[cell[1]]
			switch got := host.Path(a, b); {
			case want == "X" || strings.HasPrefix(want, "NV") || !okA || !okB:
			case string(got) == want:
				equal++
			case got == hostscan.PathUnknown && want == "NODE":
				undetermined++
			default:
				t.Errorf("%s: %v is %s, published as %s", c.dump, cell, got, want)
			}
		}
		if equal != c.equal || undetermined != c.undetermined {
			t.Errorf("%s: %d cells equal and %d undetermined, want %d and %d", c.dump, equal, undetermined, c.equal, c.undetermined)
		}
	}
}

// addressesByName knows devices by the names that head nvidia-smi's columns.
func addressesByName(host *hostscan.Host) map[string]hostscan.Address {
	at := map[string]hostscan.Address{}
	for i, d := range host.OfKind(hostscan.KindGPU) {
		at[fmt.Sprint("GPU", i)] = d.Address
	}
	for i, d := range host.OfKind(hostscan.KindNIC) {
		at[fmt.Sprint("NIC", i)] = d.Address
		if d.RDMA != nil {
			for name := range strings.SplitSeq(d.RDMA.Name+"+"+d.Name, "+") {
				at[name] = d.Address
			}
		}
	}
	return at
}

func TestLspciListingGeneratesAndIsChecked(t *testing.T) {
	vmtopo, dump := newCLI(t), lab.Corpus(t, "lspci/dell-8h100-8cx7.vvv.txt")
	domain, _ := vmtopo.run(t, 0, "generate", "--from", dump, "--vcpus", "64", "--memory", "512G")
	dom := hosttest.DomainXML(t, []byte(domain))
	host, passed := open(t, dump), map[string]int{}
	for _, dev := range dom.Devices.Hostdevs {
		a := dev.SubsysPCI.Source.Address
		passed[host.Device(hostscan.Address{Bus: uint8(*a.Bus), Slot: uint8(*a.Slot), Function: uint8(*a.Function)}).ID.String()]++
	}
	if want := map[string]int{"10de:2330": 8, "15b3:1021": 8, "10de:22a3": 4}; !maps.Equal(passed, want) {
		t.Errorf("the domain has %v, want %v", passed, want)
	}

	out, _ := vmtopo.run(t, 1, "check", tempFile(t, domain), "--from", dump, "--format", "json")
	var report struct {
		Findings []struct{ ID, Status, Observed string }
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	ats := map[string]int{}
	for _, f := range report.Findings {
		if f.ID == "host.ats" {
			ats[f.Status+": "+f.Observed]++
		}
	}
	if want := map[string]int{"fail: it shows no ATS capability": 8}; !maps.Equal(ats, want) {
		t.Errorf("check reports %v, want %v", ats, want)
	}
}

func TestPastedDumpsReadAsCleanOnes(t *testing.T) {
	for _, file := range corpusFiles(t, "nccl", "lspci") {
		text := strings.NewReplacer("\t", "\u00a0   ", "\n", "\x1b[0m\r\n").Replace(read(t, file.path))
		pasted := "\ufeffOur server:\r\n```console\r\nroot@gpu1:~# cat dump\r\n" + text + "\r\nroot@gpu1:~# \r\n```\r\nWhy is it slow?"
		if diff := cmp.Diff(open(t, file.path), open(t, tempFile(t, pasted))); diff != "" {
			t.Errorf("%s: %s", file.name, diff)
		}
	}
}

func TestATarballOnStdin(t *testing.T) {
	path := lab.Corpus(t, "sysfs/hwloc-nec-8ve-2ib.tar.bz2")
	data := read(t, path)
	host, err := source.Open(t.Context(), "-", strings.NewReader(data))
	if err != nil || !cmp.Equal(host, open(t, path)) {
		t.Errorf("it reads otherwise than the file: %v", err)
	}
	if _, err = source.Open(t.Context(), "-", strings.NewReader(data[:len(data)/2])); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Errorf("half of it gives %v", err)
	}
}

func TestScanOverSSHGivesThisMachinesDevices(t *testing.T) {
	vmtopo, sshd := newCLI(t), lab.StartSSHD(t)
	addresses := func(args ...string) (all []string) {
		out, _ := vmtopo.run(t, 0, append([]string{"scan", "--format", "json"}, args...)...)
		for _, d := range open(t, tempFile(t, out)).Devices {
			all = append(all, d.Address.String()+" "+d.ID.String()+" "+d.Driver)
		}
		return all
	}
	if here, there := addresses(), addresses("--from", "ssh://"+sshd.Host); strings.Join(here, "\n") != strings.Join(there, "\n") {
		t.Errorf("here %v, and by SSH %v", here, there)
	}
}

func TestABaseInLatin2KeepsItsDiskPath(t *testing.T) {
	domain, _ := newCLI(t).run(t, 0, "generate", "--from", hosttest.ExamplePath("h200-8gpu-4nic.json"), "--base", "../testdata/latin2.xml")
	if !strings.Contains(domain, "/images/łódź.qcow2") {
		t.Errorf("the disk has another path:\n%s", domain)
	}
}

// describedServer has DMI, a default hugepage size and L3 caches.
func describedServer(t *testing.T) string {
	shape := hosttest.Shape{Sockets: 2, NodesPerSocket: 1, CoresPerNode: 2, Threads: 2, NodeMemory: hostscan.TiB}
	f := hosttest.WholeSysfs(hosttest.New(shape).RootBus(0, hosttest.GPU()).Host(t))
	f.Symlink("sys/class/dmi/id", "sys/devices/virtual/dmi/id")
	for file, text := range map[string]string{
		"sys_vendor": "Acme\x1b[2J", "bios_vendor": "Firmly", "bios_version": "2.1", "bios_date": "01/31/2025",
		"product_serial": "SECRET-1", "product_uuid": "SECRET-2", "board_serial": "SECRET-3",
	} {
		f.Put("sys/devices/virtual/dmi/id/"+file, "%s", text)
	}
	f.Put("proc/meminfo", "MemTotal: 2147483648 kB\nHugepagesize: 2048 kB")
	// The cores of the second socket have a cache each.
	f.Put("sys/devices/system/cpu/cpu2/cache/index3/shared_cpu_list", "2,6")
	f.Put("sys/devices/system/cpu/cpu3/cache/index3/shared_cpu_list", "3,7")
	return f.Write(t)
}

func l3Groups(h *hostscan.Host) (groups []hostscan.CPU) {
	for _, node := range h.Nodes {
		for _, core := range node.Cores {
			if core.L3 != nil {
				groups = append(groups, *core.L3)
			}
		}
	}
	return groups
}

func TestScanShowsMakerProductAndBIOSAndNoSerialNumber(t *testing.T) {
	vmtopo, folder := newCLI(t), describedServer(t)
	tree, log := vmtopo.run(t, 0, "scan", "--from", folder)
	if !strings.HasPrefix(tree, "Acme, Invented,") || !strings.Contains(tree, "\nBIOS: Firmly 2.1 01/31/2025\n") || log != "" {
		t.Errorf("scan shows:\n%s\n%s", tree, log)
	}
	saved, _ := vmtopo.run(t, 0, "scan", "--from", folder, "--format", "json")
	if strings.Contains(tree+saved, "SECRET") {
		t.Errorf("a serial number shows:\n%s\n%s", tree, saved)
	}
	h := open(t, tempFile(t, saved))
	if h.DefaultHugepageSize != 2*hostscan.MiB || !slices.Equal(l3Groups(h), []hostscan.CPU{0, 0, 2, 3}) {
		t.Errorf("the default hugepage has %s, and the L3 groups are %v", h.DefaultHugepageSize, l3Groups(h))
	}
}

func TestGHWReadsOnlyPlainFilesInTheFolder(t *testing.T) {
	for name, replace := range map[string]func(path string) error{
		"a link to a whole file outside": func(path string) error {
			outside := filepath.Join(t.TempDir(), "file")
			return errors.Join(os.Rename(path, outside), os.Symlink(outside, path))
		},
		"a pipe":        func(path string) error { return errors.Join(os.Remove(path), syscall.Mkfifo(path, 0o644)) },
		"an empty file": func(path string) error { return os.Truncate(path, 0) },
		"a large file":  func(path string) error { return os.Truncate(path, 1<<20) },
	} {
		folder := describedServer(t)
		for _, file := range []string{"sys/class/dmi/id/sys_vendor", "proc/meminfo"} {
			if err := replace(filepath.Join(folder, file)); err != nil {
				t.Fatal(err)
			}
		}
		h := open(t, folder)
		if h.Maker != "" || h.DefaultHugepageSize != 0 || h.BIOS.Version != "2.1" {
			t.Errorf("%s: maker %q, default hugepage %s, BIOS %v", name, h.Maker, h.DefaultHugepageSize, h.BIOS)
		}
	}
}

func TestHwlocGivesL3Groups(t *testing.T) {
	for _, cache := range []string{`type="L3Cache"`, `type="Cache" depth="3"`} { // the second is version 1's
		core := func(cpu int) string {
			return fmt.Sprintf(`<object type="Core"><object type="PU" os_index="%d"/></object>`, cpu)
		}
		export := `<topology><object type="Machine" cpuset="0xf">` +
			"<object " + cache + ">" + core(0) + core(1) + "</object>" +
			"<object " + cache + ">" + core(2) + core(3) + "</object></object></topology>"
		if got := l3Groups(open(t, tempFile(t, export))); !slices.Equal(got, []hostscan.CPU{0, 0, 2, 2}) {
			t.Errorf("%s: the L3 groups are %v", cache, got)
		}
	}
}
