package hostscan

import (
	"cmp"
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

type hwlocFile struct {
	XMLName xml.Name     `xml:"topology"`
	Version string       `xml:"version,attr"` // empty in version 1
	Root    *hwlocObject `xml:"object"`
	Infos   []hwlocInfo  `xml:"info"` // the root object's, until version 3
	// Matrices hold distances from version 2 on.
	Matrices []struct {
		Type     string   `xml:"type,attr"`
		Kind     uint     `xml:"kind,attr"`
		Indexing string   `xml:"indexing,attr"`
		Indexes  []string `xml:"indexes"`
		Values   []string `xml:"u64values"`
	} `xml:"distances2"`
}

// hwlocObject is a machine, package, node, core, bridge, device and so on.
type hwlocObject struct {
	Type      string  `xml:"type,attr"`
	Subtype   string  `xml:"subtype,attr"`
	OSIndex   *int    `xml:"os_index,attr"`
	Name      string  `xml:"name,attr"`
	Depth     int     `xml:"depth,attr"` // a cache's level
	CPUSet    string  `xml:"cpuset,attr"`
	NodeSet   string  `xml:"nodeset,attr"`
	Memory    uint64  `xml:"local_memory,attr"`
	BusID     string  `xml:"pci_busid,attr"`
	PCIType   string  `xml:"pci_type,attr"`
	LinkSpeed float64 `xml:"pci_link_speed,attr"` // GB/s, as trained at the time of the export
	OSDevType uint    `xml:"osdev_type,attr"`

	Infos    []hwlocInfo    `xml:"info"`
	Children []*hwlocObject `xml:"object"`
	// The first of PageTypes is the base page.
	PageTypes []struct {
		Size  uint64 `xml:"size,attr"`
		Count int    `xml:"count,attr"`
	} `xml:"page_type"`
	// Latencies are version 1's distances, as multiples of Base in document order.
	Latencies []struct {
		Base   float64 `xml:"latency_base,attr"`
		Values []struct {
			Value float64 `xml:"value,attr"`
		} `xml:"latency"`
	} `xml:"distances"`
}

type hwlocInfo struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

func (o *hwlocObject) info(name string) string {
	info, _ := list.Find(o.Infos, func(info hwlocInfo) bool { return info.Name == name })
	return info.Value
}

func parseHwloc(text []byte) (*hwlocFile, error) {
	if err := input.CheckXML(text); err != nil {
		return nil, err
	}
	var t hwlocFile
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
	t.Root.Infos = append(t.Infos, t.Root.Infos...)
	return &t, nil
}

func (t *hwlocFile) major() int {
	major, _, _ := strings.Cut(cmp.Or(t.Version, "1"), ".")
	n, _ := strconv.Atoi(major)
	return n
}

func (o *hwlocObject) all(types ...string) []*hwlocObject {
	var found []*hwlocObject
	if slices.Contains(types, o.Type) {
		found = append(found, o)
	}
	for _, child := range o.Children {
		found = append(found, child.all(types...)...)
	}
	return found
}

// osDevice reads a type that is an enumeration up to version 2, and a bit mask from version 3.
func (t *hwlocFile) osDevice(o *hwlocObject) (rdma, network bool) {
	if t.major() < 3 {
		return o.OSDevType == 3, o.OSDevType == 2
	}
	rdma = o.OSDevType&32 != 0
	return rdma, !rdma && o.OSDevType&16 != 0
}

func (t *hwlocFile) distances() map[NodeID]map[NodeID]int {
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
	for _, node := range t.Root.all("NUMANode") {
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

func square(ids, values []int) map[NodeID]map[NodeID]int {
	if len(ids) == 0 || len(values) != len(ids)*len(ids) {
		return nil
	}
	rows := map[NodeID]map[NodeID]int{}
	for i, from := range ids {
		rows[NodeID(from)] = map[NodeID]int{}
		for j, to := range ids {
			rows[NodeID(from)][NodeID(to)] = values[i*len(ids)+j]
		}
	}
	return rows
}
