package hostprep

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// change is one setting, with what it was before. Exactly one of its kinds is set.
type change struct {
	Pages    *pagesChange    `json:"hugepages,omitempty"`
	ACS      *acsChange      `json:"acs,omitempty"`
	Driver   *driverChange   `json:"driver,omitempty"`
	Override *overrideChange `json:"override,omitempty"`
	Mount    *mountChange    `json:"mount,omitempty"`
	AppArmor *apparmorChange `json:"apparmor,omitempty"`
	// Settled is false from before the write until it has been read back.
	Settled bool `json:"settled"`
}

// setting is one kind of change.
type setting interface {
	fmt.Stringer
	// kind is its name in the JSON report.
	kind() string
	apply(sysfs) error
	// undo puts back the earlier state, from wherever between the two the setting is.
	undo(sysfs) error
}

// settings lists the kinds that are set, of which a sound change has one.
func (c change) settings() (set []setting) {
	add := func(isSet bool, s setting) {
		if isSet {
			set = append(set, s)
		}
	}
	add(c.Pages != nil, c.Pages)
	add(c.ACS != nil, c.ACS)
	add(c.Driver != nil, c.Driver)
	add(c.Override != nil, c.Override)
	add(c.Mount != nil, c.Mount)
	add(c.AppArmor != nil, c.AppArmor)
	return set
}

func (c change) valid() bool      { return len(c.settings()) == 1 }
func (c change) setting() setting { return c.settings()[0] }
func (c change) String() string   { return c.setting().String() }

// binding returns what a change of driver or of override does to its device, and nil for any other change.
func (c change) binding() *driverChange {
	if c.Override != nil {
		return &driverChange{Device: c.Override.Device, ID: c.Override.ID, Before: c.Override.Before}
	}
	return c.Driver
}

type pool struct {
	Node     hostscan.NodeID `json:"node"`
	PageSize hostscan.Size   `json:"page_size"`
}

func (p pool) file() string { return hostcheck.PoolFile(p.Node, p.PageSize) }

var errFewPages = errors.New("memory is in use or fragmented")

type pagesChange struct {
	pool
	Before int `json:"before"`
	After  int `json:"after"`
}

func (pagesChange) kind() string { return "hugepages" }

func (c pagesChange) String() string {
	return fmt.Sprintf("node %d: hugepages of %s from %d to %d", c.Node, c.PageSize, c.Before, c.After)
}

func (c pagesChange) apply(s sysfs) error {
	got, err := s.setPages(c.file(), c.After)
	if err == nil && got < c.After && s.defragment() == nil {
		got, err = s.setPages(c.file(), c.After)
	}
	if err == nil && got < c.After {
		err = fmt.Errorf("the kernel found only %d, since %w", got, errFewPages)
	}
	return err
}

func (c pagesChange) undo(s sysfs) error {
	got, err := s.setPages(c.file(), c.Before)
	if err == nil && got > c.Before {
		err = fmt.Errorf("%d remain, since they are in use; stop what uses them", got)
	}
	return err
}

type acsChange struct {
	Port   hostscan.Address  `json:"port"`
	Before hostscan.ACSFlags `json:"before"`
	After  hostscan.ACSFlags `json:"after"`
}

func (acsChange) kind() string { return "acs" }

func (c acsChange) String() string {
	return fmt.Sprintf("port %s: ACS control from %#02x to %#02x", c.Port, uint16(c.Before), uint16(c.After))
}

func (c acsChange) apply(s sysfs) error {
	return s.setBits(c.Port, acsControl, uint16(c.changed()), uint16(c.After))
}

func (c acsChange) undo(s sysfs) error {
	return s.setBits(c.Port, acsControl, uint16(c.changed()), uint16(c.Before))
}

func (c acsChange) changed() hostscan.ACSFlags { return c.After ^ c.Before }

// only returns the part of the change that is to the bits of mask.
func (c acsChange) only(mask hostscan.ACSFlags) *acsChange {
	return &acsChange{c.Port, c.Before, c.Before ^ c.changed()&mask}
}

type driverChange struct {
	Device hostscan.Address `json:"device"`
	ID     hostscan.ID      `json:"id"`
	Before binding          `json:"before"`
	// Tuning is set while the device is between drivers, even if both are vfio-pci.
	Tuning *tuningChange `json:"tuning,omitempty"`
	// Untunable is set where the tuning did not take, so that the next run does not try again.
	Untunable bool `json:"untunable,omitempty"`
}

type tuningChange struct {
	Before topo.Tuning `json:"before"`
	After  topo.Tuning `json:"after"`
}

// tunings returns the two ends of the change of tuning, which are nil without one.
func (c driverChange) tunings() (before, after *topo.Tuning) {
	if c.Tuning == nil {
		return nil, nil
	}
	return &c.Tuning.Before, &c.Tuning.After
}

func (c driverChange) target() string {
	return hostcheck.GuestDriver(hostscan.Device{ID: c.ID, Driver: c.Before.Driver})
}

func (c driverChange) String() string {
	var parts []string
	if c.Before.Driver != c.target() {
		parts = append(parts, fmt.Sprintf("driver from %s to %s", cmp.Or(c.Before.Driver, "none"), c.target()))
	}
	before, after := c.tunings()
	if before != nil && before.MaxReadRequest != after.MaxReadRequest {
		parts = append(parts, fmt.Sprintf("MaxReadReq from %s to %s", before.MaxReadRequest, after.MaxReadRequest))
	}
	if before != nil && before.RelaxedOrdering != after.RelaxedOrdering {
		parts = append(parts, "relaxed ordering from off to on")
	}
	if len(parts) == 0 {
		parts = append(parts, "bound to "+c.target()+" again")
	}
	return fmt.Sprintf("device %s: %s", c.Device, strings.Join(parts, ", "))
}

func (driverChange) kind() string { return "driver" }

func (c driverChange) apply(s sysfs) error {
	_, tuning := c.tunings()
	return s.bind(c.Device, binding{c.target(), c.target()}, tuning)
}

func (c driverChange) undo(s sysfs) error {
	tuning, _ := c.tunings()
	return s.bind(c.Device, c.Before, tuning)
}
