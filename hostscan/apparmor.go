package hostscan

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// AppArmor says what libvirt's profile for guests keeps from QEMU. It denies
// nothing where AppArmor is off, or where that profile is not installed.
type AppArmor struct {
	Enabled bool `json:"enabled"`
	// DeniesCPUMaps is set where QEMU may not read which CPUs a node has. From libvirt 9.0
	// it must, to allocate hugepages on that node.
	DeniesCPUMaps bool `json:"denies_cpu_maps,omitempty"`
	// DeniesMemfd is set where QEMU may not size a memfd of hugepages. Such a file has
	// no path, so AppArmor takes that for a write to "/".
	DeniesMemfd bool `json:"denies_memfd,omitempty"`
}

var (
	cpuMapsRule = lazy.Regexp(`(?m)^\s*"?/sys/devices/system/node/\S*(cpumap|\*\*)"?\s+\w*r\w*,`)
	memfdRule   = lazy.Regexp(`(?m)^\s*(owner\s+)?"?/"?\s+\w*w\w*,`)
)

// apparmor returns nil where the kernel does not list its security modules.
func (r sysfsReader) apparmor() *AppArmor {
	modules, ok := r.Text("sys/kernel/security/lsm")
	if !ok {
		return nil
	}
	if !slices.Contains(strings.Split(modules, ","), "apparmor") {
		return &AppArmor{}
	}
	const dir, profile = "etc/apparmor.d/", "abstractions/libvirt-qemu"
	rules, installed := r.Text(dir + profile)
	if !installed {
		return &AppArmor{Enabled: true}
	}
	// These are the places in which a site adds rules for all guests.
	additions := []string{"local/" + profile, "libvirt/TEMPLATE.qemu"}
	for _, name := range r.Names(dir + profile + ".d") {
		additions = append(additions, profile+".d/"+name)
	}
	for _, file := range additions {
		text, _ := r.Text(dir + file)
		rules += "\n" + text
	}
	return &AppArmor{
		Enabled:       true,
		DeniesCPUMaps: !cpuMapsRule().MatchString(rules),
		DeniesMemfd:   !memfdRule().MatchString(rules),
	}
}
