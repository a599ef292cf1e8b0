package hostcheck_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
)

// statuses gives what one check finds.
func (s *scene) statuses(id finding.ID) string {
	var all []string
	for _, f := range hostcheck.Run(s.host, s.guest, s.stack).Of(id) {
		all = append(all, string(f.Status))
	}
	return strings.Join(all, " ")
}

// replan generates the domain again, and edits its text by pairs of old and new.
func (s *scene) replan(t *testing.T, spec generator.Spec, edits ...string) {
	t.Helper()
	generated, err := generator.New(s.host, spec)
	if err != nil {
		t.Fatal(err)
	}
	s.guest, err = libvirt.Read(strings.NewReplacer(edits...).Replace(string(generated.DomainXML())))
	if err != nil {
		t.Fatal(err)
	}
}

func TestIgnoredKernelArguments(t *testing.T) {
	for _, c := range []struct{ release, args, want string }{
		{"6.8.0", "hugepagesz=1G hugepages=0:9,1:9 hugepagesz=2M hugepages=9", "pass"},
		{"6.8.0", "default_hugepagesz=1G hugepagesz=1G hugepages=9", "pass"},
		{"6.8.0", "hugepages=9 hugepagesz=1G hugepages=9", "pass"},
		{"6.8.0", "hugepagesz=1G hugepages=0:9 hugepages=1:9", "warn"},
		{"6.8.0", "hugepagesz=1G hugepages=0:9 hugepagesz=1024M hugepages=1:9", "warn"},
		{"5.15.0", "hugepagesz=1G hugepages=0:9,1:9", "warn"},
		{"5.16.0", "hugepagesz=1G hugepages=0:9,1:9", "pass"},
		{"6.10.0", "pci=realloc,config_acs=1011101@0000:02:01.0", "warn"},
		{"6.11.0", "pci=realloc,config_acs=1011101@0000:02:01.0", "pass"},
	} {
		s := newScene(t)
		s.host.Kernel.Release, s.host.Kernel.Args = c.release, strings.Fields(c.args)
		if got := s.statuses(finding.KernelArgs); got != c.want {
			t.Errorf("%s on %s: %s, want %s", c.args, c.release, got, c.want)
		}
	}
}

func TestReleasesThatMapBARs(t *testing.T) {
	whole := []string{"<devices>", `<iommufd enabled="yes"/><devices>`}
	each := []string{"</hostdev>", `<driver iommufd="yes"/></hostdev>`}
	overruled := append([]string{"</hostdev>", `<driver iommufd="no"/></hostdev>`}, whole...)
	for _, c := range []struct {
		id           finding.ID
		edits        []string
		kernel, qemu string
		want         string
	}{
		{finding.BootSlow, nil, "6.14", "9.2", "warn"},
		{finding.BootSlow, nil, "6.15", "9.1", "warn"},
		{finding.BootSlow, nil, "6.15", "9.2", "pass"},
		{finding.IOMMUBackend, whole, "6.18", "11.1", "fail"},
		{finding.IOMMUBackend, each, "6.19", "11.0", "fail"},
		{finding.IOMMUBackend, each, "6.19", "11.1", "pass"},
		{finding.IOMMUBackend, each, "", "11.1", "skip"},
		{finding.IOMMUBackend, overruled, "6.18", "11.0", ""},
	} {
		s := newScene(t)
		s.replan(t, generator.Spec{}, c.edits...)
		s.host.Kernel.Release = c.kernel
		s.stack.Daemon.QEMU, _ = version.Parse(c.qemu)
		if got := s.statuses(c.id); got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}

func TestOneCoreClearsALargeCell(t *testing.T) {
	s := newScene(t)
	s.guest.Cells[0].Memory = hostscan.TiB
	if got := s.statuses(finding.BootClearing); got != "warn" {
		t.Errorf("with a core on each node: %q", got)
	}
	s.guest.Housekeeping = append(s.guest.Housekeeping, s.host.Nodes[0].Cores[1].Threads...)
	if got := s.statuses(finding.BootClearing); got != "pass" {
		t.Errorf("with two cores on its node: %q", got)
	}
}

func TestAnIOMMUNarrowerThanTheCPUs(t *testing.T) {
	s := newScene(t)
	s.host.Processor.AddressBits, s.host.IOMMUAddressBits = 46, 39
	if got := s.statuses(finding.MMIOAddressWidth); got != "fail" {
		t.Errorf("a window beyond it: %q", got)
	}
	if _, err := generator.New(s.host, generator.Spec{}); err == nil || !strings.Contains(err.Error(), "IOMMU has 39") {
		t.Errorf("planning a window beyond it: %v", err)
	}

	s.host.IOMMUAddressBits = 43
	for _, c := range []struct{ libvirt, ovmf, want string }{
		{"9.0", "2022.11", "warn"}, {"9.0", "", "warn"}, {"9.0", "2022.02", "pass"}, {"9.0", "2025.05", "pass"},
		{"9.3", "2022.11", "pass"}, // the planner limits the guest's width
	} {
		s.replan(t, generator.Spec{LibvirtVersion: c.libvirt})
		s.stack.OVMF = c.ovmf
		if got := s.statuses(finding.MMIOWindow); got != c.want {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
