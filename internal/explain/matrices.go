package explain

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/nccl/smi"
	"github.com/vmtopo/vmtopo/internal/report"
)

var origins = map[smi.Kind]origin{smi.Paths: fromMatrix, smi.LinkTypes: fromLinkTypes, smi.PeerAccess: fromPeerAccess}

// readMatrices judges no matrix that damage leaves in doubt.
func (f *File) readMatrices(text string) {
	all := smi.ParseAll(text)
	places := map[smi.Kind]int{}
	for i, m := range all {
		name := nth(f.name, "matrix", i, len(all))
		place := places[m.Kind]
		places[m.Kind]++
		damage := strings.Join(m.Damage, "; ")
		if len(all) > 1 && damage != "" {
			damage = fmt.Sprintf("matrix %d: %s", i+1, damage)
		}
		if m.Unusable {
			f.lacks("%s; it cannot be judged", damage)
			continue
		}
		f.holds(string(m.Kind))
		if damage != "" {
			f.lacks("%s", damage)
		}
		if m.Kind == smi.Paths {
			f.matrices = append(f.matrices, report.Matrix{Title: name, Labels: m.Labels, Cells: m.Classes(m.Labels, m.Labels)})
		}
		f.addLayout(matrixLayout(name, place, m))
	}
}

func matrixLayout(name string, place int, m *smi.Matrix) layout {
	l, gpus, nics := layout{name: name, origin: origins[m.Kind], place: place, coherent: m.Coherent}, m.GPUs(), m.NICs()
	toNICs, toGPUs := m.Classes(gpus, nics), m.Classes(gpus, gpus)
	for i, g := range gpus {
		l.gpus = append(l.gpus, gpu{g, toNICs[i], toGPUs[i]})
	}
	// Where the legend is cut off, a label among the names would have no place in their order.
	hasLegend := slices.ContainsFunc(nics, func(nic string) bool { return m.Name(nic) != nic })
	for _, nic := range nics {
		if hasLegend && m.Name(nic) == nic {
			l.nics = append(l.nics, "")
		} else {
			l.nics = append(l.nics, m.Name(nic))
		}
	}
	return l
}
