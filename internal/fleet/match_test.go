package fleet

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func readDump(t *testing.T, path string) *hostscan.Host {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	h, err := dump.Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return h
}

// renumber gives h's buses random numbers in the same order, as firmware does. It returns each function's new address.
func renumber(t *testing.T, h *hostscan.Host, random *rand.Rand) (*hostscan.Host, map[hostscan.Address]hostscan.Address) {
	buses := map[uint32][]uint8{}
	for _, d := range h.Devices {
		buses[d.Address.Domain] = slices.Compact(append(buses[d.Address.Domain], d.Address.Bus))
	}
	moves, numbers := map[hostscan.Address]hostscan.Address{}, map[uint32][]int{}
	for _, d := range h.Devices {
		to, old := d.Address, buses[d.Address.Domain]
		if numbers[to.Domain] == nil {
			numbers[to.Domain] = slices.Sorted(slices.Values(random.Perm(256)[:len(old)]))
		}
		if !to.MadeUp() {
			to.Bus = uint8(numbers[to.Domain][slices.Index(old, to.Bus)])
		}
		moves[d.Address] = to
	}
	twin := *h
	twin.Devices = slices.Clone(h.Devices)
	for i := range twin.Devices {
		d := &twin.Devices[i]
		d.Address = moves[d.Address]
		if d.Parent != nil {
			d.Parent = new(moves[*d.Parent])
		}
		if d.PF != nil {
			d.PF = new(moves[*d.PF])
		}
		if d.DataDirectOf != nil {
			d.DataDirectOf = new(moves[*d.DataDirectOf])
		}
	}
	if err := twin.Normalize(); err != nil {
		t.Fatal(err)
	}
	return &twin, moves
}

// unplug removes a function with its virtual ones and, if asked, the switch port that this leaves empty.
func unplug(h *hostscan.Host, gone hostscan.Address, withPort bool) *hostscan.Host {
	twin := *h
	twin.Devices = list.Filter(h.Devices, func(d hostscan.Device) bool { return d.Address != gone && (d.PF == nil || *d.PF != gone) })
	port := h.Device(gone).Parent
	isBelow := func(d hostscan.Device) bool { return d.Parent != nil && *d.Parent == *port }
	if withPort && port != nil && h.Device(*port).Port == hostscan.DownstreamPort && !slices.ContainsFunc(twin.Devices, isBelow) {
		twin.Devices = list.Filter(twin.Devices, func(d hostscan.Device) bool { return d.Address != *port })
	}
	return &twin
}

func TestCompareTellsRenumberingFromRemovalOnEveryMachine(t *testing.T) {
	machines := map[string]func(*testing.T) *hostscan.Host{
		"example": func(t *testing.T) *hostscan.Host { return hosttest.Example(t) },
		"SR-IOV":  func(t *testing.T) *hostscan.Host { return hosttest.SRIOVServer(t, 4) },
	}
	for name, machine := range machines {
		t.Run(name, func(t *testing.T) { wantChangesTold(t, machine(t)) })
	}
	t.Run("corpus", func(t *testing.T) {
		if testing.Short() {
			t.Skip("it takes several seconds")
		}
		for _, folder := range []string{"hwloc", "nccl", "sysfs", "lspci"} {
			files, err := filepath.Glob(lab.Corpus(t, folder) + "/*.*")
			if len(files) == 0 {
				t.Fatalf("the corpus has nothing in %s: %v", folder, err)
			}
			for _, file := range files {
				t.Run(filepath.Base(file), func(t *testing.T) { wantChangesTold(t, readDump(t, file)) })
			}
		}
	})
}

func wantChangesTold(t *testing.T, h *hostscan.Host) {
	var pool Pool
	original := pool.Describe(h)
	if differences, renumbered := compare(original, new(Pool).Describe(h)); len(differences)+len(renumbered) > 0 {
		t.Fatalf("it is unlike itself: %v %v", differences, renumbered)
	}
	endpoints := list.Filter(topo.Fold(h, nil).Shown(h.Devices), func(d hostscan.Device) bool {
		return d.Kind() != hostscan.KindBridge && d.PF == nil
	})
	if len(endpoints) == 0 {
		return
	}
	random := rand.New(rand.NewPCG(1, uint64(len(h.Devices))))
	for round := range 20 {
		twin, moves := renumber(t, h, random)
		moved := list.Filter(endpoints, func(d hostscan.Device) bool { return moves[d.Address] != d.Address })
		differences, renumbered := compare(original, pool.Describe(twin))
		wrong := func(r Renumbering) bool { return moves[r.ReferenceAddress] != r.Address }
		if len(differences) > 0 || len(renumbered) != len(moved) || slices.ContainsFunc(renumbered, wrong) {
			t.Fatalf("after %d devices were renumbered: %v %v", len(moved), differences, renumbered)
		}

		gone := endpoints[random.IntN(len(endpoints))]
		wantOnlyGone(t, h, unplug(h, gone.Address, round%2 == 0), gone)
		// Without a port of its own, nothing tells a renumbered device from its like neighbour.
		if _, rootless := h.Lacks(hostscan.FactRootBuses); gone.Parent != nil && !rootless {
			wantOnlyGone(t, h, unplug(twin, moves[gone.Address], round%2 == 0), gone)
		}
	}
}

// wantOnlyGone checks both ways: the device is missing from the one host, and extra on the other.
func wantOnlyGone(t *testing.T, whole, less *hostscan.Host, gone hostscan.Device) {
	t.Helper()
	// A source that says it may leave devices out cannot lack one, so these claim to be complete.
	complete := func(h hostscan.Host) *Description {
		h.Unknown = slices.DeleteFunc(slices.Clone(h.Unknown), func(g hostscan.Gap) bool { return g.Fact == hostscan.FactDevices })
		return new(Pool).Describe(&h)
	}
	a, b := complete(*whole), complete(*less)
	missing, _ := compare(a, b)
	extra, _ := compare(b, a)
	if len(missing) != 1 || missing[0].Address != nil || *missing[0].ReferenceAddress != gone.Address ||
		len(extra) != 1 || extra[0].ReferenceAddress != nil || *extra[0].Address != gone.Address || !differ(a, b) {
		t.Fatalf("without %s (class %s):\n%v\n%v", gone.Address, gone.Class, missing, extra)
	}
}

func TestAnAddressInAFieldSurvivesRenumbering(t *testing.T) {
	h := hosttest.GB300(t)
	twin, _ := renumber(t, h, rand.New(rand.NewPCG(1, 2)))
	wantDifferences(t, h, twin)
}
