package test

import (
	"bytes"
	"encoding/xml"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/memfs"
	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/report/render"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// Any input may be refused. One that is accepted must be fit for all that comes after its parser.

func savedScan(t testing.TB, h *hostscan.Host) string {
	t.Helper()
	var saved strings.Builder
	if err := h.WriteJSON(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.String()
}

func tinyHost(t testing.TB) *hostscan.Host {
	shape := hosttest.Shape{Sockets: 2, NodesPerSocket: 1, CoresPerNode: 3, Threads: 1, NodeMemory: 64 * hostscan.GiB}
	return hosttest.New(shape).RootBus(1, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1))).Host(t)
}

func useHost(t *testing.T, h *hostscan.Host) {
	t.Helper()
	if _, err := hostscan.ReadJSON(strings.NewReader(savedScan(t, h))); err != nil {
		t.Fatalf("the host's saved scan does not open: %v", err)
	}
	if text := render.Tree(h) + render.Matrix(h); strings.Contains(text, "\x1b") {
		t.Fatalf("a terminal escape is shown: %q", text)
	}
	if err := xml.Unmarshal([]byte(render.Picture(h)), new(struct{})); err != nil {
		t.Fatalf("the picture is not XML: %v", err)
	}
	usePlan(t, h, guest.Spec{})
}

func usePlan(t *testing.T, h *hostscan.Host, spec guest.Spec) {
	t.Helper()
	if domain, err := libvirt.Generate(tenancy.Of(h), spec, plan.Options{}); err == nil {
		if _, err := libvirt.Read(domain.XML); err != nil {
			t.Fatalf("the plan's domain does not open: %v", err)
		}
	}
}

