package platform_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/platform"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

const gib, tib = hostscan.GiB, hostscan.TiB

var (
	q35, _ = platform.For("x86_64")
	intel  = &hostscan.Host{Processor: hostscan.Processor{Vendor: "GenuineIntel"}}
	amd    = &hostscan.Host{Processor: hostscan.Processor{Vendor: "AuthenticAMD"}}
)

func TestIOMMUIsNeededFromAPICID255(t *testing.T) {
	for _, c := range []struct{ sockets, cores, threads, highestID int }{
		{1, 255, 1, 254}, {1, 256, 1, 255}, {2, 63, 2, 253}, {2, 64, 2, 255},
		{3, 33, 2, 321}, // only 198 vCPUs, but each socket takes 128 ids
	} {
		got := q35.NeedsIOMMU(cells.Topology{Sockets: c.sockets, Cores: c.cores, Threads: c.threads})
		if got != (c.highestID >= 255) {
			t.Errorf("%+v: NeedsIOMMU = %v", c, got)
		}
	}
}

func TestVCPULimitFollowsTheMachineType(t *testing.T) {
	for machine, want := range map[string]int{"q35": 288, "pc-q35-8.0": 288, "pc-q35-8.1": 1024, "pc-q35-10.0": 4096} {
		if got := q35.MaxVCPUs(machine); got != want {
			t.Errorf("%s: %d vCPUs, want %d", machine, got, want)
		}
	}
}

func TestWindowSizeAndPlace(t *testing.T) {
	for name, c := range map[string]struct {
		host                          *hostscan.Host
		memory, need, largest, window hostscan.Size
		bits                          int
	}{
		"small BARs, at 32G":            {intel, 8 * gib, gib, gib / 2, 32 * gib, 36},
		"one GPU, at 512G":              {intel, 64 * gib, 256 * gib, 128 * gib, 512 * gib, 40},
		"eight GPUs and bus 0, at 8T":   {intel, tib, 4 * tib, 256 * gib, 8 * tib, 44},
		"AMD, below the reserved range": {amd, 64 * gib, 128 * gib, 64 * gib, 256 * gib, 39},
		"AMD, grown to pass the range":  {amd, 64 * gib, 256 * gib, 128 * gib, tib, 41},
		"unknown vendor, taken for AMD": {&hostscan.Host{}, 64 * gib, 256 * gib, 128 * gib, tib, 41},
		"Intel, memory in place":        {intel, 1100 * gib, gib, gib / 2, 32 * gib, 41},
		"AMD, memory moved above 1T":    {amd, 1100 * gib, gib, gib / 2, 32 * gib, 42},
	} {
		window := q35.SizeWindow(c.host, c.memory, c.need, c.largest)
		bits := q35.AddressBits(c.host, c.memory, window)
		if window != c.window || bits != c.bits {
			t.Errorf("%s: %s within %d bits, want %s within %d", name, window, bits, c.window, c.bits)
		}
	}
}

func TestMachineTypesThatCannotRunTheGuestAreRefused(t *testing.T) {
	for _, c := range []struct {
		host    *hostscan.Host
		machine string
		memory  hostscan.Size
		refused bool
	}{
		{amd, "pc-q35-7.0", tib, true}, {amd, "pc-q35-7.1", tib, false}, {amd, "pc-q35-7.0", 900 * gib, false},
		{intel, "pc-q35-7.0", tib, false}, {intel, "pc-q35-6.1", gib, true},
	} {
		var log remark.Log
		q35.CheckMachine(c.host, c.machine, c.memory, &log)
		if (log.Err() != nil) != c.refused {
			t.Errorf("%s with %s on %s: %v", c.machine, c.memory, c.host.Processor.Vendor, log.Err())
		}
	}
}
