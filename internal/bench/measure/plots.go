package measure

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/report"
)

var plotTitles = map[Stage]string{stageWithin: "within one machine", stageNICPath: nicPathTitle, stageAcross: "across machines", stageRing: ringTitle}

// Plots draws each stage that sweeps the sizes, with the baseline that it was compared with.
// One GPU has no bus bandwidth, and so no plot.
func (o Outcome) Plots() []report.Plot {
	var plots []report.Plot
	for _, r := range o.Results {
		title, sweeps := plotTitles[r.Stage]
		if !sweeps || r.Ranks == 1 {
			continue
		}
		plot := report.Plot{Title: fmt.Sprintf("%s: %s", r.shape(), title), Series: []report.Series{r.series("this run")}}
		if base, known := o.ref[r.Stage]; known {
			plot.Series = append(plot.Series, base.series("baseline"))
		}
		plots = append(plots, plot)
	}
	return plots
}

func (r Result) series(name string) report.Series {
	s := report.Series{Name: name}
	for _, p := range r.Points {
		s.Points = append(s.Points, report.Point{Size: p.size(), BusBW: p.BusBW})
	}
	return s
}
