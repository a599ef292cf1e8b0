package hostscan

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// dmi reads the maker, the product and the BIOS, and none of the serial numbers beside them.
func (r sysfsReader) dmi() {
	dir, tree := "sys/devices/virtual/dmi/id", r.Optional()
	if !tree.Exists(dir) {
		dir = "sys/class/dmi/id" // a link to the other in sysfs, but a folder in a copy that followed it
	}
	item := func(name string) string {
		text, _ := tree.Text(dir + "/" + name)
		return text
	}
	r.host.Maker, r.host.Product = item("sys_vendor"), item("product_name")
	r.host.BIOS = BIOS{Vendor: item("bios_vendor"), Version: item("bios_version"), Date: item("bios_date")}
}

// processor reads the first entry of /proc/cpuinfo. The kernel is slow to
// produce the hundreds that follow.
func (r sysfsReader) processor() {
	head, _ := r.Head("proc/cpuinfo", 8<<10)
	info := map[string]string{}
	for line := range strings.Lines(head) {
		key, value, _ := strings.Cut(line, ":")
		key = strings.TrimSpace(key)
		info[key] = cmp.Or(info[key], strings.TrimSpace(value))
	}
	h := r.host
	h.Processor = Processor{Vendor: info["vendor_id"], Model: info["model name"]}
	if implementer := info["CPU implementer"]; implementer != "" {
		h.Processor = armProcessor(implementer, info["CPU part"])
	}
	h.Processor.Family, _ = strconv.Atoi(info["cpu family"])
	h.Processor.ModelNumber, _ = strconv.Atoi(info["model"])
	physical, _, _ := strings.Cut(info["address sizes"], " bits physical")
	h.Processor.AddressBits, _ = strconv.Atoi(physical)
	switch arch, ok := r.Text("proc/sys/kernel/arch"); {
	case ok:
		h.Arch = arch
	case slices.Contains(strings.Fields(info["flags"]), "lm"):
		h.Arch = "x86_64"
	case info["CPU implementer"] != "":
		h.Arch = "aarch64"
	case strings.HasPrefix(info["cpu"], "POWER"):
		h.Arch = "ppc64le"
	case strings.HasPrefix(info["vendor_id"], "IBM/S390"):
		h.Arch = "s390x"
	default:
		h.AddGap("proc/cpuinfo does not show it", FactArch)
	}
}

var passthroughArg = lazy.Regexp(`^(\w*iommu|intremap|nointremap|pci|vfio|(default_)?hugepage|isolcpus)`)

// The kernel lists all modes of lockdown, with the present one in brackets.
var lockdownMode = lazy.Regexp(`\[(integrity|confidentiality)\]`)

func (r sysfsReader) kernel() {
	cmdline, ok := r.Text("proc/cmdline")
	if !ok {
		r.host.AddGap("cannot read proc/cmdline", FactKernel)
		return
	}
	k := &Kernel{Args: []string{}, HugepageMounts: r.hugepageMounts()}
	k.Release, _ = r.Text("proc/sys/kernel/osrelease")
	modeset, _ := r.Text("sys/module/nvidia_drm/parameters/modeset")
	k.NVIDIAModeset = modeset == "Y"
	k.NVIDIADriver, _ = r.Text("sys/module/nvidia/version")
	k.AppArmor = r.apparmor()
	modes, _ := r.Text("sys/kernel/security/lockdown")
	if mode := lockdownMode().FindStringSubmatch(modes); mode != nil {
		k.Lockdown = mode[1]
	}
	isolated, _ := r.Text(cpuDir + "/isolated")
	k.IsolatedCPUs, _ = idset.ParseList[CPU](isolated) // some kernels print "(null)" for none
	for arg := range strings.FieldsSeq(cmdline) {
		if passthroughArg().MatchString(arg) {
			k.Args = append(k.Args, arg)
		}
	}
	// A remapped interrupt's chip is called IR-something. The I/O APIC's lines come first.
	if interrupts, ok := r.Head("proc/interrupts", 64<<10); ok && strings.Contains(interrupts, "IO-APIC") {
		k.InterruptRemapping = new(strings.Contains(interrupts, " IR-"))
	}
	r.host.Kernel = k
}

func (r sysfsReader) hugepageMounts() []Size {
	mounts, ok := r.Mounts()
	if !ok {
		return nil
	}
	sizes := []Size{}
	for _, m := range mounts {
		_, option, _ := strings.Cut(m.Options, "pagesize=")
		value, _, _ := strings.Cut(option, ",")
		if size, err := ParseSize(value); err == nil && m.Type == "hugetlbfs" {
			sizes = append(sizes, size)
		}
	}
	slices.Sort(sizes)
	return slices.Compact(sizes)
}
