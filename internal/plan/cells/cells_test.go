package cells_test

import (
	"cmp"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/cells"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// Each node has two GPUs, 512G and nine cores, of which the host keeps the first. CPU n's sibling is n+18.
func TestCoresAndMemoryAreDivided(t *testing.T) {
	const gib = hostscan.GiB
	h := hosttest.Server(t)
	gpus := h.OfKind(hostscan.KindGPU)
	for name, c := range map[string]struct {
		req      cells.Request
		vcpus    int // 0 for a refusal
		firstCPU hostscan.CPU
		memory   []hostscan.Size
	}{
		"every GPU":        {cells.Request{Devices: gpus}, 32, 1, []hostscan.Size{460 * gib, 460 * gib}},
		"first of a node":  {cells.Request{Devices: gpus[:1]}, 8, 1, []hostscan.Size{230 * gib}},
		"second of a node": {cells.Request{Devices: gpus[1:2]}, 8, 5, []hostscan.Size{230 * gib}},
		"other node":       {cells.Request{Devices: gpus[2:3]}, 8, 10, []hostscan.Size{230 * gib}},
		"uneven request":   {cells.Request{Devices: gpus, VCPUs: 10, Memory: 5 * gib}, 8, 1, []hostscan.Size{3 * gib, 2 * gib}},
		"machine's limit":  {cells.Request{Devices: gpus, MaxVCPUs: 18, Memory: 2 * gib}, 16, 1, []hostscan.Size{gib, gib}},
		"too many vCPUs":   {req: cells.Request{Devices: gpus, VCPUs: 36}},
		"too few vCPUs":    {req: cells.Request{Devices: gpus, VCPUs: 2}},
		"too much memory":  {req: cells.Request{Devices: gpus, Memory: 1025 * gib}},
		"part of a page":   {req: cells.Request{Devices: gpus, Memory: 5 * gib / 2}},
	} {
		c.req.PageSize, c.req.MaxVCPUs = gib, cmp.Or(c.req.MaxVCPUs, 288)
		c.req.NeedsIOMMU = func(guest.Topology) bool { return false }
		var log remark.Log
		got := cells.Plan(h, c.req, &log)
		if (log.Err() != nil) != (c.vcpus == 0) {
			t.Errorf("%s: error %v", name, log.Err())
		}
		if log.Err() != nil {
			continue
		}
		var memory []hostscan.Size
		for _, cell := range got.Cells {
			memory = append(memory, cell.Memory)
		}
		if got.VCPUs() != c.vcpus || !slices.Equal(memory, c.memory) {
			t.Errorf("%s: %d vCPUs and %v, want %d and %v", name, got.VCPUs(), memory, c.vcpus, c.memory)
		}
		firstCore := slices.Concat(got.Pins[0], got.Pins[1])
		if !slices.Equal(firstCore, []hostscan.CPU{c.firstCPU, c.firstCPU + 18}) {
			t.Errorf("%s: the first core is pinned to %v, want CPU %d and its sibling", name, firstCore, c.firstCPU)
		}
	}
}

func TestASmallNodeKeepsThePagesThatAreNeverFree(t *testing.T) {
	const gib, mib = hostscan.GiB, hostscan.MiB
	for _, c := range []struct{ node, page, want hostscan.Size }{ // want is 0 for a refusal
		{64 * gib, gib, 57 * gib},
		{16 * gib, gib, 12 * gib},
		{5 * gib, gib, gib},
		{4 * gib, gib, 0},
		{4 * gib, 2 * mib, 3686 * mib},
	} {
		h := hosttest.Server(t)
		h.Nodes[0].Memory = &c.node
		req := cells.Request{
			Devices: h.OfKind(hostscan.KindGPU)[:2], PageSize: c.page, MaxVCPUs: 288,
			NeedsIOMMU: func(guest.Topology) bool { return false },
		}
		var log remark.Log
		got := cells.Plan(h, req, &log).Memory()
		if log.Err() != nil {
			got = 0
		}
		if got != c.want {
			t.Errorf("a node of %s gives %s in pages of %s, want %s; error %v", c.node, got, c.page, c.want, log.Err())
		}
	}
}
