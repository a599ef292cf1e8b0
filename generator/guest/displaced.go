package guest

import (
	"fmt"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Displaced says why a passed address does not hold the domain's device, or gives "" if it does.
func (g *Layout) Displaced(h *hostscan.Host, passed hostscan.Address) string {
	d, planned := h.Device(passed), g.Record.Of(passed)
	switch {
	case d == nil:
		return "the host has no such device"
	case d.Kind() == hostscan.KindBridge:
		return "it is a bridge, which cannot be passed through"
	case planned != nil && !planned.KeptBy(d):
		if d.ID.Device == 0 || planned.ID.Device == 0 {
			return fmt.Sprintf("the plan was made for a device of the kind %s, and one of the kind %s is there now",
				planned.Kind, d.Kind())
		}
		return fmt.Sprintf("the plan was made for %s, and %s is there now", planned.ID, d.ID)
	}
	return ""
}
