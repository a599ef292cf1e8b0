package generator_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestAGraceGuestFollowsItsHost(t *testing.T) {
	for _, c := range []struct {
		host   *hostscan.Host
		window hostscan.Size
	}{{hosttest.GH200(t), hostscan.TiB}, {hosttest.GB200(t), 4 * hostscan.TiB}, {hosttest.GB300(t), 8 * hostscan.TiB}} {
		h, p := c.host, generate(t, c.host, generator.Spec{})
		wantAll(t, p.xml(), `arch="aarch64" machine="virt"`, `<gic version="3"/>`, `accel="on" ats="on" ril="off" ssidsize="20" oas="48"`,
			"!X-PciMmio64Mb", "!<apic", "!maxphysaddr", "!<cache")
		wantAll(t, p.notes(), "planned for libvirt 12.7")
		wantAll(t, p.Summary(), "!model of NCCL")
		if p.guest.Window != c.window {
			t.Errorf("%s: the window is %s, want %s", h.Product, p.guest.Window, c.window)
		}
		for _, a := range p.guest.Devices {
			if want := len(h.Device(a.Host).MemoryNodes); !a.IOMMUFD || len(a.Initiators) != want {
				t.Errorf("%s: %+v, want iommufd and %d initiators", h.Product, a, want)
			}
			for _, b := range p.guest.Devices {
				if (h.Device(a.Host).SMMU == h.Device(b.Host).SMMU) != (p.seen.Device(a.Guest).SMMU == p.seen.Device(b.Guest).SMMU) {
					t.Errorf("%s: %s and %s share an SMMU on only one side", h.Product, a.Host, b.Host)
				}
			}
		}
	}
}

func TestGuestRAMNeverLiesOnAGPU(t *testing.T) {
	h := hosttest.GB200(t)
	if got := generate(t, h, generator.Spec{Nodes: "socket"}).guest.HostNodes(); !slices.Equal(got, []hostscan.NodeID{0, 1}) {
		t.Errorf("the cells lie on %v", got)
	}
	wantAll(t, refusal(t, h, generator.Spec{Nodes: "0,1,2"}), "only the host's nodes 0-1")

	unbound := regexp.MustCompile(`(?s)<numatune>.*</numatune>`).ReplaceAll(generate(t, h, generator.Spec{}).DomainXML(), nil)
	wantAll(t, refusal(t, h, generator.Spec{Base: unbound, PCIOnly: true}), "may lie on a GPU's own")
	wantAll(t, generate(t, h, generator.Spec{Base: unbound}).xml(), `<memory mode="strict" nodeset="0-1"/>`)

	h.Nodes = nil
	for i := range h.Devices {
		h.Devices[i].Node, h.Devices[i].MemoryNodes = nil, nil
	}
	wantAll(t, refusal(t, h, generator.Spec{VCPUs: 8, Memory: 64 * hostscan.GiB}), "cannot be kept off the GPUs' own")
}

func TestAnOldLibvirtIsRefusedWithTheVersionNeeded(t *testing.T) {
	h := hosttest.GH200(t)
	wantAll(t, refusal(t, h, generator.Spec{LibvirtVersion: "12.6"}), "needs libvirt 12.7 or later")
	wantAll(t, generate(t, h, generator.Spec{LibvirtVersion: "12.7"}).notes(), "!planned for libvirt")
	wantAll(t, generate(t, h, generator.Spec{NoKVM: true}).notes(), "planned for libvirt 12.1", "not accelerated")
}

func TestAnArmHostWithOrdinaryGPUsGetsTheOrdinaryTree(t *testing.T) {
	arm, x86 := hosttest.ArmServer(t), hosttest.ArmServer(t)
	x86.Arch = "x86_64"
	p := generate(t, arm, generator.Spec{})
	wantAll(t, p.xml(), `machine="virt"`, "!<iommu", "!iommufd", "!nodeset=\"2")
	for i, d := range generate(t, x86, generator.Spec{}).guest.Devices {
		if d.Guest != p.guest.Devices[i].Guest {
			t.Errorf("%s is at %s, and at %s on x86", d.Host, p.guest.Devices[i].Guest, d.Guest)
		}
	}
}

