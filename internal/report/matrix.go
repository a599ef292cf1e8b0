package report

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// matrices returns those given, or else those of the trees. Where it is known
// which functions are passed, both hold just these, under the host's names.
func (e Exhibits) matrices() []Matrix {
	switch {
	case len(e.Matrices) > 0:
		return e.Matrices
	case e.Host == nil && e.Guest == nil:
		return nil
	case e.Guest == nil:
		return []Matrix{ownMatrix("Host", e.Host)}
	case e.Host == nil:
		return []Matrix{ownMatrix(e.guestTitle(), e.Guest)}
	case len(e.Passed) == 0:
		return []Matrix{ownMatrix("Host", e.Host), ownMatrix(e.guestTitle(), e.Guest)}
	}
	var onHost, inGuest []hostscan.Address
	for _, a := range rails(e.Host) {
		if i := slices.IndexFunc(e.Passed, func(p guestview.Passed) bool { return p.Host == a }); i >= 0 {
			onHost, inGuest = append(onHost, a), append(inGuest, e.Passed[i].Guest)
		}
	}
	labels := labelsOf(e.Host, onHost)
	return []Matrix{{"Host", labels, classes(e.Host, onHost)}, {e.guestTitle(), labels, classes(e.Guest, inGuest)}}
}

func ownMatrix(title string, h *hostscan.Host) Matrix {
	return Matrix{title, labelsOf(h, rails(h)), classes(h, rails(h))}
}

func rails(h *hostscan.Host) (addresses []hostscan.Address) {
	for _, d := range slices.Concat(h.OfKind(hostscan.KindGPU), h.OfKind(hostscan.KindNIC)) {
		addresses = append(addresses, d.Address)
	}
	return addresses
}

func labelsOf(h *hostscan.Host, addresses []hostscan.Address) (labels []string) {
	name := topo.NamesOf(h)
	for _, a := range addresses {
		labels = append(labels, name.Short(a))
	}
	return labels
}

func classes(h *hostscan.Host, addresses []hostscan.Address) [][]string {
	cells := make([][]string, len(addresses))
	for i, from := range addresses {
		for _, to := range addresses {
			cells[i] = append(cells[i], string(h.Path(from, to)))
		}
		cells[i][i] = "X"
	}
	return cells
}

const unknownClass = string(hostscan.PathUnknown)

func (m Matrix) at(row, column int) string {
	if row < 0 || column < 0 || row >= len(m.Cells) || column >= len(m.Cells[row]) || m.Cells[row][column] == "" {
		return unknownClass
	}
	return m.Cells[row][column]
}

// change is how a pair's class in the guest differs from that on the host. The values are CSS classes.
type change string

const (
	farther change = "farther"
	nearer  change = "nearer"
	// otherwise is a difference without an order, as between two counts of NVLinks.
	otherwise change = "otherwise"
)

func changeOf(onHost, inGuest string) change {
	switch from, to := distance(onHost), distance(inGuest); {
	case onHost == inGuest || onHost == unknownClass || inGuest == unknownClass:
		return ""
	case from < 0 || to < 0 || from == to:
		return otherwise
	case to > from:
		return farther
	}
	return nearer
}

// distance is -1 for a word that is no class.
func distance(class string) int {
	if strings.HasPrefix(class, "NV") {
		return 0
	}
	return slices.Index([]hostscan.PathClass{"NV", hostscan.PIX, hostscan.PXB, hostscan.PHB, hostscan.NODE, hostscan.SYS}, hostscan.PathClass(class))
}

// grid is a matrix as the page shows it.
type grid struct {
	Title string
	Rows  []gridRow
	Dense bool // too many columns for the usual type size
}

type gridRow struct {
	Label string
	Cells []gridCell
}

type gridCell struct {
	Class  string
	Change change
	Tip    string
}

// paths are the page's matrices, and their differences counted by pair.
type paths struct {
	Grids                               []grid
	Compared                            bool
	Same, Farther, Nearer, Other, Blind int
}

// pathsOf matches the cells of a host's and a guest's matrix by their labels.
func pathsOf(matrices []Matrix) paths {
	const mostRoomy = 24
	p := paths{Compared: len(matrices) == 2}
	for side, m := range matrices {
		g := grid{Title: termtext.Line(m.Title), Dense: len(m.Labels) > mostRoomy}
		for i, from := range m.Labels {
			row := gridRow{Label: termtext.Line(from)}
			for j, to := range m.Labels {
				cell := gridCell{Class: termtext.Line(m.at(i, j))}
				if p.Compared && i != j {
					onHost, inGuest := matrices[0].between(from, to), matrices[1].between(from, to)
					if cell.Change = changeOf(onHost, inGuest); cell.Change != "" {
						cell.Tip = termtext.Line(from + " and " + to + ": " + onHost + " on the host, " + inGuest + " in the guest")
					}
					if side == 0 && i < j {
						p.count(onHost, inGuest)
					}
				}
				row.Cells = append(row.Cells, cell)
			}
			g.Rows = append(g.Rows, row)
		}
		if len(g.Rows) > 0 {
			p.Grids = append(p.Grids, g)
		}
	}
	return p
}

func (m Matrix) between(from, to string) string {
	return m.at(slices.Index(m.Labels, from), slices.Index(m.Labels, to))
}

func (p *paths) count(onHost, inGuest string) {
	switch change := changeOf(onHost, inGuest); {
	case change == farther:
		p.Farther++
	case change == nearer:
		p.Nearer++
	case change == otherwise:
		p.Other++
	case onHost == unknownClass || inGuest == unknownClass:
		p.Blind++
	default:
		p.Same++
	}
}
