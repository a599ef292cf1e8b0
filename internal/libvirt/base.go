package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/templates"
)

// builtIn has the domain for each platform's machine.
var builtIn = map[string][]byte{"q35": templates.Domain, "virt": templates.VirtDomain}

// openBase returns the domain to start from. After a bad base it falls back on
// the built-in one, so that planning can find the other problems.
func openBase(spec *guest.Spec, t platform.Traits, log *remark.Log) document {
	if spec.Base != nil {
		d, err := parseBase(spec.Base, t, log)
		if err == nil {
			return d
		}
		for line := range strings.Lines(err.Error()) {
			log.Problemf("--base: %s", strings.TrimSpace(line))
		}
		spec.Base, spec.PCIOnly = nil, false
	}
	d, _ := parse(builtIn[t.Machine]) // it is part of the program, and every test plans on it
	return d
}

func parseBase(data []byte, t platform.Traits, log *remark.Log) (document, error) {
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
	switch osType := d.Find("os", "type"); {
	case osType == nil:
		problems = append(problems, errors.New("it has no <os><type>; 'virsh dumpxml --inactive NAME' prints a whole domain"))
	case cmp.Or(d.arch(), "x86_64") != t.Arch || !t.Covers(osType.Attr("machine")) && !d.isI440FX():
		problems = append(problems, fmt.Errorf("its machine is %q for %q, and this host needs an %s domain that is or can become %s; give its disks with --disk and no --base",
			osType.Attr("machine"), cmp.Or(d.arch(), "x86_64"), t.Arch, t.Machine))
	}
	if file := d.credential().Attr("file"); file != "" {
		problems = append(problems, fmt.Errorf("it takes the tmpfiles.extra credential from %s, and the NCCL file travels in that credential; put the file's text in the entry itself", file))
	}
	if _, err := d.record(); errors.Is(err, errUpgrade) {
		problems = append(problems, err)
	} else if err != nil {
		log.Notef("--base: its recorded plan is damaged, so give again any of --switches, --bar-size, --isolate and --nvshmem-mapping that it had")
	}
	return d, errors.Join(problems...)
}

// followMoves deals with passed devices that are no longer at their address. Where
// the user names devices, an element follows its device, with its MAC, VLAN and ROM.
func (d document) followMoves(h *hostscan.Host, spec guest.Spec, log *remark.Log) (ok bool) {
	g, _ := d.guest()
	moves := plan.Moves(h, g)
	if len(moves) > 0 && plan.TakesBaseDevices(spec) {
		plan.RefuseMoves(g, moves, log)
		return false
	}
	for _, n := range d.devicesWhere(isPassed) {
		host, _ := sourceOf(n)
		i := slices.IndexFunc(moves, func(m plan.Move) bool { return m.From == host })
		if i < 0 {
			continue
		}
		log.Notef("--base: %s", moves[i].Text)
		if to := moves[i].To; to == nil {
			n.Remove()
		} else {
			for name, value := range newHostdev(*to).Find("source", "address").Attrs {
				n.Find("source", "address").SetAttr(name, value)
			}
		}
	}
	return true
}

// makeFit gives a base what every guest of vmtopo's needs, and takes out what cannot stay beside passed devices.
func (d document) makeFit(spec guest.Spec, t platform.Traits) {
	d.SetAttr("id", "")
	ensure(d.node, "features", "acpi")
	if gic := d.Find("features", "gic").Attr("version"); gic != "host" && number(gic) < t.GIC {
		ensure(d.node, "features", "gic").SetAttr("version", strconv.Itoa(t.GIC))
	}
	if !d.hasAgent() {
		add(d.devices(), xmltree.Newf(`<channel type="unix"><target type="virtio" name="%s"/></channel>`, agentChannel))
	}
	if iommu := d.Find("devices", "iommu"); iommu.Attr("model") == "intel" {
		ensure(iommu, "driver").SetAttr("caching_mode", "on")
	}
	if spec.PCIOnly {
		return
	}
	for _, device := range d.devicesWhere(isDIMM) {
		device.Remove()
	}
	if tune := d.Find("memtune"); tune.RemoveAll("hard_limit") {
		tune.RemoveAll("swap_hard_limit")
	}
	if d.Find("devices", "memballoon").Attr("model") != "none" {
		replace(d.devices(), xmltree.Newf(`<memballoon model="none"/>`))
	}
}
