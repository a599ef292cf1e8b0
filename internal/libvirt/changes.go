package libvirt

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// noteChanges keeps the promise of --base, that nothing changes without a note.
func noteChanges(h *hostscan.Host, before, after *guest.Layout, changes []domaindiff.Change, log *remark.Log) {
	// take removes the changes at some paths below <domain>, and reports whether there were any.
	take := func(paths string) bool {
		pattern, count := regexp.MustCompile(`^/domain/(`+paths+`)$`), len(changes)
		changes = slices.DeleteFunc(changes, func(c domaindiff.Change) bool { return pattern.MatchString(c.Path) })
		return len(changes) < count
	}
	take(`name|metadata.*|.*commandline.*|devices/hostdev`) // these were asked for, or have notes of their own
	if before.Window != after.Window {
		log.Notef("--base: the 64-bit window becomes %s", after.Window)
	}
	if take(`devices/(controller\[pci\].*|[^/]+/address)`) {
		log.Notef("--base: the PCI tree is laid out anew")
	}
	moved := list.Filter(after.Addresses(), func(a hostscan.Address) bool {
		return before.Passes(a) && before.Device(a).Guest != after.Device(a).Guest
	})
	if len(moved) > 0 {
		log.Notef("--base: these get new addresses in the guest, so a NIC's interface may change its name: %s",
			topo.NamesOf(h).ShortList(moved))
	}
	if take(`sysinfo.*`) {
		log.Notef("--base: the NCCL file and guest.env, which the domain carries into the guest, are written anew")
	}
	var added []string
	for _, alike := range list.GroupBy(changes, func(c domaindiff.Change) string { return c.Path + string(c.Verb) }) {
		text := alike[0].Text
		if len(alike) > 1 {
			text += fmt.Sprintf(" (and %d more like it)", len(alike)-1)
		}
		if alike[0].Verb == domaindiff.Adds {
			added = append(added, text)
		} else {
			log.Notef("--base: %s", text)
		}
	}
	if added != nil {
		log.Notef("--base: added: %s", strings.Join(added, ", "))
	}
}
