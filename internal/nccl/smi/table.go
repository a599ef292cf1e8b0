package smi

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// maxLabels is far above the 16 GPUs and 32 NICs of the largest machines.
const maxLabels = 1024

// table is a matrix as the text has it, before anything is checked.
type table struct {
	title  string   // the line above the header
	labels []string // nil if the header is lost
	// closed says that "CPU Affinity" follows the labels, so that none is cut off.
	closed bool
	rows   []row
	legend [][2]string // label and name
	state  state
}

// row is a label and the words up to the next label.
type row struct {
	label string
	words []string
	// memoryNode is the word after the two of affinity: a GPU's own NUMA node, or N/A.
	memoryNode string
}

type state int

const (
	inHeader state = iota
	inRows
	afterRows
)

// tables finds the tables in text.
func tables(text string) []*table {
	if !strings.Contains(text, "GPU") && !strings.Contains(text, "SELF") && !strings.Contains(text, "ABLED") {
		return nil
	}
	var all []*table
	t := &table{state: afterRows}
	take := func(w, next word) {
		switch {
		case t.state != inHeader && startsHeader(w, next):
			t = &table{title: w.above, labels: []string{w.text}}
			all = append(all, t)
		case t.state == afterRows && w.startsLine && gpuLabel().MatchString(w.text) && isCell(next.text):
			t = &table{title: w.above, rows: []row{{label: w.text}}, state: inRows}
			all = append(all, t)
		default:
			t.add(w, next)
		}
	}
	var previous word
	for w := range words(termtext.Text(text)) {
		take(previous, w)
		previous = w
	}
	take(previous, word{})
	return all
}

// startsHeader holds for the first GPU if a label follows it or, for a lone GPU, "CPU Affinity".
func startsHeader(w, next word) bool {
	if !w.startsLine || !gpuLabel().MatchString(w.text) {
		return false
	}
	if strings.HasPrefix(w.text, "GPU") {
		return w.text == "GPU0" && (next.text == "CPU" || label().MatchString(next.text))
	}
	return gpuLabel().MatchString(next.text)
}

func (t *table) add(w, next word) {
	isLabel := label().MatchString(w.text)
	if t.state == inHeader {
		startsRow := slices.Contains(t.labels, w.text) || isCell(next.text)
		if isLabel && !startsRow && len(t.labels) <= maxLabels {
			t.labels = append(t.labels, w.text)
			return
		}
		t.closed = w.text == "CPU"
		t.state = inRows
	}
	switch {
	case legendLabel().MatchString(w.text) && !next.startsLine && next.text != "":
		t.legend = append(t.legend, [2]string{strings.TrimSuffix(w.text, ":"), next.text})
		t.state = afterRows
	case w.text == "Legend:", strings.HasPrefix(w.text, "==="), strings.HasSuffix(w.text, "TABLE:"):
		t.state = afterRows
	case t.state != inRows:
	case isLabel:
		t.addRow(w.text)
	case len(t.rows) > 0:
		last := &t.rows[len(t.rows)-1]
		if len(last.words) <= len(t.labels)+1 {
			last.words = append(last.words, w.text)
		} else if last.memoryNode == "" && !w.startsLine {
			last.memoryNode = w.text
		}
	}
}

// addRow reuses the place of a row without cells, which was only a word of other text, such as "eth0".
func (t *table) addRow(label string) {
	if n := len(t.rows); n > 0 {
		if last := t.rows[n-1]; !gpuLabel().MatchString(last.label) && !slices.ContainsFunc(last.words, isCell) {
			t.rows = t.rows[:n-1]
		}
	}
	t.rows = append(t.rows, row{label: label})
}
