package explain

import (
	"slices"

	"github.com/vmtopo/vmtopo/internal/report"
)

// exhibits takes the first tree and the first matrix of each side, and plots every run.
func exhibits(got, base evidence) report.Exhibits {
	var e report.Exhibits
	switch {
	case len(got.dumps) > 0 && len(base.dumps) > 0:
		e.Host, e.Guest = base.dumps[0].value, got.dumps[0].value
	case len(got.dumps) > 0:
		e.Host = got.dumps[0].value
	}
	for _, side := range []evidence{base, got} {
		if len(side.matrices) > 0 {
			e.Matrices = append(e.Matrices, side.matrices[0])
		}
	}
	for i, r := range got.results {
		if r.value.OneRank() {
			continue
		}
		plot := report.Plot{Title: r.value.String(), Series: []report.Series{r.value.Series(r.name)}}
		if b, ok := baselineFor(got.results, i, base.results); ok {
			plot.Series = slices.Insert(plot.Series, 0, b.value.Series(b.name))
		}
		e.Plots = append(e.Plots, plot)
	}
	return e
}
