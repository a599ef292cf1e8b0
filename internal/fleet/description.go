package fleet

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Description is the part of a host that a healthy twin shares with it.
type Description struct {
	host    []value
	nodeIDs []hostscan.NodeID // nil if the source may not list them all
	nodes   [][]value
	sum     []value // of the nodes
	tree    *tree

	key   digest          // equal for hosts that differ in nothing but addresses and the size of memory
	gaps  []gap           // what cannot be compared with any other host
	shows map[*trait]bool // the traits that have a value somewhere
}

type digest [sha256.Size]byte

// gap is an aspect that a host's source does not show, wholly or in part.
type gap struct {
	aspect Aspect
	reason string
}

const notShown = "the source does not show it"

// value is what one host, node or function has of a trait.
type value struct {
	text    string // "" if there is nothing to compare
	unknown bool   // there should be, and the source does not show it
	none    bool   // the text begins with "no"
	// An amount, if there is one, is compared in place of the text, and may be off by the margin.
	amount, margin float64
}

var unknown = value{unknown: true}

func textf(format string, args ...any) value { return value{text: fmt.Sprintf(format, args...)} }

func (v *value) contradicts(w *value) bool {
	switch {
	case v.text == "" || w.text == "":
		return false
	case v.amount != 0 || w.amount != 0:
		return math.Abs(v.amount-w.amount) > max(v.margin, w.margin)
	}
	return v.text != w.text
}

// appendKey appends what tells values apart. Of one with a margin, that is only whether it is known.
func appendKey(key []byte, values []value) []byte {
	for _, v := range values {
		if v.margin > 0 {
			v.text = "known"
		}
		key = append(append(key, v.text...), 0)
	}
	return key
}

// subject is a host, or one of its nodes or functions, with what its traits depend on.
type subject struct {
	host  *hostscan.Host
	node  *hostscan.Node
	ofGPU bool // the node's memory comes and goes with a GPU's driver

	*hostscan.Device
	group   hostscan.IOMMUGroup
	virtual int  // its enabled virtual functions
	idles   bool // it is a GPU or leads only to GPUs, so its link slows down when idle
}

// Pool lets descriptions share their equal parts, so that a fleet takes little more memory than one host.
// Several goroutines may use it at once. The zero Pool is ready.
type Pool struct{ trees, values sync.Map }

// share returns the first item that was given under key.
func share[K comparable, T any](pool *sync.Map, key K, item T) T {
	first, _ := pool.LoadOrStore(key, item)
	return first.(T)
}

// Describe returns h's description, which keeps no reference to h.
func (p *Pool) Describe(h *hostscan.Host) *Description {
	d := &Description{shows: map[*trait]bool{}}
	d.host = d.read(&subject{host: h}, hostTraits)
	nodes, gpuOf := h.Nodes, topo.MemoryOwners(h)
	ofCPUs := list.Filter(nodes, func(n hostscan.Node) bool { return gpuOf[n.ID] == nil })
	d.sum = d.read(&subject{host: h, node: sumOf(ofCPUs)}, nodeTraits)
	// A source without cores lists only the nodes that have devices.
	if lacks(h, hostscan.FactNodes) || !topo.CoresKnown(h) {
		d.miss(Nodes, h, hostscan.FactNodes)
		nodes = nil
	}
	for _, n := range nodes {
		d.nodeIDs = append(d.nodeIDs, n.ID)
		d.nodes = append(d.nodes, d.read(&subject{host: h, node: &n, ofGPU: gpuOf[n.ID] != nil}, nodeTraits))
	}
	d.readTree(h, p)
	values := slices.Concat(d.host, d.sum, slices.Concat(d.nodes...))
	d.key = sha256.Sum256(appendKey(fmt.Append(nil, d.tree.unnumbered, d.nodeIDs), values))
	return d
}

func sumOf(nodes []hostscan.Node) *hostscan.Node {
	var sum hostscan.Node
	var memory hostscan.Size
	for _, n := range nodes {
		for _, core := range n.Cores {
			sum.Cores = append(sum.Cores, hostscan.Core{Threads: core.Threads})
		}
		sum.Hugepages = append(sum.Hugepages, n.Hugepages...)
		if n.Memory != nil {
			memory += *n.Memory
		}
	}
	if len(nodes) > 0 && list.All(nodes, func(n hostscan.Node) bool { return n.Memory != nil }) {
		sum.Memory = &memory
	}
	return &sum
}

// partialFacts may be lacking for some functions only, whose values then say so. Any other gap voids every value.
var partialFacts = []hostscan.Fact{hostscan.FactIDs, hostscan.FactLinks, hostscan.FactBARs, hostscan.FactConfig}

func (t *trait) valueOf(s *subject) value {
	switch {
	case lacks(s.host, t.fact) && !slices.Contains(partialFacts, t.fact):
		return unknown
	case t.only != nil && !t.only(s):
		return value{}
	}
	v := t.read(s)
	if v.text == "" && t.none != "" {
		return value{text: "no " + t.none, none: true}
	}
	return v
}

// read returns s's value of each trait, and notes what the source does not show.
func (d *Description) read(s *subject, traits []*trait) []value {
	values := make([]value, len(traits))
	for i, t := range traits {
		v := t.valueOf(s)
		if v.text != "" {
			values[i], d.shows[t] = v, true
		} else if v.unknown || t.always {
			d.miss(t.aspect, s.host, t.fact)
		}
	}
	return values
}

func lacks(h *hostscan.Host, fact hostscan.Fact) bool {
	_, lacks := h.Lacks(fact)
	return lacks
}

// miss notes a gap, with the source's own reason for the fact if it gives one.
func (d *Description) miss(aspect Aspect, h *hostscan.Host, fact hostscan.Fact) {
	reason, _ := h.Lacks(fact)
	d.gaps = withGap(d.gaps, gap{aspect, cmp.Or(reason, notShown)})
}

func withGap(gaps []gap, g gap) []gap {
	if slices.ContainsFunc(gaps, func(old gap) bool { return old.aspect == g.aspect }) {
		return gaps
	}
	return append(slices.Clip(gaps), g)
}
