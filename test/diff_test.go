package test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/fleet"
	"github.com/vmtopo/vmtopo/internal/fleet/shape"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func TestDiffNamesTheRenumberingAndTheMissingGPUInAnyOrder(t *testing.T) {
	renumbered, gone := "../testdata/cases/host-renumbered.json", "../testdata/cases/host-gpu-gone.json"
	for _, sources := range [][]string{{example, renumbered, gone}, {gone, example, renumbered}} {
		out, _ := newCLI(t).run(t, 1, append([]string{"diff"}, sources...)...)
		for _, want := range []string{
			"2 of 3 hosts are alike",
			"\nhost-renumbered is only renumbered: 12 devices have other addresses",
			"\nhost-gpu-gone differs: it lacks a GPU [10de:2335]: the reference's GPU3 (0000:45:00.0) on node 0.\n",
		} {
			if !strings.Contains(out, want) {
				t.Errorf("no %q in:\n%s", want, out)
			}
		}
	}
}

func TestDiffReadsHostsOverSSH(t *testing.T) {
	vmtopo, sshd := newCLI(t), lab.StartSSHD(t)
	saved, _ := vmtopo.run(t, 0, "scan", "--format", "json")
	out, _ := vmtopo.run(t, 0, "diff", "--format", "json", tempFile(t, saved), "/", "ssh://"+sshd.Host, "ssh://"+sshd.Host)
	var result fleet.Result
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	if result.Verdict != fleet.Alike || len(result.Groups) != 1 || len(result.Groups[0].Hosts) != 4 {
		t.Errorf("this machine is unlike itself:\n%s", out)
	}
	out, log := vmtopo.run(t, 3, "diff", "/", "/", "ssh://no-such-user@"+sshd.Host)
	if !strings.HasPrefix(out, "The 2 hosts that were read are alike") || !strings.Contains(log, "Permission denied") {
		t.Errorf("with a host that refuses the login:\n%s\n%s", out, log)
	}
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
	}
	if err := twin.Normalize(); err != nil {
		t.Fatal(err)
	}
	return &twin, moves
}

// unplug removes a function with its virtual ones and, if asked, the switch port that this leaves empty.
func unplug(h *hostscan.Host, gone hostscan.Address, withPort bool) *hostscan.Host {
	twin := *h
	twin.Devices = topo.Filter(h.Devices, func(d hostscan.Device) bool { return d.Address != gone && (d.PF == nil || *d.PF != gone) })
	port := h.Device(gone).Parent
	isBelow := func(d hostscan.Device) bool { return d.Parent != nil && *d.Parent == *port }
	if withPort && port != nil && h.Device(*port).Port == hostscan.DownstreamPort && !slices.ContainsFunc(twin.Devices, isBelow) {
		twin.Devices = topo.Filter(twin.Devices, func(d hostscan.Device) bool { return d.Address != *port })
	}
	return &twin
}

func TestDiffTellsRenumberingFromRemovalOnEveryMachine(t *testing.T) {
	machines := map[string]func(*testing.T) *hostscan.Host{
		"example": func(t *testing.T) *hostscan.Host { return hosttest.Example(t) },
		"SR-IOV":  func(t *testing.T) *hostscan.Host { return hosttest.SRIOVServer(t, 4) },
	}
	for name, machine := range machines {
		t.Run(name, func(t *testing.T) { wantChangesTold(t, machine(t)) })
	}
	t.Run("corpus", func(t *testing.T) {
		for _, file := range corpusFiles(t, "hwloc", "nccl", "sysfs", "lspci") {
			t.Run(file.name, func(t *testing.T) { wantChangesTold(t, open(t, file.path)) })
		}
	})
}

func wantChangesTold(t *testing.T, h *hostscan.Host) {
	var pool shape.Pool
	original := pool.Of(h)
	if differences, renumbered := shape.Compare(original, new(shape.Pool).Of(h)); len(differences)+len(renumbered) > 0 {
		t.Fatalf("it is unlike itself: %v %v", differences, renumbered)
	}
	endpoints := topo.Filter(topo.Fold(h, nil).Shown(h.Devices), func(d hostscan.Device) bool {
		return d.Kind() != hostscan.KindBridge && d.PF == nil
	})
	if len(endpoints) == 0 {
		return
	}
	random := rand.New(rand.NewPCG(1, uint64(len(h.Devices))))
	for round := range 20 {
		twin, moves := renumber(t, h, random)
		moved := topo.Filter(endpoints, func(d hostscan.Device) bool { return moves[d.Address] != d.Address })
		differences, renumbered := shape.Compare(original, pool.Of(twin))
		wrong := func(r shape.Renumbering) bool { return moves[r.ReferenceAddress] != r.Address }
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
	complete := func(h hostscan.Host) *shape.Shape {
		h.Unknown = slices.DeleteFunc(slices.Clone(h.Unknown), func(g hostscan.Gap) bool { return g.Fact == hostscan.FactDevices })
		return new(shape.Pool).Of(&h)
	}
	a, b := complete(*whole), complete(*less)
	missing, _ := shape.Compare(a, b)
	extra, _ := shape.Compare(b, a)
	if len(missing) != 1 || missing[0].Address != nil || *missing[0].ReferenceAddress != gone.Address ||
		len(extra) != 1 || extra[0].ReferenceAddress != nil || *extra[0].Address != gone.Address || !shape.Differ(a, b) {
		t.Fatalf("without %s (class %s):\n%v\n%v", gone.Address, gone.Class, missing, extra)
	}
}
