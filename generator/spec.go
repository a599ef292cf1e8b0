package generator

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
)

// Spec says what guest to plan. The zero Spec asks for every GPU with its
// nearest NICs, and the cores and memory to go with them.
type Spec struct {
	Name string // default "gpu-guest", or the base's

	// Devices, Exclude and ForceDevices hold selectors: an address, "gpu3",
	// "nic0", "mlx5_2", "vendor:device", "gpus", "nics", "nvme", "fabric",
	// "nearest-nics" or "base". Commas separate several.
	Devices      []string
	Exclude      []string
	ForceDevices []string // taken even though the host depends on them

	Switches  SwitchMode
	VCPUs     int           // 0 for the guest's share of the host
	Memory    hostscan.Size // 0 for 90% of the guest's share of the host
	Hugepages Hugepages
	BARSize   hostscan.Size // each GPU's largest BAR, where the host's scan lacks it or it will be enlarged

	Disks   []Disk
	CDROM   string // an absolute path, such as a cloud-init seed's
	Network string // a libvirt network; default "default", and "none" for no interface
	Bridge  string // a host bridge, instead of Network

	// Base is the XML of a domain whose topology the plan replaces. All else stays.
	Base []byte

	// GPUDirectClique lets NVIDIA GPUs without NVLink use peer-to-peer DMA, which their
	// driver otherwise refuses in a guest. It vouches that the host's PCIe carries it.
	GPUDirectClique bool

	SecureBoot bool
	// NoKVM plans for software emulation, which is of use only for testing.
	NoKVM bool

	// The rest describes the libvirt that will run the guest.

	LibvirtVersion string      // from "8.0"; default "9.0"
	Machine        string      // default "q35", which libvirt reads as its newest
	MaxVCPUs       int         // the machine type's limit; 0 to judge by Machine
	Neighbours     []Neighbour // its other domains; one of this guest's name is ignored
}

// Neighbour is another domain on the host. Its devices are left out of the
// default choice, and the guest is not pinned to its CPUs. Choosing one of its
// devices all the same makes it an alternative to the guest, whose CPUs are free.
type Neighbour struct {
	Name    string
	Devices []hostscan.Address
	CPUs    []hostscan.CPU
}

// SwitchMode says what becomes of the host's PCIe switches.
type SwitchMode string

// The switch modes. The empty one is SwitchesAuto.
const (
	// SwitchesAuto follows the host, but puts a GPU and its NIC on one switch. PXB
	// may become PIX; every other class stays. For AMD GPUs it is SwitchesNone.
	SwitchesAuto SwitchMode = "auto"
	// SwitchesMirror nests switches as the host does and keeps every class. NCCL
	// then needs the topology file, or it rates the emulated links at 3 GB/s.
	SwitchesMirror SwitchMode = "mirror"
	// SwitchesNone gives each card a root port. PIX and PXB become PHB.
	SwitchesNone SwitchMode = "none"
)

// Hugepages is the size of the pages behind the guest's memory.
type Hugepages string

// The page sizes. The empty one is Hugepages1G.
const (
	Hugepages1G   Hugepages = "1G"
	Hugepages2M   Hugepages = "2M"
	HugepagesNone Hugepages = "none"
)

func (h Hugepages) size() hostscan.Size {
	switch h {
	case HugepagesNone:
		return 0
	case Hugepages2M:
		return 2 * hostscan.MiB
	}
	return hostscan.GiB
}

// Disk is a virtio disk. The first one boots.
type Disk struct {
	Path   string     // absolute; one under /dev is a block device
	Format DiskFormat // default by the name: qcow2 for *.qcow2, else raw
}

// DiskFormat is a disk image's format.
type DiskFormat string

// The disk formats.
const (
	DiskRaw   DiskFormat = "raw"
	DiskQCOW2 DiskFormat = "qcow2"
)

var (
	// A name becomes part of file names, units and hook scripts.
	namePattern    = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}$`)
	machinePattern = regexp.MustCompile(`^(q35|pc-q35-[a-z0-9.-]+)$`)
)

// checkSpec reports bad values and puts defaults in their place, so that
// planning can go on to find the other problems.
func (p *planner) checkSpec() {
	s := &p.spec
	for _, field := range [][2]string{{"--name", s.Name}, {"--network", s.Network}, {"--bridge", s.Bridge}} {
		if field[1] != "" && !namePattern.MatchString(field[1]) {
			p.problem("%s %q: use up to 64 letters, digits and the signs _ . + -", field[0], field[1])
		}
	}
	if !slices.Contains([]SwitchMode{"", SwitchesAuto, SwitchesMirror, SwitchesNone}, s.Switches) {
		p.problem("--switches %q: give auto, mirror or none", s.Switches)
		s.Switches = ""
	}
	if !slices.Contains([]Hugepages{"", Hugepages1G, Hugepages2M, HugepagesNone}, s.Hugepages) {
		p.problem("--hugepages %q: give 1G, 2M or none", s.Hugepages)
		s.Hugepages = HugepagesNone
	}
	if s.VCPUs < 0 || s.MaxVCPUs < 0 || s.MaxVCPUs > 1<<16 {
		p.problem("--vcpus %d with --max-vcpus %d: give numbers from 1 to %d", s.VCPUs, s.MaxVCPUs, 1<<16)
		s.VCPUs, s.MaxVCPUs = 0, 0
	}
	if s.BARSize&(s.BARSize-1) != 0 {
		p.problem("--bar-size %s is not a power of two, as every BAR is; an 80 GB GPU's is 128G", s.BARSize)
	}
	if s.Network != "" && s.Bridge != "" {
		p.problem("--network %s and --bridge %s exclude each other; give one", s.Network, s.Bridge)
	}
	if s.Machine != "" && !machinePattern.MatchString(s.Machine) {
		p.problem("--machine %q is not a q35 type; give q35, or one such as pc-q35-8.2", s.Machine)
	}
	if s.Base != nil && s.SecureBoot {
		p.problem("--secure-boot cannot change the firmware of a --base, whose NVRAM is kept; edit the base instead")
	}
	var ok bool
	if p.libvirt, ok = version.Parse(cmp.Or(s.LibvirtVersion, "9.0")); !ok || !p.libvirt.AtLeast(8, 0) {
		p.problem("--libvirt-version %q: give 8.0 or later, such as 9.0", s.LibvirtVersion)
	}
	if s.GPUDirectClique && ok && !p.libvirt.AtLeast(8, 5) {
		p.problem("--gpudirect-clique needs libvirt 8.5, and the plan is for %s; upgrade, or leave it out", s.LibvirtVersion)
	}
	p.checkPaths()
}

func (p *planner) checkPaths() {
	var seen []string
	check := func(flag, file string) {
		switch {
		case !path.IsAbs(file):
			p.problem("%s %q is not an absolute path", flag, file)
		case strings.ContainsFunc(file, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
			p.problem("%s %q holds a control character or is not UTF-8; rename the file", flag, file)
		case slices.Contains(seen, path.Clean(file)):
			p.problem("%s %s is given twice, and would be corrupted; give it once", flag, file)
		}
		seen = append(seen, path.Clean(file))
	}
	for _, disk := range p.spec.Disks {
		check("--disk", disk.Path)
		if !slices.Contains([]DiskFormat{"", DiskRaw, DiskQCOW2}, disk.Format) {
			p.problem("--disk %s has the format %q; give raw or qcow2", disk.Path, disk.Format)
		}
	}
	if p.spec.CDROM != "" {
		check("--cdrom", p.spec.CDROM)
	}
}