func TestDataDirectFunctionsGoWithTheirNICs(t *testing.T) {
	h := hosttest.GB300(t)
	p := generate(t, h, generator.Spec{Devices: []string{"gpu3", "nearest-nics"}})
	direct := topo.Filter(p.seen.Devices, topo.IsDataDirect)
	if len(direct) != 1 || !p.guest.Passes(hosttest.Nth(h, hostscan.KindNIC, 3).Address) || len(p.guest.Devices) != 3 {
		t.Fatalf("the guest has %+v", p.guest.Devices)
	}
	if class := p.seen.Path(direct[0].Address, p.seen.OfKind(hostscan.KindGPU)[0].Address); class != hostscan.PHB {
		t.Errorf("the function is %s to its GPU", class)
	}
	wantAll(t, string(p.guest.NCCLFile), `device="0x2100"`)
}

func TestHugepagesFollowAnArmKernelsPageSize(t *testing.T) {
	wantAll(t, generate(t, hosttest.GB200(t), generator.Spec{}).xml(), `<page size="512" unit="MiB"/>`)
	wantAll(t, generate(t, hosttest.GH200(t), generator.Spec{}).xml(), `<page size="1" unit="GiB"/>`)
	wantAll(t, generate(t, hosttest.GB200(t), generator.Spec{Hugepages: generator.Hugepages1G}).notes(), "no pages of 1 GiB, only of 2 MiB, 512 MiB", "!prepare")
}

func TestArmBases(t *testing.T) {
	h := hosttest.GB200(t)
	whole := generate(t, h, generator.Spec{}).xml()
	for _, pciOnly := range []bool{false, true} {
		if again := generate(t, h, generator.Spec{Base: []byte(whole), PCIOnly: pciOnly}).xml(); again != whole {
			t.Errorf("with PCIOnly %v, a generated domain changes as a base", pciOnly)
		}
	}
	smaller := generate(t, h, generator.Spec{Base: []byte(strings.ReplaceAll(whole, `accel="on"`, `accel="on" cmdqv="on"`)), Devices: []string{"gpu3"}})
	if len(smaller.guest.InitiatorCells) != 8 || len(smaller.guest.SMMUs()) != 1 {
		t.Errorf("one GPU has %d empty cells and %d SMMUs", len(smaller.guest.InitiatorCells), len(smaller.guest.SMMUs()))
	}
	wantAll(t, smaller.xml(), `cmdqv="on"`)

	const byHand = `<domain type='kvm'><name>old</name><memory unit='GiB'>64</memory><vcpu>8</vcpu>
<os firmware='efi'><type arch='aarch64' machine='virt-10.2'>hvm</type></os><features><gic version='2'/></features>
<devices><iommu model='smmuv3'/></devices></domain>`
	wantAll(t, generate(t, h, generator.Spec{Base: []byte(byHand)}).xml(), "<gic version='3'/>", "<acpi", "!<iommu model='smmuv3'/>", "pciBus=")
	wantAll(t, refusal(t, h, generator.Spec{Base: []byte(byHand), PCIOnly: true}), "lacks the 8 empty ones")
	wantAll(t, refusal(t, h, generator.Spec{Base: []byte(strings.Replace(byHand, " firmware='efi'", "", 1))}), "does not boot through UEFI")
	wantAll(t, refusal(t, h, generator.Spec{Base: readBase(t)}), "needs an aarch64 domain")
	wantAll(t, refusal(t, hosttest.Example(t), generator.Spec{Base: []byte(byHand)}), "needs an x86_64 domain")
	wantAll(t, refusal(t, h, generator.Spec{Machine: "q35"}), "give virt")
}

func TestADataDirectFunctionInItsGPUsGroupComesAlong(t *testing.T) {
	h := hosttest.GB300(t)
	h.Device(topo.Filter(h.Devices, topo.IsDataDirect)[0].Address).IOMMUGroup = hosttest.Nth(h, hostscan.KindGPU, 0).IOMMUGroup
	if p := generate(t, h, generator.Spec{Devices: []string{"gpu0"}}); len(p.guest.Devices) != 3 {
		t.Errorf("the guest has %+v, and not the GPU, the function and its NIC", p.guest.Devices)
	}
}

