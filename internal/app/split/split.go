// Package split divides a host into several guests along its switches and NUMA
// nodes, and plans each. Start at Plan.
package split

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/tenancy"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Request says how to split. Its Spec chooses the devices to divide; the rest of it holds for each guest.
type Request struct {
	Spec     guest.Spec
	Tenants  []tenancy.Tenant
	Guests   int   // of equal size
	Sizes    []int // each guest's number of GPUs, in place of Guests
	NoNVLink bool
	QEMU     version.Number // zero if not known
}

// Guest is one part of the host.
type Guest struct {
	*libvirt.Domain
	Partition *int
	Blockers  []int // the active partitions that overlap its own
	DiskNotes []string

	exclusives []libvirt.Exclusive
}

type splitter struct {
	host     *hostscan.Host
	name     topo.Names
	req      Request
	baseName string

	gpus, others     []hostscan.Device
	forced, excluded []hostscan.Address
	neighbours       []tenancy.Tenant
	held             map[hostscan.Address]string
	heldCPUs         []hostscan.CPU
	hostKeeps        map[hostscan.Address]bool // for the sake of its virtual functions
}

// Plan plans every guest, or says why the host cannot be split so, and how it can.
func Plan(h *hostscan.Host, req Request) ([]Guest, error) {
	if len(req.Sizes) > 0 {
		req.Guests = len(req.Sizes)
		if least := slices.Min(req.Sizes); least < 1 {
			return nil, fmt.Errorf("--sizes has a guest of %d GPUs; give numbers from 1", least)
		}
	}
	if req.Guests < 1 {
		return nil, fmt.Errorf("--guests %d: give a number from 1", req.Guests)
	}
	s := &splitter{host: h, name: topo.NamesOf(h), req: req, held: map[hostscan.Address]string{}}
	s.hostKeeps = topo.HostKeeps(h)
	base, _ := libvirt.Read(req.Spec.Base) // planning reports what is wrong with it
	s.baseName = base.Name
	if err := s.choose(); err != nil {
		return nil, err
	}
	if fabric := h.OfKind(hostscan.KindFabric); len(fabric) > 0 && req.Guests > 1 && req.Spec.Partitions == nil && !req.NoNVLink {
		return nil, errors.New("the host has NVSwitches, so only the GPUs of one Fabric Manager partition can use NVLink together; " +
			"give the output of 'fmpm -l' with --partitions, or do without NVLink with --no-nvlink")
	}
	if len(req.Sizes) > 0 {
		groups, err := s.sizedGroups(req.Sizes)
		if err != nil {
			return nil, fmt.Errorf("cannot split by --sizes: %w", err)
		}
		return s.planGroups(groups)
	}
	guests, err := s.plan(req.Guests)
	if err == nil {
		return guests, nil
	}
	var work []string
	for n := 1; n <= len(s.gpus); n++ {
		if _, err := s.plan(n); err == nil && n != req.Guests {
			work = append(work, strconv.Itoa(n))
		}
	}
	if len(work) == 0 {
		return nil, err
	}
	return nil, fmt.Errorf("%w\nwith these settings, --guests can be %s", err, strings.Join(work, ", "))
}

func (s *splitter) guestName(n int) string {
	name := cmp.Or(s.req.Spec.Name, s.baseName, "gpu-guest")
	if !strings.Contains(name, settings.GuestNumber) {
		name += "-" + settings.GuestNumber
	}
	return numbered(name, n)
}

func numbered(text string, n int) string {
	return strings.ReplaceAll(text, settings.GuestNumber, strconv.Itoa(n))
}

