package hostcheck_test

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// graceScene readies h for a guest of its first GPU and that one's NIC.
func graceScene(t *testing.T, h *hostscan.Host) *scene {
	generated, err := generator.New(h, generator.Spec{Devices: []string{"gpu0", "nearest-nics"}, Hugepages: guest.HugepagesNone})
	if err != nil {
		t.Fatal(err)
	}
	g, _ := libvirt.Read(generated.DomainXML())
	s := &scene{h, g, hostcheck.Stack{
		Daemon:  &hostcheck.Daemon{Libvirt: version.Number{Major: 12, Minor: 7}, QEMU: version.Number{Major: 11, Minor: 1}},
		Modules: &hostcheck.Modules{Index: hosttest.GraceModules},
	}}
	for _, a := range g.Addresses() {
		h.Device(a).Driver = hostcheck.GuestDriver(*h.Device(a))
	}
	h.Node(2).Memory, h.Processor.AddressBits = new(hostscan.Size(0)), 48
	return s
}

func TestEachFaultOfAGraceHostIsFound(t *testing.T) {
	const gpu = " 0008:01:00.0"
	without := func(text string) func(*scene) {
		return func(s *scene) { s.stack.Modules.Index = strings.ReplaceAll(s.stack.Modules.Index, text, "other") }
	}
	for name, c := range map[string]struct {
		spoil func(*scene)
		want  string
	}{
		"ready":          {func(*scene) {}, ""},
		"plain vfio-pci": {func(s *scene) { s.gpu0().Driver = "vfio-pci" }, "fail device.driver" + gpu},
		"a driver from before this GPU": {func(s *scene) { without("2941")(s); s.gpu0().Driver = "" },
			"fail kernel.vfio" + gpu + ", warn device.driver" + gpu},
		"a domain that asks for vfio-pci": {func(s *scene) { s.guest.Device(s.gpu0().Address).PlainVFIO = true }, "fail device.driver" + gpu},
		"pages that the kernel lacks": {func(s *scene) {
			s.guest.Cells[0].PageSize, s.guest.Cells[0].Memory, s.guest.Backing.Memfd = hostscan.GiB, hostscan.GiB, true
		}, "fail hugepages.free"},
		"no iommufd":       {without("iommufd"), "fail kernel.iommufd"},
		"modules not read": {func(s *scene) { s.stack.Modules = nil }, "skip kernel.vfio" + gpu + ", skip kernel.iommufd"},
		"Linux 6.17":       {func(s *scene) { s.host.Kernel.Release = "6.17.0" }, "fail iommu.backend"},
		"Linux 6.17 with its vendor's dma-buf": {func(s *scene) {
			s.host.Kernel.Release = "6.17.0"
			s.stack.Modules.Index += "alias symbol:vfio_pci_dma_buf_iommufd_map vfio_pci_core\n"
		}, ""},
		"QEMU 11.0":    {func(s *scene) { s.stack.Daemon.QEMU.Minor = 0 }, "fail iommu.backend"},
		"QEMU 10.2":    {func(s *scene) { s.stack.Daemon.QEMU = version.Number{Major: 10, Minor: 2} }, "fail iommu.backend, fail version.qemu"},
		"libvirt 12.6": {func(s *scene) { s.stack.Daemon.Libvirt.Minor = 6 }, "fail version.libvirt"},
		"memory that NVIDIA's driver holds": {func(s *scene) { s.host.Node(2).Memory, s.gpu0().Driver = new(hostscan.GiB), "nvidia" },
			"warn gpu.host-memory" + gpu + ", warn device.driver" + gpu},
		"memory left behind": {func(s *scene) { s.host.Node(2).Memory = new(hostscan.GiB) }, "fail gpu.host-memory" + gpu},
		"no ATS":             {func(s *scene) { s.host.Kernel.Args = []string{"pci=noats"} }, "fail kernel.args"},
		"a window of 3 TiB":  {func(s *scene) { s.guest.Window = 3 * hostscan.TiB }, "fail mmio.window"},
		"QEMU's own window":  {func(s *scene) { s.guest.Window = 512 * hostscan.GiB }, "fail mmio.window"},
		"the SMMUs off": {func(s *scene) { s.each(func(d *hostscan.Device) { d.IOMMUGroup, d.SMMU = nil, "" }) },
			"fail iommu.enabled, skip iommu.group, skip iommu.reserved"},
	} {
		s := graceScene(t, hosttest.GB200(t))
		c.spoil(s)
		if got := s.outcome(t); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
		for _, f := range hostcheck.Run(s.host, s.guest, s.stack) {
			if regexp.MustCompile(`VT-d|intel_iommu|OVMF|intremap`).MatchString(f.Observed + f.Remedy.String()) {
				t.Errorf("%s: advice for x86: %+v", name, f)
			}
		}
	}
}

