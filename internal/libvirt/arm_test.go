package libvirt_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

func TestAGraceGuestFollowsItsHost(t *testing.T) {
	for _, c := range []struct {
		host   *hostscan.Host
		window hostscan.Size
	}{{hosttest.GH200(t), hostscan.TiB}, {hosttest.GB200(t), 4 * hostscan.TiB}, {hosttest.GB300(t), 8 * hostscan.TiB}} {
		h, p := c.host, generate(t, c.host, guest.Spec{})
		plantest.WantAll(t, p.xml(), `arch="aarch64" machine="virt"`, `<gic version="3"/>`, `accel="on" ats="on" ril="off" ssidsize="20" oas="48"`,
			"!X-PciMmio64Mb", "!<apic", "!maxphysaddr", "!<cache")
		plantest.WantAll(t, p.notes(), "planned for libvirt 12.7")
		plantest.WantAll(t, plan.Summary(h, p.guest), "!model of NCCL")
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
	if got := generate(t, h, guest.Spec{Nodes: "socket"}).guest.HostNodes(); !slices.Equal(got, []hostscan.NodeID{0, 1}) {
		t.Errorf("the cells lie on %v", got)
	}
	plantest.WantAll(t, refusal(t, h, guest.Spec{Nodes: "0,1,2"}), "only the host's nodes 0-1")

	unbound := regexp.MustCompile(`(?s)<numatune>.*</numatune>`).ReplaceAll(generate(t, h, guest.Spec{}).XML, nil)
	plantest.WantAll(t, refusal(t, h, guest.Spec{Base: unbound, PCIOnly: true}), "may lie on a GPU's own")
	plantest.WantAll(t, generate(t, h, guest.Spec{Base: unbound}).xml(), `<memory mode="strict" nodeset="0-1"/>`)

	h.Nodes = nil
	for i := range h.Devices {
		h.Devices[i].Node, h.Devices[i].MemoryNodes = nil, nil
	}
	plantest.WantAll(t, refusal(t, h, guest.Spec{VCPUs: 8, Memory: 64 * hostscan.GiB}), "cannot be kept off the GPUs' own")
}

func TestAnArmHostWithOrdinaryGPUsGetsTheOrdinaryTree(t *testing.T) {
	arm, x86 := hosttest.ArmServer(t), hosttest.ArmServer(t)
	x86.Arch = "x86_64"
	p := generate(t, arm, guest.Spec{})
	plantest.WantAll(t, p.xml(), `machine="virt"`, "!<iommu", "!iommufd", "!nodeset=\"2")
	for i, d := range generate(t, x86, guest.Spec{}).guest.Devices {
		if d.Guest != p.guest.Devices[i].Guest {
			t.Errorf("%s is at %s, and at %s on x86", d.Host, p.guest.Devices[i].Guest, d.Guest)
		}
	}
}

func TestHugepagesFollowAnArmKernelsPageSize(t *testing.T) {
	plantest.WantAll(t, generate(t, hosttest.GB200(t), guest.Spec{}).xml(), `<page size="512" unit="MiB"/>`)
	plantest.WantAll(t, generate(t, hosttest.GH200(t), guest.Spec{}).xml(), `<page size="1" unit="GiB"/>`)
	plantest.WantAll(t, generate(t, hosttest.GB200(t), guest.Spec{Hugepages: guest.Hugepages1G}).notes(), "no pages of 1 GiB, only of 2 MiB, 512 MiB", "!prepare")
}

func TestArmBases(t *testing.T) {
	h := hosttest.GB200(t)
	whole := generate(t, h, guest.Spec{}).xml()
	for _, pciOnly := range []bool{false, true} {
		if again := generate(t, h, guest.Spec{Base: []byte(whole), PCIOnly: pciOnly}).xml(); again != whole {
			t.Errorf("with PCIOnly %v, a generated domain changes as a base", pciOnly)
		}
	}
	smaller := generate(t, h, guest.Spec{Base: []byte(strings.ReplaceAll(whole, `accel="on"`, `accel="on" cmdqv="on"`)), Devices: []string{"gpu3"}})
	if len(smaller.guest.InitiatorCells) != 8 || len(smaller.guest.SMMUs()) != 1 {
		t.Errorf("one GPU has %d empty cells and %d SMMUs", len(smaller.guest.InitiatorCells), len(smaller.guest.SMMUs()))
	}
	plantest.WantAll(t, smaller.xml(), `cmdqv="on"`)

	const byHand = `<domain type='kvm'><name>old</name><memory unit='GiB'>64</memory><vcpu>8</vcpu>
<os firmware='efi'><type arch='aarch64' machine='virt-10.2'>hvm</type></os><features><gic version='2'/></features>
<devices><iommu model='smmuv3'/></devices></domain>`
	plantest.WantAll(t, generate(t, h, guest.Spec{Base: []byte(byHand)}).xml(), "<gic version='3'/>", "<acpi", "!<iommu model='smmuv3'/>", "pciBus=")
	plantest.WantAll(t, refusal(t, h, guest.Spec{Base: []byte(byHand), PCIOnly: true}), "lacks the 8 empty ones")
	plantest.WantAll(t, refusal(t, h, guest.Spec{Base: []byte(strings.Replace(byHand, " firmware='efi'", "", 1))}), "does not boot through UEFI")
	plantest.WantAll(t, refusal(t, h, guest.Spec{Base: readBase(t)}), "needs an aarch64 domain")
	plantest.WantAll(t, refusal(t, hosttest.Example(t), guest.Spec{Base: []byte(byHand)}), "needs an x86_64 domain")
	plantest.WantAll(t, refusal(t, h, guest.Spec{Machine: "q35"}), "give virt")
}

func TestAGraceBaseLosesWhatWouldStopIt(t *testing.T) {
	h := hosttest.GH200(t)
	var raw strings.Builder
	for cell := 1; cell <= 8; cell++ {
		fmt.Fprintf(&raw, `<q:arg value="-object"/><q:arg value="acpi-generic-initiator,id=gi%d,pci-dev=hostdev1,node=%[1]d"/>`, cell)
	}
	base := strings.NewReplacer(`<acpi nodeset="1-8"/>`, "", `<driver iommufd="yes"/>`, `<driver model="vfio-pci" iommufd="yes"/>`,
		"</domain>", `<q:commandline xmlns:q="http://libvirt.org/schemas/domain/qemu/1.0">`+raw.String()+"</q:commandline></domain>",
	).Replace(generate(t, h, guest.Spec{}).xml())
	for _, pciOnly := range []bool{false, true} {
		p := generate(t, h, guest.Spec{Base: []byte(base), PCIOnly: pciOnly})
		plantest.WantAll(t, p.xml(), `<acpi nodeset="1-8"/>`, "!generic-initiator", "!-object")
		plantest.WantAll(t, p.notes(), "are replaced by <acpi nodeset>", "<hostdev 0009:01:00.0><driver iommufd='yes' model='vfio-pci'/> becomes")
		if nic, gpu := p.guest.Devices[0], p.guest.Devices[1]; !nic.PlainVFIO || gpu.PlainVFIO {
			t.Errorf("the NIC is %+v, and the GPU %+v", nic, gpu)
		}
	}

	h = hosttest.GH200x2(t)
	shared := strings.Replace(generate(t, h, guest.Spec{}).xml(), `nodeset="10-17"`, `nodeset="9-16"`, 1)
	plantest.WantAll(t, refusal(t, h, guest.Spec{Base: []byte(shared), PCIOnly: true}), "each of GPU1 needs to itself")
}

func TestTheMachineOrTheBaseTellsAnUnknownArchitecture(t *testing.T) {
	h := hosttest.ArmServer(t)
	base := generate(t, h, guest.Spec{}).XML
	h.Arch = ""
	plantest.WantAll(t, generate(t, h, guest.Spec{}).notes(), "give --machine virt")
	plantest.WantAll(t, generate(t, h, guest.Spec{Machine: "virt"}).xml(), `arch="aarch64"`)
	plantest.WantAll(t, generate(t, h, guest.Spec{Base: base}).xml(), `arch="aarch64"`)
}

func TestReadingAnArmDomainGivesThePlannedGuest(t *testing.T) {
	for _, h := range []*hostscan.Host{hosttest.GH200(t), hosttest.GB300(t), hosttest.ArmServer(t)} {
		for _, emulated := range []bool{false, true} {
			written, err := libvirt.Generate(tenancy.Of(h), guest.Spec{NoKVM: emulated}, plan.Options{})
			if err != nil {
				t.Fatal(err)
			}
			read, err := libvirt.Parse(written.XML)
			if diff := cmp.Diff(written.Layout, read.Layout); diff != "" || err != nil {
				t.Errorf("%s: %v (-planned +read):\n%.3000s", h.Product, err, diff)
			}
		}
	}
}

func TestAPassedInterfaceKeepsItsACPIIndex(t *testing.T) {
	for _, h := range []*hostscan.Host{hosttest.Example(t), hosttest.GH200(t)} {
		nic := hosttest.Nth(h, hostscan.KindNIC, 0).Address
		base := strings.Replace(generate(t, h, guest.Spec{Devices: []string{"gpu0"}}).xml(), "</devices>", fmt.Sprintf(
			`<interface type="hostdev"><source><address type="pci" bus="%d" slot="0" function="0"/></source><acpi index="4"/></interface></devices>`, nic.Bus), 1)
		plantest.WantAll(t, generate(t, h, guest.Spec{Base: []byte(base), Devices: []string{"base"}}).xml(), `<acpi index="4"/>`)
	}
}
