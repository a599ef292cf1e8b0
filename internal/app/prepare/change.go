package prepare

import (
	"cmp"
	"fmt"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
)

// change is one setting, with what it was before. Exactly one of its kinds is set.
type change struct {
	Pages  *pagesChange  `json:"hugepages,omitempty"`
	ACS    *acsChange    `json:"acs,omitempty"`
	Driver *driverChange `json:"driver,omitempty"`
	// Settled is false from before the write until it has been read back.
	Settled bool `json:"settled"`
}

type pool struct {
	Node     hostscan.NodeID `json:"node"`
	PageSize hostscan.Size   `json:"page_size"`
}

func (p pool) file() string { return hostcheck.PoolFile(p.Node, p.PageSize) }

type pagesChange struct {
	pool
	Before int `json:"before"`
	After  int `json:"after"`
}

type acsChange struct {
	Port   hostscan.Address  `json:"port"`
	Before hostscan.ACSFlags `json:"before"`
	After  hostscan.ACSFlags `json:"after"`
}

func (c acsChange) added() hostscan.ACSFlags { return c.After &^ c.Before }

type driverChange struct {
	Device hostscan.Address `json:"device"`
	ID     hostscan.ID      `json:"id"`
	Before binding          `json:"before"`
}

func (c change) valid() bool {
	kinds := 0
	for _, set := range []bool{c.Pages != nil, c.ACS != nil, c.Driver != nil} {
		if set {
			kinds++
		}
	}
	return kinds == 1
}

// address is the function that the change is to, if it is to one.
func (c change) address() (hostscan.Address, bool) {
	switch {
	case c.ACS != nil:
		return c.ACS.Port, true
	case c.Driver != nil:
		return c.Driver.Device, true
	}
	return hostscan.Address{}, false
}

func (c change) String() string {
	switch {
	case c.Pages != nil:
		return fmt.Sprintf("node %d: hugepages of %s from %d to %d", c.Pages.Node, c.Pages.PageSize, c.Pages.Before, c.Pages.After)
	case c.ACS != nil:
		return fmt.Sprintf("port %s: ACS control from %#02x to %#02x", c.ACS.Port, uint16(c.ACS.Before), uint16(c.ACS.After))
	}
	return fmt.Sprintf("device %s: driver from %s to %s", c.Driver.Device, cmp.Or(c.Driver.Before.Driver, "none"), vfioPCI)
}

func (c change) apply(s sysfs) error {
	switch {
	case c.ACS != nil:
		return s.switchACS(c.ACS.Port, c.ACS.added(), true)
	case c.Driver != nil:
		return s.bind(c.Driver.Device, binding{vfioPCI, vfioPCI})
	}
	got, err := s.setPages(c.Pages.file(), c.Pages.After)
	if err == nil && got < c.Pages.After {
		err = fmt.Errorf("the kernel found only %d, since memory is in use or fragmented; reserve them at boot, with the unit of --out-dir or the argument hugepagesz=%dM hugepages=%d:%d",
			got, c.Pages.PageSize/hostscan.MiB, c.Pages.Node, c.Pages.After)
	}
	return err
}

// undo puts back the earlier state, from wherever between the two the setting is.
func (c change) undo(s sysfs) error {
	switch {
	case c.ACS != nil:
		return s.switchACS(c.ACS.Port, c.ACS.added(), false)
	case c.Driver != nil:
		return s.bind(c.Driver.Device, c.Driver.Before)
	}
	got, err := s.setPages(c.Pages.file(), c.Pages.Before)
	if err == nil && got > c.Pages.Before {
		err = fmt.Errorf("%d remain, since they are in use; stop what uses them", got)
	}
	return err
}
