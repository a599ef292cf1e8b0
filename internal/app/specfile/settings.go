// Package specfile gathers the settings of a plan from a YAML spec and from
// flags. One table defines both, so that every flag has a key.
package specfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/machine/source"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
)

// Options is a plan.Spec with the settings that say where things are read and written.
type Options struct {
	plan.Spec
	From     string
	OutDir   string
	BasePath string
	BaseName string // a defined domain, given in place of a file, which the caller reads

	PartitionsPath, ModuleIDsPath string

	dir string // what the setting in hand is relative to
}

// Shape says how many values a setting takes.
type Shape int

// The shapes.
const (
	Single Shape = iota
	List
	Switch
)

// Setting is one flag and its key.
type Setting struct {
	Flag, Key string
	Shape     Shape
	Usage     string   // with the value's name in backquotes
	Choices   []string // nil unless it takes one of a few words

	// set replaces the setting's value.
	set func(o *Options, values []string) error
}

// Settings lists them all, in the order of the help text.
var Settings = []Setting{
	{"from", "from", Single, "read the host from `SRC`: a saved scan, a dump, a folder holding sys/ and proc/, or - (default: this machine)", nil, setFrom},
	{"name", "name", Single, "call the domain `NAME` (default: gpu-guest, or the base's)", nil, text(func(o *Options) *string { return &o.Name })},
	{"gpus", "gpus", Single, "pass any `N` free GPUs through, as near to each other as can be, with their NICs", nil, count(func(o *Options) *int { return &o.GPUs })},
	{"device", "devices", List, "pass `SEL` through: an address, gpu3, nic0, mlx5_2, vendor:device, gpus, nics, nvme, fabric, nearest-nics or base (default: gpus,nearest-nics)", nil, list(func(o *Options) *[]string { return &o.Devices })},
	{"exclude", "exclude", List, "leave `SEL` on the host", nil, list(func(o *Options) *[]string { return &o.Exclude })},
	{"force-device", "force-devices", List, "pass `SEL` through although the host depends on it", nil, list(func(o *Options) *[]string { return &o.ForceDevices })},
	{"partitions", "partitions", Single, "keep the GPUs to Fabric Manager's partitions in `FILE`, from 'fmpm -l'", nil, file(func(o *Options) *string { return &o.PartitionsPath })},
	{"module-ids", "module-ids", Single, "take the GPUs' module ids from `FILE`, from 'nvidia-smi -q', where that list has no addresses", nil, file(func(o *Options) *string { return &o.ModuleIDsPath })},
	{"switches", "switches", Single, "the guest's PCIe switches, by `MODE`: auto, mirror or none (default: auto)", []string{"auto", "mirror", "none"}, setSwitches},
	{"vcpus", "vcpus", Single, "give the guest `N` vCPUs (default: its share of the host's cores)", nil, count(func(o *Options) *int { return &o.VCPUs })},
	{"memory", "memory", Single, "give the guest `SIZE` of memory, such as 512G (default: 90% of its share)", nil, size(func(o *Options) *hostscan.Size { return &o.Memory })},
	{"hugepages", "hugepages", Single, "back memory with pages of `SIZE`: 1G, 512M, 2M or none (default: 1G, or 512M where the host has those instead)", []string{"1G", "512M", "2M", "none"}, setHugepages},
	{"hugetlbfs", "hugetlbfs", Switch, "take hugepages from a hugetlbfs mount, or with =false from memfd (default: memfd only without AppArmor)", nil, inherited(func(o *Options) *plan.Toggle { return &o.Hugetlbfs })},
	{"nodes", "nodes", Single, "make cells of the host's `NODES`: a list such as 0,2; gpus; or socket, which adds the GPU-less nodes of the GPUs' sockets (default: gpus, or all with every GPU)", []string{"gpus", "socket"}, setNodes},
	{"bar-size", "bar-size", Single, "take each GPU's largest BAR to be `SIZE` (default: the scan's, or else 256G)", nil, size(func(o *Options) *hostscan.Size { return &o.BARSize })},
	{"disk", "disks", List, "add the image or block device at `PATH`; qcow2:PATH and raw:PATH name its format", nil, setDisks},
	{"cdrom", "cdrom", Single, "add the CD image at `PATH`, such as a cloud-init seed", nil, setCDROM},
	{"network", "network", Single, "connect the guest to the libvirt network `NAME`, or to none (default: default)", nil, text(func(o *Options) *string { return &o.Network })},
	{"bridge", "bridge", Single, "connect the guest to the host bridge `NAME` instead", nil, text(func(o *Options) *string { return &o.Bridge })},
	{"mac", "mac", Single, "give the guest's interface the MAC `ADDRESS` (default: libvirt draws one)", nil, setMAC},
	{"base", "base", Single, "keep everything but the topology of `DOMAIN`: a file, or the name of a defined one", nil, setBase},
	{"pci-only", "pci-only", Switch, "with --base, replace the PCI tree, and leave CPUs, pins, cells and memory alone", nil, toggle(func(o *Options) *bool { return &o.PCIOnly })},
	{"isolate", "isolate", Switch, "for a guest that is not trusted: keep all its DMA under the IOMMU, at the cost of GPUDirect's direct path", nil, inherited(func(o *Options) *plan.Toggle { return &o.Isolate })},
	{"nvshmem-mapping", "nvshmem-mapping", Switch, "fix each process's NIC for NVSHMEM in guest.env, in place of its choice by distance", nil, inherited(func(o *Options) *plan.Toggle { return &o.NVSHMEMMapping })},
	{"gpudirect-clique", "gpudirect-clique", Switch, "let NVIDIA GPUs without NVLink use peer-to-peer DMA", nil, toggle(func(o *Options) *bool { return &o.GPUDirectClique })},
	{"secure-boot", "secure-boot", Switch, "turn Secure Boot on", nil, toggle(func(o *Options) *bool { return &o.SecureBoot })},
	{"no-kvm", "no-kvm", Switch, "plan for software emulation, for tests on a host without KVM", nil, toggle(func(o *Options) *bool { return &o.NoKVM })},
	{"libvirt-version", "libvirt-version", Single, "leave out what libvirt `VERSION` lacks, from 8.0 (default: the daemon's, else 9.0 or what the guest needs)", nil, text(func(o *Options) *string { return &o.LibvirtVersion })},
	{"machine", "machine", Single, "use the QEMU machine `TYPE`, such as pc-q35-8.2 (default: q35, or virt on Arm)", nil, text(func(o *Options) *string { return &o.Machine })},
	{"max-vcpus", "max-vcpus", Single, "take the machine type to allow `N` vCPUs (default: the daemon's figure, else by --machine)", nil, count(func(o *Options) *int { return &o.MaxVCPUs })},
	{"out-dir", "out-dir", Single, "write the plan's files into `DIR` instead of the domain to stdout", nil, file(func(o *Options) *string { return &o.OutDir })},
}

