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

	errNoMatrix = errors.New("there is no nvidia-smi matrix in it")
)

// maxLabels is far above the 16 GPUs and 32 NICs of the largest machines.
const maxLabels = 1024

// Parse reads the first matrix in text. It goes by words, since tabs rarely survive a paste.
func Parse(text string) (*Matrix, error) {
	m := &Matrix{cells: map[[2]string]string{}, names: map[string]string{}}
	rows := map[string]bool{}
	for line := range strings.Lines(termtext.Text(text)) {
		words := strings.Fields(line)
		switch entry := legend.FindStringSubmatch(line); {
		case len(words) == 0:
		case m.Labels == nil:
			m.Labels = header(words)
			if len(m.Labels) > maxLabels {
				return nil, fmt.Errorf("the matrix has more than %d columns", maxLabels)
			}
		case entry != nil:
			m.names[entry[1]] = entry[2]
		case len(words) > len(m.Labels) && slices.Contains(m.Labels, words[0]) && !rows[words[0]]:
			rows[words[0]] = true
			for i, column := range m.Labels {
				m.cells[[2]string{words[0], column}] = words[1+i]
			}
		}
	}
	if len(rows) == 0 {
		return nil, errNoMatrix
	}
	m.Missing = slices.DeleteFunc(slices.Clone(m.Labels), func(l string) bool { return rows[l] })
	return m, nil
}

// ParseAll reads every matrix in text. One that has a header and no whole row is an error.
func ParseAll(text string) ([]*Matrix, error) {
	var parts [][]string
	for line := range strings.Lines(termtext.Text(text)) {
		if words := strings.Fields(line); len(words) > 1 && (len(header(words)) > 1 || words[0] == "GPU0" && words[1] == "CPU") {
			parts = append(parts, nil)
		}
		if last := len(parts) - 1; last >= 0 {
			parts[last] = append(parts[last], line)
		}
	}
	var all []*Matrix
	for _, lines := range parts {
		m, err := Parse(strings.Join(lines, ""))
		if errors.Is(err, errNoMatrix) {
			err = errors.New("an nvidia-smi matrix has its header but no whole row; paste it again, with one row a line")
		}
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	return all, nil
}

func header(words []string) []string {
	if words[0] != "GPU0" || slices.Contains(words, "X") {
		return nil
	}
	end := slices.IndexFunc(words, func(w string) bool { return !label.MatchString(w) })
	if end < 0 {
		return words
	}
	return words[:end]
}

// Cell returns what the matrix says of a pair, from either row, or "".
func (m *Matrix) Cell(a, b string) string {
	return cmp.Or(m.cells[[2]string{a, b}], m.cells[[2]string{b, a}])
}

// Class is Cell for the matrix of "topo -m".
func (m *Matrix) Class(a, b string) hostscan.PathClass { return hostscan.PathClass(m.Cell(a, b)) }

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
