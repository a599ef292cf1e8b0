package plan

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// pageSizeOf gives the default as 1 GiB, or as 512 MiB on a host that has those instead: one whose kernel has pages of 64 KiB.
func pageSizeOf(host *hostscan.Host, h guest.Hugepages) hostscan.Size {
	offers := func(size hostscan.Size) bool {
		return slices.ContainsFunc(host.Nodes, func(n hostscan.Node) bool {
			_, has := topo.Pool(&n, size)
			return has
		})
	}
	switch {
	case h == guest.HugepagesNone:
		return 0
	case h == guest.Hugepages2M:
		return 2 * hostscan.MiB
	case h == guest.Hugepages512M, h == "" && offers(512*hostscan.MiB) && !offers(hostscan.GiB):
		return 512 * hostscan.MiB
	}
	return hostscan.GiB
}

// libvirtOf is the release to plan for. A malformed one is older than any.
func libvirtOf(s *guest.Spec) version.Number {
	release, _ := version.Parse(cmp.Or(s.LibvirtVersion, "9.0"))
	return release
}

// A name becomes part of file names, units and hook scripts.
var namePattern = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.+-]{0,63}$`)

// CheckSpec logs bad values and puts defaults in their place, so that
// planning can go on to find the other problems.
func CheckSpec(s *guest.Spec, t platform.Traits, log *remark.Log) {
	for _, field := range [][2]string{{"--name", s.Name}, {"--network", s.Network}, {"--bridge", s.Bridge}} {
		if field[1] != "" && !namePattern.MatchString(field[1]) {
			log.Problemf("%s %q: use up to 64 letters, digits and the signs _ . + -", field[0], field[1])
		}
	}
	CheckIntent(s, log)
	if s.VCPUs < 0 || s.MaxVCPUs < 0 || s.MaxVCPUs > 1<<16 {
		log.Problemf("--vcpus %d with --max-vcpus %d: give numbers from 1 to %d", s.VCPUs, s.MaxVCPUs, 1<<16)
		s.VCPUs, s.MaxVCPUs = 0, 0
	}
	if s.Network != "" && s.Bridge != "" {
		log.Problemf("--network %s and --bridge %s exclude each other; give one", s.Network, s.Bridge)
	}
	checkMAC(s, log)
	machines := regexp.MustCompile(`^(|` + t.Machine + `|` + t.Prefix + `[a-z0-9.-]+)$`)
	if !machines.MatchString(s.Machine) {
		log.Problemf("--machine %q is not a %s type; give %[2]s, or one such as %s8.2", s.Machine, t.Machine, t.Prefix)
	}
	if s.Base != nil && s.SecureBoot {
		log.Problemf("--secure-boot cannot change the firmware of a --base, whose NVRAM is kept; edit the base instead")
	}
	if !oldestLibvirt.MetBy(libvirtOf(s)) {
		log.Problemf("--libvirt-version %q: give 8.0 or later, such as 9.0", s.LibvirtVersion)
	} else if s.GPUDirectClique && !libvirtForOverrides.MetBy(libvirtOf(s)) {
		log.Problemf("--gpudirect-clique needs libvirt 8.5, and the plan is for %s; upgrade, or leave it out", s.LibvirtVersion)
	}
	sized := s.VCPUs != 0 || s.Memory != 0 || s.Hugepages != "" || s.Nodes != "" || s.Hugetlbfs != ""
	if s.PCIOnly && s.Base == nil {
		log.Problemf("--pci-only changes an existing domain; name that with --base")
		s.PCIOnly = false
	} else if s.PCIOnly && sized {
		log.Problemf("--pci-only leaves CPUs and memory alone, so it goes with none of --vcpus, --memory, --hugepages, --hugetlbfs and --nodes")
	}
	checkPaths(s, log)
}

// CheckIntent is [CheckSpec] for the settings that are recorded.
func CheckIntent(s *guest.Spec, log *remark.Log) {
	if !slices.Contains([]guest.SwitchMode{"", guest.SwitchesAuto, guest.SwitchesMirror, guest.SwitchesNone}, s.Switches) {
		log.Problemf("--switches %q: give auto, mirror or none", s.Switches)
		s.Switches = ""
	}
	if !slices.Contains([]guest.Hugepages{"", guest.Hugepages1G, guest.Hugepages512M, guest.Hugepages2M, guest.HugepagesNone}, s.Hugepages) {
		log.Problemf("--hugepages %q: give 1G, 2M or none, or 512M on an Arm host with pages of 64 KiB", s.Hugepages)
		s.Hugepages = guest.HugepagesNone
	}
	if s.GPUs < 0 {
		log.Problemf("--gpus %d: give a number from 1", s.GPUs)
		s.GPUs = 0
	}
	if s.BARSize&(s.BARSize-1) != 0 {
		log.Problemf("--bar-size %s is not a power of two, as every BAR is; an 80 GB GPU's is 128G", s.BARSize)
	}
	if _, err := s.Nodes.List(); err != nil {
		log.Problemf("--nodes %q: give gpus, socket, or a list such as 0,2", s.Nodes)
		s.Nodes = ""
	}
}

func checkPaths(s *guest.Spec, log *remark.Log) {
	var seen []string
	check := func(flag, file string) {
		switch {
		case !path.IsAbs(file):
			log.Problemf("%s %q is not an absolute path", flag, file)
		case strings.ContainsFunc(file, func(r rune) bool { return unicode.IsControl(r) || r == unicode.ReplacementChar }):
			log.Problemf("%s %q holds a control character or is not UTF-8; rename the file", flag, file)
		case slices.Contains(seen, path.Clean(file)):
			log.Problemf("%s %s is given twice, and would be corrupted; give it once", flag, file)
		}
		seen = append(seen, path.Clean(file))
	}
	for _, disk := range s.Disks {
		check("--disk", disk.Path)
		if !slices.Contains([]guest.DiskFormat{"", guest.DiskRaw, guest.DiskQCOW2}, disk.Format) {
			log.Problemf("--disk %s has the format %q; give raw or qcow2", disk.Path, disk.Format)
		}
	}
	if s.CDROM != "" {
		check("--cdrom", s.CDROM)
	}
}