// choose settles the devices to divide.
func (s *splitter) choose() error {
	spec := s.req.Spec
	var own []hostscan.Address
	for _, n := range s.req.Tenants {
		// The guests of an earlier split under this name are being replaced.
		if s.isOurs(n.Name) {
			own = append(own, n.Devices...)
		} else {
			s.neighbours, s.heldCPUs = append(s.neighbours, n), append(s.heldCPUs, n.CPUs...)
			for _, a := range n.Devices {
				s.held[a] = n.Name
			}
		}
	}
	// The host may go on using a NIC of which only virtual functions leave it.
	log := &remark.Log{Tolerates: func(p remark.Problem) bool {
		return p.Kind == remark.DeviceInUse && (s.host.Device(p.Device).PF != nil || s.hostKeeps[p.Device])
	}}
	if spec.GPUs > 0 {
		count := devices.Request{GPUs: spec.GPUs, Devices: spec.Devices, Exclude: spec.Exclude, Force: spec.ForceDevices, Held: s.held, Own: own}
		// --vcpus and --memory are each guest's, so all the GPUs together are rated by their share.
		count.Shortfall = plan.ShortfallAmong(tenancy.Ledger{Host: s.host, Tenants: s.neighbours}, guest.Spec{Hugepages: spec.Hugepages})
		// A partition divides into smaller ones, but several guests need not add up to one.
		if slices.ContainsFunc(spec.Partitions, func(p guest.Partition) bool { return len(p.GPUs) == spec.GPUs }) {
			count.Partitions = spec.Partitions
		}
		// The NICs are assigned by split's own rules, so only the GPUs are taken from this choice.
		spec.Devices = append(slices.Clip(spec.Devices), "nearest-nics")
		for _, gpu := range topo.GPUs(devices.Choose(s.host, count, log).Devices) {
			spec.Devices = append(spec.Devices, gpu.Address.String())
		}
		if err := log.Err(); err != nil {
			return err
		}
	}
	chosen := devices.Choose(s.host, devices.Request{
		Devices: spec.Devices, Exclude: append(slices.Clone(spec.Exclude), "fabric"), Force: spec.ForceDevices, Held: s.held,
	}, log)
	err := log.Err()
	s.gpus, s.forced, s.excluded = topo.GPUs(chosen.Devices), chosen.Forced, chosen.Excluded
	s.others = slices.DeleteFunc(chosen.Devices, func(d hostscan.Device) bool { return d.Kind() == hostscan.KindGPU })
	if err == nil && len(s.gpus) == 0 {
		err = errors.New("no GPU is chosen, and split divides by GPUs; add --device gpus")
	}
	return err
}

func (s *splitter) isOurs(name string) bool {
	for n := range len(s.host.OfKind(hostscan.KindGPU)) {
		if name == s.guestName(n) {
			return true
		}
	}
	return false
}

func (s *splitter) plan(n int) ([]Guest, error) {
	groups, err := s.groups(n)
	if err != nil {
		return nil, fmt.Errorf("cannot split into %d: %w", n, err)
	}
	return s.planGroups(groups)
}

func (s *splitter) planGroups(groups []group) ([]Guest, error) {
	shares := s.assignDevices(groups)
	var guests []Guest
	for i, taken := range s.assignCores(shares) {
		guest, err := s.planGuest(i, shares[i], taken)
		if err != nil {
			return nil, fmt.Errorf("%s: %s", s.guestName(i), strings.ReplaceAll(err.Error(), "\n", "\n"+s.guestName(i)+": "))
		}
		guest.Partition = groups[i].partition
		if guest.Partition != nil {
			guest.Blockers = devices.Blockers(s.req.Spec.Partitions, groups[i].gpus)
		}
		guests = append(guests, guest)
	}
	if err := s.disjoint(guests); err != nil {
		return nil, err
	}
	return guests, nil
}

func (s *splitter) planGuest(n int, devices []hostscan.Device, taken []hostscan.CPU) (guest Guest, err error) {
	options := settings.Options{Spec: s.req.Spec}
	spec := &options.Spec
	spec.Name, spec.CDROM, spec.Devices, spec.ForceDevices = s.guestName(n), numbered(spec.CDROM, n), nil, nil
	spec.Nodes, spec.GPUs, spec.Partitions = s.nodesOf(devices), 0, nil
	ledger := tenancy.Ledger{Host: s.host, Tenants: append(slices.Clone(s.neighbours), tenancy.Tenant{Holding: tenancy.Holding{CPUs: taken}})}
	for _, d := range devices {
		if spec.Devices = append(spec.Devices, d.Address.String()); slices.Contains(s.forced, d.Address) {
			spec.ForceDevices = append(spec.ForceDevices, d.Address.String())
		}
	}
	spec.Disks = slices.Clone(spec.Disks)
	for i := range spec.Disks {
		spec.Disks[i].Path = numbered(spec.Disks[i].Path, n)
	}
	if guest.DiskNotes, err = options.ProbeDisks(); err != nil {
		return guest, err
	}
	var baseNotes []string
	if spec.Base != nil {
		var base string
		if base, baseNotes, err = libvirt.Personalize(spec.Base, spec.Name, settings.GuestNumber); err != nil {
			return guest, fmt.Errorf("--base: %w", err)
		}
		spec.Base = []byte(numbered(base, n))
	}
	if guest.Domain, err = libvirt.Generate(ledger, *spec, plan.Options{QEMU: s.req.QEMU}); err != nil {
		return guest, err
	}
	for i, text := range baseNotes {
		guest.Notes = slices.Insert(guest.Notes, i, remark.Note{Text: text})
	}
	// The base counts too, so that a device which planning left out is refused rather than lost.
	guest.exclusives = slices.Concat(libvirt.Exclusives(spec.Base), libvirt.Exclusives(guest.XML))
	return guest, nil
}
