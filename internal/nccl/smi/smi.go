// Package smi reads the matrix that nvidia-smi topo prints.
package smi

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// Matrix is the output of "topo -m" or "topo -p2p".
type Matrix struct {
	// Labels are the columns: "GPU0", then "NIC0" or, from older drivers, "mlx5_0".
	Labels []string
	// Missing lists the labels whose rows the text lacks.
	Missing []string

	cells map[[2]string]string
	names map[string]string
}

var (
	label  = regexp.MustCompile(`^(GPU\d+|NIC\d+|[a-z][a-z0-9_]*\d)$`)
	legend = regexp.MustCompile(`^\s*(NIC\d+):\s*(\S+)`)
)

// maxLabels is far above the 16 GPUs and 32 NICs of the largest machines.
const maxLabels = 1024

// Parse reads the first matrix in text.
func Parse(text string) (*Matrix, error) {
	all, err := ParseAll(text)
	if len(all) == 0 {
		return nil, cmp.Or(err, errors.New("there is no nvidia-smi matrix in it"))
	}
	return all[0], nil
}

// ParseAll reads every matrix in text. It goes by words, since tabs rarely survive a paste.
func ParseAll(text string) ([]*Matrix, error) {
	var all []*Matrix
	for line := range strings.Lines(termtext.Text(text)) {
		switch labels := header(strings.Fields(line)); {
		case len(labels) > maxLabels:
			return nil, fmt.Errorf("the matrix has more than %d columns", maxLabels)
		case labels != nil:
			all = append(all, &Matrix{labels, slices.Clone(labels), map[[2]string]string{}, map[string]string{}})
		case len(all) > 0:
			all[len(all)-1].read(line)
		}
	}
	if slices.ContainsFunc(all, func(m *Matrix) bool { return len(m.cells) == 0 }) {
		return nil, errors.New("an nvidia-smi matrix has its header but no whole row; paste it again, with one row a line")
	}
	return all, nil
}

// header returns the labels of the columns, or nil if words are no matrix's header.
func header(words []string) []string {
	if len(words) < 2 || words[0] != "GPU0" || slices.Contains(words, "X") {
		return nil
	}
	if words[1] != "CPU" && !label.MatchString(words[1]) { // a lone GPU is followed by "CPU Affinity"
		return nil
	}
	if end := slices.IndexFunc(words, func(w string) bool { return !label.MatchString(w) }); end >= 0 {
		return words[:end]
	}
	return words
}

// read takes a row or an entry of the legend, and ignores any other line.
func (m *Matrix) read(line string) {
	words := strings.Fields(line)
	if entry := legend.FindStringSubmatch(line); entry != nil {
		m.names[entry[1]] = entry[2]
	} else if len(words) > len(m.Labels) && slices.Contains(m.Missing, words[0]) {
		m.Missing = slices.DeleteFunc(m.Missing, func(l string) bool { return l == words[0] })
		for i, column := range m.Labels {
			m.cells[[2]string{words[0], column}] = words[1+i]
		}
	}
}

// Cell returns what the matrix says of a pair, from either row, or "".
func (m *Matrix) Cell(a, b string) string {
	return cmp.Or(m.cells[[2]string{a, b}], m.cells[[2]string{b, a}])
}

// Classes returns a part of the matrix of "topo -m", by row and column.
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
func (m *Matrix) GPUs() []string {
	return slices.DeleteFunc(slices.Clone(m.Labels), func(l string) bool { return !strings.HasPrefix(l, "GPU") })
}

// NICs returns the NICs' labels.
func (m *Matrix) NICs() []string {
	return slices.DeleteFunc(slices.Clone(m.Labels), func(l string) bool { return strings.HasPrefix(l, "GPU") })
}

// Name returns the RDMA device behind a label, or the label where no legend says.
func (m *Matrix) Name(label string) string {
	return cmp.Or(m.names[label], label)
}
