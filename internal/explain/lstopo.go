package explain

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
)

var (
	lstopoStart    = regexp.MustCompile(`\bMachine (?:L#\d+ )?\(|\bHostBridge\b`)
	lstopoEllipsis = regexp.MustCompile(`(?m)^\s*\.\.\.\s*$`)
	lstopoEntry    = regexp.MustCompile(`\bPCI (?:L#\d+ \(busid=)?((?:[0-9a-f]{4,8}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])|\bOpenFabrics (?:L#\d+ )?(?:\([^()]*\) )?"([^"\s]+)"`)
)

// readLstopo takes only the NICs' names and addresses from lstopo's text, which
// hides bridges and is mostly pasted abridged.
func (f *File) readLstopo(text string) {
	if !strings.Contains(text, "PCI ") && !strings.Contains(text, "OpenFabrics") {
		return
	}
	entries := lstopoEntry.FindAllStringSubmatch(text, -1)
	if len(entries) == 0 || !lstopoStart.MatchString(text) {
		return
	}
	if lstopoEllipsis.MatchString(text) {
		f.holds("lstopo's text, abridged")
	} else {
		f.holds("lstopo's text")
	}
	found, device := map[hostscan.Address]string{}, ""
	for _, m := range entries {
		if m[1] != "" {
			device = m[1]
		} else if address, err := hostscan.ParseAddress(device); err == nil {
			found[address] = m[2]
		}
	}
	var nics []string
	for _, address := range slices.SortedFunc(maps.Keys(found), hostscan.Address.Compare) {
		nics = append(nics, found[address])
	}
	f.addOrder(f.name, byBus, nics)
}
