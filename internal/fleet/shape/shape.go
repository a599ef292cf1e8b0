// Package shape compares hosts by what they are built of, whatever numbers the
// firmware gave their buses. Start at [Pool.Of], which reduces a host to its
// [Shape], and [Compare].
package shape

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Aspect names one thing that hosts are compared in. The names are part of diff's JSON.
type Aspect string

// The aspects.
const (
	Devices     Aspect = "devices"
	Slots       Aspect = "slots"
	Chipset     Aspect = "chipset"
	IDs         Aspect = "ids"
	Links       Aspect = "links"
	BARs        Aspect = "bars"
	ACS         Aspect = "acs"
	ATS         Aspect = "ats"
	SRIOV       Aspect = "sriov"
	SMMUs       Aspect = "smmus"
	MemoryNodes Aspect = "memory-nodes"
	Nodes       Aspect = "nodes"
	Cores       Aspect = "cores"
	Memory      Aspect = "memory"
	Hugepages   Aspect = "hugepages"
	Processor   Aspect = "processor"
	Product     Aspect = "product"
	BIOS        Aspect = "bios"
	KernelArgs  Aspect = "kernel-args"
)

// Gap is an aspect that a host's source does not show, wholly or in part.
type Gap struct {
	Aspect Aspect
	Reason string
}

// Shape is the part of a host that a healthy twin shares with it.
type Shape struct {
	// Gaps lists what cannot be compared with any other host.
	Gaps []Gap
	// Key is equal for shapes that differ in nothing but addresses and the size of memory.
	Key Digest

	system system
	tree   *tree
}

// Digest stands for a larger value in comparisons.
type Digest [sha256.Size]byte

// Numbering is equal for shapes whose PCI trees are equal, addresses included.
func (s *Shape) Numbering() Digest { return s.tree.exact }

// Pool lets shapes share their PCI trees, so that a fleet takes little more memory than one host.
// Several goroutines may use it at once. The zero Pool is ready.
type Pool struct {
	mu    sync.Mutex
	trees map[Digest]*tree
}

// Of returns h's shape, which keeps no reference to h.
func (p *Pool) Of(h *hostscan.Host) *Shape {
	r := &reader{host: h, gpuOf: topo.MemoryOwners(h)}
	s := &Shape{system: r.system(), tree: p.share(r.tree())}
	s.Gaps = r.gaps
	s.Key = sha256.Sum256(fmt.Appendf(nil, "%x %v", s.tree.unnumbered, s.system.withoutSizes()))
	return s
}

func (p *Pool) share(t *tree) *tree {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trees == nil {
		p.trees = map[Digest]*tree{}
	}
	p.trees[t.exact] = cmp.Or(p.trees[t.exact], t)
	return p.trees[t.exact]
}

// reader takes a shape from a host, and notes what its source does not show.
type reader struct {
	host  *hostscan.Host
	gpuOf map[hostscan.NodeID]*hostscan.Device
	gaps  []Gap
}

func (r *reader) lacks(fact hostscan.Fact) bool {
	_, lacks := r.host.Lacks(fact)
	return lacks
}

// miss notes a gap, with the source's own reason for the fact if it gives one.
func (r *reader) miss(aspect Aspect, fact hostscan.Fact) {
	reason, _ := r.host.Lacks(fact)
	r.missBecause(aspect, cmp.Or(reason, "the source does not show it"))
}

func (r *reader) missBecause(aspect Aspect, reason string) {
	if !slices.ContainsFunc(r.gaps, func(g Gap) bool { return g.Aspect == aspect }) {
		r.gaps = append(r.gaps, Gap{aspect, reason})
	}
}
