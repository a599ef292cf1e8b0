package libvirt

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/pcie"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/templates"
)

// openBase returns the domain to start from. After a bad base it falls back on
// the built-in one, so that planning can find the other problems.
func openBase(spec plan.Spec, log *remark.Log) (document, *plan.Guest) {
	if spec.Base != nil {
		d, err := parseBase(spec.Base)
		if err == nil {
			g, _ := d.guest() // whatever is damaged in the old topology is about to be replaced
			return d, g
		}
		for line := range strings.Lines(err.Error()) {
			log.Problemf("--base: %s", strings.TrimSpace(line))
		}
	}
	d, _ := parse(templates.Domain) // it is part of the program, and every test plans on it
	g, _ := d.guest()
	return d, g
}

func parseBase(data []byte) (document, error) {
	text, err := input.Decode(data)
	if err != nil {
		return document{}, err
	}
	d, err := parse(text)
	if err != nil {
		return document{}, err
	}
	_, malformed := d.typed()
	problems := []error{malformed}
	if kind := d.Attr("type"); kind != "kvm" && kind != "qemu" {
		problems = append(problems, fmt.Errorf("its type is %q, and only kvm and qemu domains can serve", kind))
	}
	if machine := d.Find("os", "type").Attr("machine"); !strings.Contains(machine, "q35") {
		problems = append(problems, fmt.Errorf("its machine type is %q, and a PCIe tree needs q35; convert the domain, or give its disks with --disk and no --base", machine))
	}
	if file := d.credential().Attr("file"); file != "" {
		problems = append(problems, fmt.Errorf("it takes the tmpfiles.extra credential from %s, and the NCCL file travels in that credential; put the file's text in the entry itself", file))
	}
	return d, errors.Join(problems...)
}

// strip removes what cannot stay beside a new topology, and describes what is left on bus 0.
func (d document) strip(log *remark.Log) pcie.Bus0 {
	d.SetAttr("id", "")
	if d.RemoveAll("vcpus") {
		log.Notef("--base: <vcpus> is dropped: all vCPUs are pinned and online")
	}
	if d.Find("cputune").RemoveAll("vcpusched", "cachetune", "memorytune", "energytune") {
		log.Notef("--base: <vcpusched>, <cachetune>, <memorytune> and <energytune> are dropped: they name vCPUs, which are renumbered")
	}
	hadLimit, hadDevices := d.RemoveAll("maxMemory"), d.devices().RemoveAll("memory")
	if hadLimit || hadDevices {
		log.Notef("--base: <maxMemory> and the memory devices are dropped: all memory is in the cells")
	}
	if tune := d.Find("memtune"); tune.RemoveAll("hard_limit") {
		tune.RemoveAll("swap_hard_limit")
		removeIfEmpty(tune)
		log.Notef("--base: <hard_limit> and <swap_hard_limit> are dropped: they would cap the memory that VFIO must lock")
	}
	if balloon := d.Find("devices", "memballoon"); balloon.Attr("model") != "none" {
		if balloon != nil {
			log.Notef("--base: the memory balloon is dropped: VFIO pins all memory, so it cannot give any back")
		}
		replace(d.devices(), xmltree.Newf(`<memballoon model="none"/>`))
	}
	return d.stripControllers(log)
}
