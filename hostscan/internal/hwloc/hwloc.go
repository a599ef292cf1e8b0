// Package hwloc parses the XML that lstopo exports, in versions 1, 2 and 3.
package hwloc

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Topology is a whole export.
type Topology struct {
	XMLName  xml.Name `xml:"topology"`
	Version  string   `xml:"version,attr"` // empty in version 1
	Root     *Object  `xml:"object"`
	Infos    []Info   `xml:"info"`
	Matrices []matrix `xml:"distances2"`
}

// Object is a machine, package, node, core, bridge, device and so on.
type Object struct {
	Type      string     `xml:"type,attr"`
	Subtype   string     `xml:"subtype,attr"`
	OSIndex   *int       `xml:"os_index,attr"`
	Name      string     `xml:"name,attr"`
	Depth     int        `xml:"depth,attr"` // a cache's level
	CPUSet    string     `xml:"cpuset,attr"`
	NodeSet   string     `xml:"nodeset,attr"`
	Memory    uint64     `xml:"local_memory,attr"`
	BusID     string     `xml:"pci_busid,attr"`
	PCIType   string     `xml:"pci_type,attr"`       // "class [vendor:device] [subvendor:subdevice] revision"
	LinkSpeed float64    `xml:"pci_link_speed,attr"` // GB/s, as trained at the time of the export
	OSDevType uint       `xml:"osdev_type,attr"`
	Infos     []Info     `xml:"info"`
	PageTypes []PageType `xml:"page_type"`
	Latencies []latency  `xml:"distances"`
	Children  []*Object  `xml:"object"`
}

// Info is a named text attribute.
type Info struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

// PageType counts a node's pages of one size. The smallest is the base page.
type PageType struct {
	Size  uint64 `xml:"size,attr"`
	Count int    `xml:"count,attr"`
}

// matrix holds distances from version 2 on.
type matrix struct {
	Type     string   `xml:"type,attr"`
	Kind     uint     `xml:"kind,attr"`
	Indexing string   `xml:"indexing,attr"`
	Indexes  []string `xml:"indexes"`
	Values   []string `xml:"u64values"`
}

// latency holds distances in version 1, as multiples of Base in document order.
type latency struct {
	Base   float64 `xml:"latency_base,attr"`
	Values []struct {
		Value float64 `xml:"value,attr"`
	} `xml:"latency"`
}

// Parse reads an export.
func Parse(text []byte) (*Topology, error) {
	if err := input.CheckXML(text); err != nil {
		return nil, err
	}
	var t Topology
	dec := input.DocumentDecoder(text)
	if err := dec.Decode(&t); err != nil {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, errors.New("the hwloc XML is cut off before </topology>; " +
				"export it again with 'lstopo --whole-io --of xml'")
		}
		line, _ := dec.InputPos()
		return nil, fmt.Errorf("not valid hwloc XML near line %d: %w", line, err)
	}
	if t.major() < 1 || t.major() > 3 {
		return nil, fmt.Errorf("hwloc XML version %q is not one of 1, 2 and 3; "+
			"export it with 'lstopo --export-xml-flags v2'", t.Version)
	}
	if t.Root == nil {
		return nil, errors.New("the hwloc XML holds no machine")
	}
	return &t, nil
}

func (t *Topology) major() int {
	if t.Version == "" {
		return 1
	}
	major, _, _ := strings.Cut(t.Version, ".")
	n, _ := strconv.Atoi(major)
	return n
}

// Info returns a machine-wide attribute, which version 3 moved out of the root object.
func (t *Topology) Info(name string) string {
	return find(slices.Concat(t.Infos, t.Root.Infos), name)
}

// Info returns one of the object's attributes, or "".
func (o *Object) Info(name string) string { return find(o.Infos, name) }

func find(infos []Info, name string) string {
	info, _ := list.Find(infos, func(info Info) bool { return info.Name == name })
	return info.Value
}

// All returns the objects of the given types at or below o, in document order.
func (o *Object) All(types ...string) []*Object {
	var found []*Object
	if slices.Contains(types, o.Type) {
		found = append(found, o)
	}
	for _, child := range o.Children {
		found = append(found, child.All(types...)...)
	}
	return found
}

// OSDevice says whether an OSDev object is an RDMA device or a network interface.
// The type is an enumeration up to version 2 and a bit mask from version 3.
func (t *Topology) OSDevice(o *Object) (rdma, network bool) {
	if t.major() < 3 {
		return o.OSDevType == 3, o.OSDevType == 2
	}
	rdma = o.OSDevType&32 != 0
	return rdma, !rdma && o.OSDevType&16 != 0
}

// Distances returns the latency matrix by node number, or nil if there is none.
func (t *Topology) Distances() map[int]map[int]int {
	const meansLatency = 4
	for _, m := range t.Matrices {
		if m.Type == "NUMANode" && m.Indexing == "os" && m.Kind&meansLatency != 0 {
			return square(numbers(m.Indexes), numbers(m.Values))
		}
	}
	if len(t.Root.Latencies) == 0 {
		return nil
	}
	var ids, values []int
	for _, node := range t.Root.All("NUMANode") {
		if node.OSIndex != nil {
			ids = append(ids, *node.OSIndex)
		}
	}
	for _, v := range t.Root.Latencies[0].Values {
		values = append(values, int(math.Round(v.Value*t.Root.Latencies[0].Base)))
	}
	return square(ids, values)
}

func numbers(chunks []string) []int {
	var out []int
	for field := range strings.FieldsSeq(strings.Join(chunks, " ")) {
		n, err := strconv.Atoi(field)
		if err != nil {
			return nil
		}
		out = append(out, n)
	}
	return out
}

func square(ids, values []int) map[int]map[int]int {
	if len(ids) == 0 || len(values) != len(ids)*len(ids) {
		return nil
	}
	rows := map[int]map[int]int{}
	for i, from := range ids {
		rows[from] = map[int]int{}
		for j, to := range ids {
			rows[from][to] = values[i*len(ids)+j]
		}
	}
	return rows
}