type setter = func(*Options, []string) error

func text(field func(*Options) *string) setter {
	return func(o *Options, v []string) error { *field(o) = v[0]; return nil }
}

func list(field func(*Options) *[]string) setter {
	return func(o *Options, v []string) error {
		for _, item := range v {
			// An unset shell variable must not turn a narrow choice into the default of all GPUs.
			if strings.Trim(item, ", \t") == "" {
				return errors.New("a value is empty")
			}
		}
		*field(o) = v
		return nil
	}
}

func file(field func(*Options) *string) setter {
	return func(o *Options, v []string) error { *field(o) = o.locate(v[0]); return nil }
}

func count(field func(*Options) *int) setter {
	return func(o *Options, v []string) error {
		n, err := strconv.Atoi(v[0])
		if err != nil || n < 1 {
			return fmt.Errorf("%q is not a whole number from 1", v[0])
		}
		*field(o) = n
		return nil
	}
}

func size(field func(*Options) *hostscan.Size) setter {
	return func(o *Options, v []string) (err error) {
		if *field(o), err = hostscan.ParseSize(v[0]); err == nil && *field(o) == 0 {
			err = fmt.Errorf("%q is no size; leave the setting out for its default", v[0])
		}
		return err
	}
}

func toggle(field func(*Options) *bool) setter {
	return func(o *Options, v []string) error {
		switch strings.ToLower(v[0]) {
		case "true", "yes", "on":
			*field(o) = true
		case "false", "no", "off":
			*field(o) = false
		default:
			return fmt.Errorf("%q is neither true nor false", v[0])
		}
		return nil
	}
}

// inherited is toggle for a setting that, unless it is given, comes from the base.
func inherited(field func(*Options) *plan.Toggle) setter {
	return func(o *Options, v []string) error {
		var on bool
		err := toggle(func(*Options) *bool { return &on })(o, v)
		*field(o) = map[bool]plan.Toggle{true: plan.On, false: plan.Off}[on]
		return err
	}
}

// locate resolves a path in a spec against the spec's folder.
func (o *Options) locate(path string) string {
	if path == "-" || filepath.IsAbs(path) || o.dir == "" {
		return path
	}
	return filepath.Join(o.dir, path)
}

func setFrom(o *Options, v []string) error {
	if o.From = v[0]; !strings.Contains(v[0], "://") {
		o.From = o.locate(v[0])
	}
	return nil
}

func setBase(o *Options, v []string) error {
	o.BasePath, o.BaseName = o.locate(v[0]), ""
	if info, err := os.Stat(o.BasePath); (err != nil || info.IsDir()) && !source.IsDomainFile(v[0]) {
		o.BasePath, o.BaseName = "", v[0]
	}
	return nil
}

// setMAC stores one spelling of the address, so that up does not take another spelling for a new request.
func setMAC(o *Options, v []string) (err error) {
	if o.MAC, err = plan.ParseMAC(v[0]); err != nil {
		return fmt.Errorf("%q: %w", v[0], err)
	}
	return nil
}

func setSwitches(o *Options, v []string) error {
	o.Switches = pcie.Mode(strings.ToLower(v[0]))
	return nil
}

func setNodes(o *Options, v []string) error {
	o.Nodes = cells.Nodes(strings.ToLower(v[0]))
	return nil
}

func setHugepages(o *Options, v []string) error {
	switch size, _ := hostscan.ParseSize(v[0]); size {
	case hostscan.GiB:
		o.Hugepages = plan.Hugepages1G
	case 512 * hostscan.MiB:
		o.Hugepages = plan.Hugepages512M
	case 2 * hostscan.MiB:
		o.Hugepages = plan.Hugepages2M
	default:
		o.Hugepages = plan.Hugepages(strings.ToLower(v[0]))
	}
	return nil
}

func setDisks(o *Options, values []string) error {
	o.Disks = nil
	for _, v := range values {
		var disk plan.Disk
		for _, format := range []plan.DiskFormat{plan.DiskQCOW2, plan.DiskRaw} {
			if rest, ok := strings.CutPrefix(v, string(format)+":"); ok && disk.Format == "" {
				v, disk.Format = rest, format
			}
		}
		if v == "" {
			return errors.New("a path is empty")
		}
		var err error
		if disk.Path, err = filepath.Abs(o.locate(v)); err != nil {
			return err
		}
		o.Disks = append(o.Disks, disk)
	}
	return nil
}

func setCDROM(o *Options, v []string) (err error) {
	o.CDROM, err = filepath.Abs(o.locate(v[0]))
	return err
}