func FuzzSavedScan(f *testing.F) {
	f.Add(strings.Join(strings.Fields(savedScan(f, tinyHost(f))), ""))
	f.Add(`{"format":"vmtopo-host","version":1,"nodes":[],"devices":[{"address":"1:0.0","class":"0302"}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := hostscan.ReadJSON(strings.NewReader(text)); err == nil {
			useHost(t, h)
		}
	})
}

func FuzzHwloc(f *testing.F) {
	f.Add(`<topology version="2.0"><object type="Machine" nodeset="0x1"><object type="Package" os_index="0">
<object type="NUMANode" os_index="0" cpuset="0x7" local_memory="68719476736"><page_type size="4096" count="9"/><page_type size="2097152" count="1"/></object>
<object type="Core"><object type="PU" os_index="0"/></object><object type="Core"><object type="PU" os_index="1"/><object type="PU" os_index="2"/></object></object>
<object type="Bridge" pci_busid="0000:00:01.0" pci_type="0604 [8086:0001] [0000:0000] 00">
<object type="PCIDev" pci_busid="0000:01:00.0" pci_type="0302 [10de:2330] [10de:0001] a1" pci_link_speed="15.75">
<object type="OSDev" name="mlx5_0" osdev_type="3"><info name="Port1State" value="4"/></object></object></object></object>
<distances2 type="NUMANode" kind="5" indexing="os"><indexes>0</indexes><u64values>10</u64values></distances2></topology>`)
	f.Add(`<topology><object type="Machine"><distances latency_base="10"><latency value="1"/></distances><object type="NUMANode" os_index="0"/></object></topology>`)
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := hostscan.ReadHwloc(strings.NewReader(text)); err == nil {
			useHost(t, h)
		}
	})
}

// inMemory copies a tree, since fstest.MapFS follows a loop of links for ever.
func inMemory(tree fstest.MapFS) (*memfs.FS, error) {
	copied := memfs.New()
	var err error
	for _, name := range slices.Sorted(maps.Keys(tree)) {
		switch file := tree[name]; {
		case err != nil:
		case file.Mode.IsDir():
			err = copied.MkdirAll(name)
		case file.Mode.IsRegular():
			err = copied.WriteFile(name, file.Data)
		default:
			err = copied.Symlink(string(file.Data), name)
		}
	}
	return copied, err
}

// FuzzSysfs replaces one file's content or one link's target.
func FuzzSysfs(f *testing.F) {
	tree := hosttest.Sysfs(tinyHost(f)).MapFS
	names := slices.Sorted(maps.Keys(tree))
	for i, name := range names {
		f.Add(uint(i), tree[name].Data[:min(len(tree[name].Data), 512)])
	}
	f.Fuzz(func(t *testing.T, which uint, data []byte) {
		changed, name := maps.Clone(tree), names[which%uint(len(names))]
		changed[name] = &fstest.MapFile{Data: data, Mode: tree[name].Mode}
		copied, err := inMemory(changed)
		if err != nil {
			return
		}
		if h, err := hostscan.ReadFS(copied); err == nil {
			useHost(t, h)
		}
	})
}

func FuzzConfigSpace(f *testing.F) {
	h := tinyHost(f)
	tree := hosttest.Sysfs(h)
	for _, d := range h.Devices {
		f.Add(tree.MapFS[tree.Dir(d.Address)+"/config"].Data[:0x160])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := pciconfig.Open(bytes.NewReader(data))
		if err != nil {
			return
		}
		for id, at := range map[byte]pciconfig.Offset{0x10: s.Express, 0x0d: s.ACS, 0x0f: s.ATS} {
			if at != 0 && data[at] != id {
				t.Fatalf("capability %#x is not at %#x", id, at)
			}
		}
	})
}

func FuzzAddressAndSize(f *testing.F) {
	for _, seed := range []string{"0000:17:00.0", "0x17:1F.7", "1.5TiB", "512 G", "256M:4G:2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if a, err := hostscan.ParseAddress(text); err == nil {
			if again, err := hostscan.ParseAddress(a.String()); err != nil || again != a {
				t.Fatalf("%s reads back as %s, %v", a, again, err)
			}
		}
		if size, err := hostscan.ParseSize(text); err == nil && size > 1024*hostscan.TiB {
			t.Fatalf("%s is accepted", size)
		}
		_, _ = judge.ParseSizes(text)
	})
}

func FuzzSpec(f *testing.F) {
	h := tinyHost(f)
	f.Add("version: 1\nname: a\ndevices: &d [gpu0, nics]\nswitches: mirror\nvcpus: 2\nmemory: 8G\nhugepages: 2M\ndisks: [/a.qcow2]\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "base") || strings.ContainsAny(text, "\\\x00!") {
			t.Skip("it could name a base, which is a file of this machine")
		}
		if options, err := settings.Load("-", nil, strings.NewReader(text)); err == nil {
			usePlan(t, h, options.Spec)
		}
	})
}

func fuzzDomain(f *testing.F, use func(t *testing.T, h *hostscan.Host, text string)) {
	h := tinyHost(f)
	domain, err := libvirt.Generate(tenancy.Of(h), guest.Spec{Disks: []guest.Disk{{Path: "/a.qcow2"}}}, plan.Options{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(domain.XML))
	f.Add(`<domain type="kvm" xmlns:a="b"><name>a</name><metadata><a:b/></metadata><memory>9</memory><os><type machine="q35">hvm</type></os><devices>` +
		`<controller type="pci" index="1" model="pcie-root-port"/><hostdev mode="subsystem" type="pci"><source><address bus="3" slot="0" function="0"/></source></hostdev></devices></domain>`)
	f.Fuzz(func(t *testing.T, text string) {
		if decoded, err := input.Decode([]byte(text)); err == nil {
			use(t, h, string(decoded))
		}
	})
}

func FuzzBaseDomain(f *testing.F) {
	fuzzDomain(f, func(t *testing.T, h *hostscan.Host, text string) { usePlan(t, h, guest.Spec{Base: []byte(text)}) })
}

func FuzzAuditAndManifest(f *testing.F) {
	fuzzDomain(f, func(t *testing.T, h *hostscan.Host, text string) {
		g, err := libvirt.Read(text)
		if err != nil {
			return
		}
		if _, err := app.AuditLayout(h, g).Render("html", false); err != nil {
			t.Fatal(err)
		}
	})
}

func FuzzDomainDiff(f *testing.F) {
	fuzzDomain(f, func(t *testing.T, _ *hostscan.Host, text string) {
		root, err := xmltree.Parse(text)
		if err != nil {
			return
		}
		if root.String() != text {
			t.Fatalf("unedited, it comes back as:\n%s", root)
		}
		_, _ = domaindiff.Diff(text, text)
		_, _ = domaindiff.Diff("<domain><name>a</name><devices/></domain>", text)
		_, _ = domaindiff.MovedNICs(text, text)
	})
}

func FuzzPartitions(f *testing.F) {
	f.Add(`{"partitionInfo":[{"partitionId":1,"gpuInfo":[{"physicalId":2},{"pciBusId":"00000000:18:00.0"}]}]}`, "GPU 00000000:2A:00.0\n    Module Id : 2\n")
	f.Fuzz(func(t *testing.T, list, smi string) {
		all, _ := settings.ParsePartitions([]byte(list), []byte(smi))
		for _, p := range all {
			if len(p.GPUs) == 0 || !slices.IsSortedFunc(p.GPUs, hostscan.Address.Compare) {
				t.Fatalf("partition %+v", p)
			}
		}
	})
}

func FuzzBaseline(f *testing.F) {
	f.Add(strings.Join(strings.Fields(read(f, "../testdata/v1/baseline.json")), " "))
	f.Fuzz(func(t *testing.T, text string) {
		if b, err := judge.ParseBaseline("-", []byte(text), "all_reduce"); err == nil && len(b.Results) == 0 {
			t.Fatal("a baseline without results is accepted")
		}
		recordings, _ := judge.Saved([]byte(text))
		for _, r := range recordings {
			r.Against("", r.String(), r)
		}
	})
}