func entriesOf(argument string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimPrefix(argument, `pci="config_acs=`), `"`), ";")
}

// boot applies a config_acs argument as Linux does, and puts the first Data Direct function in its GPU's group.
func (s *scene) boot(t *testing.T, argument string) {
	for _, entry := range entriesOf(argument) {
		pattern, port, _ := strings.Cut(entry, "@")
		address, err := hostscan.ParseAddress(port)
		if err != nil {
			t.Fatal(err)
		}
		acs := s.host.Device(address).Config.ACS
		for i, digit := range pattern {
			switch bit := hostscan.ACSFlags(1) << (len(pattern) - 1 - i); digit {
			case '0':
				acs.Enabled &^= bit
			case '1':
				acs.Enabled |= bit
			}
		}
	}
	s.host.Kernel.Args = []string{argument}
	s.host.Device(list.Filter(s.host.Devices, topo.IsDataDirect)[0].Address).IOMMUGroup = s.gpu0().IOMMUGroup
}

func TestThePrintedKernelArgumentOpensDataDirect(t *testing.T) {
	s := graceScene(t, hosttest.GB300(t))
	const earlier = "xxxxx1x@0000:00:00.0"
	s.host.Kernel.Args = []string{"pci=realloc,config_acs=" + earlier}
	failed := hostcheck.Run(s.host, s.guest, s.stack).With(finding.Fail)
	if len(failed) != 1 || failed[0].ID != finding.HostDataDirect {
		t.Fatalf("%+v", failed)
	}
	argument := failed[0].Remedy.String()[strings.LastIndex(failed[0].Remedy.String(), " ")+1:]
	entries := entriesOf(argument)
	// The function's own port, the GPU's, and the root port, as rdma-core has them; for all four cards.
	want := []string{"xx110x1@0008:02:00.0", "xx101x1@0008:02:01.0", "xx111x0@0008:00:00.0"}
	if len(entries) != 13 || !slices.Equal(entries[:3], want) || entries[12] != earlier {
		t.Fatalf("the argument is %s", argument)
	}
	s.boot(t, argument)
	if got := s.outcome(t); got != "" {
		t.Errorf("after a boot with it: %s", got)
	}
}

func TestADataDirectFunctionLeftOnTheHostIsNamed(t *testing.T) {
	s := graceScene(t, hosttest.GB300(t))
	s.guest.Record, s.guest.Devices = nil, slices.DeleteFunc(s.guest.Devices, func(d guest.Device) bool { return topo.IsDataDirect(*s.host.Device(d.Host)) })
	if got := s.outcome(t); got != "warn nic.data-direct 0008:03:00.0" {
		t.Error(got)
	}
}

func TestDataDirectIsLeftAloneBesideOtherGPUs(t *testing.T) {
	h := hosttest.GB300(t)
	h.Arch = "x86_64"
	for i := range 4 {
		hosttest.Nth(h, hostscan.KindGPU, i).ID.Device = 0x2901 // a B200
	}
	sysfs := hosttest.Sysfs(hosttest.GB300(t)) // for its vital product data
	maps.Copy(sysfs.MapFS, hosttest.Sysfs(h).MapFS)
	h, err := hostscan.ReadFS(sysfs.MapFS)
	if err != nil {
		t.Fatal(err)
	}
	s := graceScene(t, h)
	if got := s.outcome(t); slices.ContainsFunc(s.guest.HostDevices(h), topo.IsDataDirect) || strings.Contains(got, "data-direct") {
		t.Errorf("the guest has %+v, and the checks say: %s", s.guest.Devices, got)
	}
}

func TestEachFaultOfDataDirectIsFound(t *testing.T) {
	const function = " 0008:03:00.0"
	direct := func(s *scene) *hostscan.Device { return s.host.Device(topo.DataDirectFunctions(s.host)[0].Address) }
	for name, c := range map[string]struct {
		spoil func(*scene)
		want  string
	}{
		"ACS cleared after boot": {func(s *scene) { direct(s).IOMMUGroup = new(999) }, "fail host.data-direct" + function},
		"an isolated guest":      {func(s *scene) { s.guest.Record.Intent.Isolate = guest.On }, "warn host.data-direct" + function},
		"without its NIC":        {func(s *scene) { s.drop(hostscan.KindNIC, 0) }, "warn nic.data-direct" + function},
		"its NIC not known":      {func(s *scene) { direct(s).DataDirectOf = nil }, "skip nic.data-direct" + function},
	} {
		s := graceScene(t, hosttest.GB300(t))
		s.boot(t, `pci="config_acs=xx110x1@0008:02:00.0;xx101x1@0008:02:01.0;xx111x0@0008:00:00.0"`)
		c.spoil(s)
		if got := s.outcome(t); !strings.Contains(got, c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