func TestAGraceBaseLosesWhatWouldStopIt(t *testing.T) {
	h := hosttest.GH200(t)
	var raw strings.Builder
	for cell := 1; cell <= 8; cell++ {
		fmt.Fprintf(&raw, `<q:arg value="-object"/><q:arg value="acpi-generic-initiator,id=gi%d,pci-dev=hostdev1,node=%[1]d"/>`, cell)
	}
	base := strings.NewReplacer(`<acpi nodeset="1-8"/>`, "", `<driver iommufd="yes"/>`, `<driver model="vfio-pci" iommufd="yes"/>`,
		"</domain>", `<q:commandline xmlns:q="http://libvirt.org/schemas/domain/qemu/1.0">`+raw.String()+"</q:commandline></domain>",
	).Replace(generate(t, h, generator.Spec{}).xml())
	for _, pciOnly := range []bool{false, true} {
		p := generate(t, h, generator.Spec{Base: []byte(base), PCIOnly: pciOnly})
		wantAll(t, p.xml(), `<acpi nodeset="1-8"/>`, "!generic-initiator", "!-object")
		wantAll(t, p.notes(), "are replaced by <acpi nodeset>", "GPU0 (0009:01:00.0) is no longer held to vfio-pci")
		if nic, gpu := p.guest.Devices[0], p.guest.Devices[1]; !nic.PlainVFIO || gpu.PlainVFIO {
			t.Errorf("the NIC is %+v, and the GPU %+v", nic, gpu)
		}
	}

	h = hosttest.GH200x2(t)
	shared := strings.Replace(generate(t, h, generator.Spec{}).xml(), `nodeset="10-17"`, `nodeset="9-16"`, 1)
	wantAll(t, refusal(t, h, generator.Spec{Base: []byte(shared), PCIOnly: true}), "each of GPU1 needs to itself")
}

func TestTheMachineOrTheBaseTellsAnUnknownArchitecture(t *testing.T) {
	h := hosttest.ArmServer(t)
	base := generate(t, h, generator.Spec{}).DomainXML()
	h.Arch = ""
	wantAll(t, generate(t, h, generator.Spec{}).notes(), "give --machine virt")
	wantAll(t, generate(t, h, generator.Spec{Machine: "virt"}).xml(), `arch="aarch64"`)
	wantAll(t, generate(t, h, generator.Spec{Base: base}).xml(), `arch="aarch64"`)
}

func TestReadingAnArmDomainGivesThePlannedGuest(t *testing.T) {
	for _, h := range []*hostscan.Host{hosttest.GH200(t), hosttest.GB300(t), hosttest.ArmServer(t)} {
		for _, emulated := range []bool{false, true} {
			written, err := libvirt.Generate(tenancy.Of(h), guest.Spec{NoKVM: emulated}, plan.Options{})
			if err != nil {
				t.Fatal(err)
			}
			read, err := libvirt.Read(written.XML)
			if diff := cmp.Diff(written.Layout, read); diff != "" || err != nil {
				t.Errorf("%s: %v (-planned +read):\n%.3000s", h.Product, err, diff)
			}
		}
	}
}

func TestAPassedInterfaceKeepsItsACPIIndex(t *testing.T) {
	for _, h := range []*hostscan.Host{hosttest.Example(t), hosttest.GH200(t)} {
		nic := hosttest.Nth(h, hostscan.KindNIC, 0).Address
		base := strings.Replace(generate(t, h, generator.Spec{Devices: []string{"gpu0"}}).xml(), "</devices>", fmt.Sprintf(
			`<interface type="hostdev"><source><address type="pci" bus="%d" slot="0" function="0"/></source><acpi index="4"/></interface></devices>`, nic.Bus), 1)
		wantAll(t, generate(t, h, generator.Spec{Base: []byte(base), Devices: []string{"base"}}).xml(), `<acpi index="4"/>`)
	}
}
