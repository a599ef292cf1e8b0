package smi

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

var (
	linkTypeTitle = lazy.Regexp(`(?i)\blink[ _]type`)
	accessTitle   = lazy.Regexp(`\bACCESS[ _]TABLE`)
)

// matrix checks the table, and returns nil if it is of no kind that we read.
func (t *table) matrix() *Matrix {
	d, known := t.dialect()
	if !known {
		return nil
	}
	m := &Matrix{Kind: d.kind, Labels: t.labels, cells: map[[2]string]string{}, names: map[string]string{}}
	switch {
	case t.labels == nil:
		m.reject("the matrix has rows but no header, so it is cut off at the top or its header is garbled")
	case len(t.labels) > maxLabels:
		m.reject("the matrix has more than %d columns", maxLabels)
	default:
		m.readRows(t, d)
		m.readLegend(t.legend)
		m.Coherent = slices.ContainsFunc(t.rows, func(r row) bool {
			_, err := strconv.Atoi(r.memoryNode)
			return err == nil
		})
	}
	return m
}

// dialect returns the one that the most rows' cells are in.
func (t *table) dialect() (best dialect, known bool) {
	most := 0
	for _, d := range dialects {
		count := 0
		for _, r := range t.rows {
			for _, cell := range r.cells(d) {
				if d.pair().MatchString(cell) && cell != "N/A" {
					count++
				}
			}
		}
		if count > most {
			best, most = d, count
		}
	}
	switch {
	case strings.HasPrefix(strings.TrimSpace(t.title), "NIC_"): // amd-smi's NICs against its GPUs
		return dialect{}, false
	case best.kind == PeerAccess && strings.Contains(t.title, "TABLE:"): // others of amd-smi say ENABLED too
		return best, accessTitle().MatchString(t.title)
	case most > 0:
		return best, t.labels != nil || most > 1
	case linkTypeTitle().MatchString(t.title):
		return linkTypeDialect, true
	default: // a lone GPU, or a header without rows
		return pathDialect, t.closed || len(t.labels) > 1 && len(t.rows) == 0 && t.labels[0] == "GPU0"
	}
}

// cells leaves out what follows them, such as the CPU affinity.
func (r row) cells(d dialect) []string {
	if end := slices.IndexFunc(r.words, func(w string) bool { return !d.has(w) }); end >= 0 {
		return r.words[:end]
	}
	return r.words
}

// fits reports whether cells are a whole row, with the device itself in its own column and nowhere else.
func (d dialect) fits(cells, labels []string, own string) bool {
	if len(cells) != len(labels) {
		return false
	}
	for i, cell := range cells {
		want := d.pair
		if labels[i] == own {
			want = d.self
		}
		if !want().MatchString(cell) {
			return false
		}
	}
	return true
}

func (m *Matrix) readRows(t *table, d dialect) {
	var whole, broken, columnless, repeated []string
	reached := -1 // the last column whose row the text gets to
	for _, r := range t.rows {
		cells, column := r.cells(d), slices.Index(m.Labels, r.label)
		switch {
		case len(cells) == 0:
			continue
		case column < 0:
			columnless = append(columnless, r.label)
		case !d.fits(cells, m.Labels, r.label):
			broken = append(broken, r.label)
		case slices.Contains(whole, r.label):
			repeated = append(repeated, r.label)
		default:
			whole = append(whole, r.label)
			for i, cell := range cells {
				m.cells[[2]string{r.label, m.Labels[i]}] = cell
			}
		}
		reached = max(reached, column)
	}
	m.Missing = list.Without(m.Labels, whole)
	switch {
	case len(columnless) > 0:
		m.reject("the matrix is cut off on the right, or its header is garbled: "+
			"it has a row but no column for %s", someOf(columnless))
	case len(repeated) > 0:
		m.reject("the matrix has two rows for %s, so it is mixed with another", someOf(repeated))
	case len(whole) == 0:
		m.reject("the matrix has its header but no whole row, " +
			"so it is cut off on the right or at the bottom, or garbled")
	default:
		m.checkMissing(list.Without(broken, whole), reached, t.closed)
		m.checkSymmetry()
	}
}

// checkMissing lets a row's column stand in for it, as far as that is safe.
func (m *Matrix) checkMissing(broken []string, reached int, closed bool) {
	if absent := list.Without(m.Missing, broken); len(absent) > 0 {
		m.Damage = append(m.Damage, "the matrix is cut off: it has no row for "+someOf(absent))
	}
	if len(broken) > 0 {
		m.Damage = append(m.Damage, "the matrix has cells cut off, lost or garbled in the row of "+someOf(broken))
	}
	gpus := m.GPUs()
	cellLost := len(m.Missing) > 1 && slices.ContainsFunc(m.Missing, gpuLabel().MatchString)
	// The last word may be NV1 for NV18, and no later row is there to tell.
	endsAmongGPUs := reached < len(gpus)-1
	columnsMayBeLost := !closed && slices.Contains(m.Missing, m.Labels[len(m.Labels)-1])
	m.Unusable = cellLost || endsAmongGPUs || columnsMayBeLost
}

// checkSymmetry leaves out peer access, which is granted for each direction.
func (m *Matrix) checkSymmetry() {
	if m.Kind == PeerAccess {
		return
	}
	for i, a := range m.GPUs() {
		for _, b := range m.Labels[i+1:] {
			if m.Cell(a, b) != m.Cell(b, a) {
				m.reject("the matrix is garbled or cut off: it has %s from %s to %s, but %s back",
					m.Cell(a, b), a, b, m.Cell(b, a))
				return
			}
		}
	}
}

// readLegend leaves out a last name that is only the start of an earlier one, as a cut leaves it.
func (m *Matrix) readLegend(legend [][2]string) {
	if len(legend) == 0 {
		return
	}
	earlier, last := legend[:len(legend)-1], legend[len(legend)-1][1]
	isCutOff := slices.ContainsFunc(earlier, func(entry [2]string) bool {
		rest, isPrefix := strings.CutPrefix(entry[1], last)
		// mlx5_1 is a whole name, even beside mlx5_10.
		isNumbered := label().MatchString(last) && rest != "" && strings.Trim(rest, "0123456789") == ""
		return isPrefix && !isNumbered
	})
	if isCutOff {
		legend = earlier
	}
	for _, entry := range legend {
		m.names[entry[0]] = entry[1]
	}
	unnamed := slices.DeleteFunc(m.NICs(), func(nic string) bool { return m.names[nic] != "" })
	if len(unnamed) > 0 {
		m.Damage = append(m.Damage, "the NIC legend is cut off or garbled: it has no name for "+someOf(unnamed))
	}
}

func (m *Matrix) reject(format string, args ...any) {
	m.Damage = append(m.Damage, fmt.Sprintf(format, args...))
	m.Unusable = true
}

func someOf(labels []string) string { return termtext.Some(labels, 8) }
