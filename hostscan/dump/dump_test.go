package dump_test

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

const (
	listingFile = "internal/lspci/testdata/invented-switch.vvv.txt"
	treeFile    = "internal/lspci/testdata/invented-switch.tv.txt"
	ncclFile    = "../../internal/nccl/ncclxml/testdata/invented-switch.xml"
	hwlocExport = `<topology version="2.0"><object type="Machine">` +
		`<object type="PCIDev" pci_busid="0000:00:01.0" pci_type="0302 [10de:2330] [10de:0001] a1"/></object></topology>`
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func read(t *testing.T, data string) *hostscan.Host {
	t.Helper()
	return must(dump.Read(strings.NewReader(data)))(t)
}

func readFolder(t *testing.T, dir string) *hostscan.Host {
	t.Helper()
	return must(dump.ReadFolder(dir))(t)
}

func file(t *testing.T, path string) string {
	t.Helper()
	return string(must(os.ReadFile(path))(t))
}

func tarball(t *testing.T, tree fs.FS) string {
	var data strings.Builder
	w := tar.NewWriter(&data)
	if err := errors.Join(w.AddFS(tree), w.Close()); err != nil {
		t.Fatal(err)
	}
	return data.String()
}

func gzipped(t *testing.T, text string) string {
	var data strings.Builder
	w := gzip.NewWriter(&data)
	if _, err := io.WriteString(w, text); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return data.String()
}

func pasted(text string) string {
	text = strings.NewReplacer("\t", "\u00a0   ", "\n", "\x1b[0m\r\n").Replace(text)
	return "\ufeffOur server:\r\n```console\r\nroot@gpu1:~# cat dump\r\n" + text + "\r\nroot@gpu1:~# \r\n```\r\nWhy is it slow?"
}

func TestEveryTextReadsAlikeWhenGzippedOrPasted(t *testing.T) {
	for name, text := range map[string]string{
		"a saved scan": file(t, hosttest.ExamplePath("h200-8gpu-4nic.json")),
		"hwloc":        hwlocExport,
		"NCCL":         file(t, ncclFile),
		"lspci -vvv":   file(t, listingFile),
		"lspci -tv":    file(t, treeFile),
	} {
		h := read(t, text)
		if len(h.OfKind(hostscan.KindGPU)) == 0 || !dump.IsTopology([]byte(text)) {
			t.Errorf("%s gives no GPU, or is not recognised", name)
		}
		for _, changed := range []string{gzipped(t, text), pasted(text)} {
			if diff := cmp.Diff(h, read(t, changed)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}

func TestASosReportReadsAsItsListing(t *testing.T) {
	listing := file(t, listingFile)
	report := tarball(t, fstest.MapFS{"sosreport-gpu1/sos_commands/pci/lspci_-nnvv": {Data: []byte(listing)}})
	if diff := cmp.Diff(read(t, listing), read(t, report)); diff != "" {
		t.Error(diff)
	}
}

func TestATarballReadsAsItsFolder(t *testing.T) {
	folder := describedServer(t)
	h := readFolder(t, folder)
	if h.Maker != "Acme" || h.DefaultHugepageSize != 2*hostscan.MiB || !slices.Equal(l3Groups(h), []hostscan.CPU{0, 0, 2, 3}) {
		t.Errorf("maker %q, default hugepage %s, L3 groups %v", h.Maker, h.DefaultHugepageSize, l3Groups(h))
	}
	h.DefaultHugepageSize = 0 // which only a folder tells
	if diff := cmp.Diff(h, read(t, gzipped(t, tarball(t, os.DirFS(folder))))); diff != "" {
		t.Error(diff)
	}
}

func TestACutOffFileIsRefused(t *testing.T) {
	for name, data := range map[string]string{
		"a saved scan": file(t, hosttest.ExamplePath("h200-8gpu-4nic.json")),
		"hwloc":        hwlocExport,
		"NCCL":         file(t, ncclFile),
		"a tarball":    gzipped(t, tarball(t, os.DirFS(describedServer(t)))),
	} {
		if _, err := dump.Read(strings.NewReader(data[:len(data)*3/4])); err == nil || !strings.Contains(err.Error(), "cut off") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}

func TestOtherTextIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"```\n```\n":           "it is empty",
		"hello":                "it is neither",
		`<domain type="kvm"/>`: "a libvirt domain",
		"<topology></machine>": "not valid hwloc XML",
		`{"format": "vmtopo-host", "version": 1} {}`: "not valid JSON",
	} {
		if _, err := dump.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// describedServer has DMI, a default hugepage size and L3 caches.
func describedServer(t *testing.T) string {
	shape := hosttest.Shape{Sockets: 2, NodesPerSocket: 1, CoresPerNode: 2, Threads: 2, NodeMemory: hostscan.TiB}
	f := hosttest.WholeSysfs(hosttest.New(shape).RootBus(0, hosttest.GPU()).Host(t))
	f.Symlink("sys/class/dmi/id", "sys/devices/virtual/dmi/id")
	f.Put("sys/devices/virtual/dmi/id/sys_vendor", "Acme")
	f.Put("sys/devices/virtual/dmi/id/bios_version", "2.1")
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

func TestAScanGoesOnWithoutAMakerOrPageSizeThatIsNoPlainFile(t *testing.T) {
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
		h := readFolder(t, folder)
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
		if got := l3Groups(read(t, export)); !slices.Equal(got, []hostscan.CPU{0, 0, 2, 2}) {
			t.Errorf("%s: the L3 groups are %v", cache, got)
		}
	}
}
