package ladder

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/internal/report"
)

// charts draws each stage on each route, with a bar for each device or pair.
func (j *judge) charts() (charts []report.Chart) {
	for _, r := range j.readings {
		if r.Alone {
			continue
		}
		title, label := fmt.Sprintf("%s %s", r.Stage, j.route(r.Key)), j.nicName(r.From)
		switch r.Stage {
		case Copy:
			title = fmt.Sprintf("%s on %s", r.Stage, j.Machines[r.From.Machine].name)
			label = fmt.Sprintf("%s to %s", j.memory(r.From), j.memory(r.To))
		case NICGPU, Together:
			label += fmt.Sprintf(": %s to %s", j.memory(r.From), j.memory(r.To))
		}
		i := slices.IndexFunc(charts, func(c report.Chart) bool { return c.Title == title })
		if i < 0 {
			i = len(charts)
			charts = append(charts, report.Chart{Title: title})
		}
		bar := report.Bar{Label: label, Rate: r.Rate, Baseline: j.savedRate(j.baseline, r.Key), Short: slices.Contains(j.short, r.Key)}
		charts[i].Bars = append(charts[i].Bars, bar)
	}
	return charts
}

// nicName is empty for an end of a copy.
func (l *Ladder) nicName(e End) string {
	if e.NIC == 0 {
		return ""
	}
	return l.rail(e).name
}

func (l *Ladder) memory(e End) string {
	if e.GPU == 0 {
		return "host memory"
	}
	return l.gpu(e).name
}
