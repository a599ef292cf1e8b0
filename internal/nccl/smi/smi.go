// Package smi reads the tables of pairs of devices that nvidia-smi topo, rocm-smi
// and amd-smi print, also after a paste has wrapped or cut them. Start at ParseAll.
package smi

import (
	"cmp"
	"errors"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Kind is what the cells of a matrix say.
type Kind string

// The kinds of matrix.
const (
	Paths      Kind = "an nvidia-smi matrix"  // nvidia-smi topo -m
	LinkTypes  Kind = "AMD's link types"      // rocm-smi --showtopo, amd-smi topology
	PeerAccess Kind = "a peer-to-peer matrix" // nvidia-smi topo -p2p, rocm-smi --showtopoaccess, amd-smi topology
)

// Matrix is one table.
type Matrix struct {
	Kind Kind
	// Labels are the columns: "GPU0", then "NIC0" or, from older drivers, "mlx5_0". amd-smi gives PCI addresses.
	Labels []string
	// Missing lists the labels whose rows the text lacks, or has only in part.
	Missing []string
	// Damage says what happened to the text, where that lost something.
	Damage []string
	// Unusable says that the damage leaves a device, or a GPU's cell, in doubt.
	Unusable bool
	// Coherent says that the GPUs' memory has NUMA nodes, as on a Grace host.
	Coherent bool

	cells map[[2]string]string
	names map[string]string
}

// Parse reads the first matrix in text, which must be usable.
func Parse(text string) (*Matrix, error) {
	all := ParseAll(text)
	if len(all) == 0 {
		return nil, errors.New("there is no nvidia-smi matrix in it")
	}
	if all[0].Unusable {
		return nil, errors.New(strings.Join(all[0].Damage, "; "))
	}
	return all[0], nil
}

// ParseAll reads every matrix in text, damaged ones too. It leaves out AMD's other tables, such as weights and hops.
func ParseAll(text string) []*Matrix {
	var all []*Matrix
	for _, t := range tables(text) {
		if m := t.matrix(); m != nil {
			all = append(all, m)
		}
	}
	return all
}

// Cell returns what the matrix says of a pair, from either row, or "".
func (m *Matrix) Cell(a, b string) string {
	return cmp.Or(m.cells[[2]string{a, b}], m.cells[[2]string{b, a}])
}

// Classes returns a part of the matrix, by row and column.
func (m *Matrix) Classes(rows, columns []string) [][]hostscan.PathClass {
	classes := make([][]hostscan.PathClass, len(rows))
	for i, row := range rows {
		for _, column := range columns {
			classes[i] = append(classes[i], hostscan.PathClass(m.Cell(row, column)))
		}
	}
	return classes
}

// GPUs returns the GPUs' labels.
func (m *Matrix) GPUs() []string { return list.Filter(m.Labels, gpuLabel().MatchString) }

// NICs returns the NICs' labels.
func (m *Matrix) NICs() []string { return list.Without(m.Labels, m.GPUs()) }

// Name returns the RDMA device behind a label, or the label where no legend says.
func (m *Matrix) Name(label string) string {
	return cmp.Or(m.names[label], label)
}
