package report

import (
	"cmp"
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
)

// WithBenchmark adds a benchmark's findings after the report's own, with its verdict, charts and plots.
func (r Report) WithBenchmark(o judge.Outcome) Report {
	o = o.After(r.Findings)
	r.Findings, r.Verdict, r.Conclusion = o.Findings, string(o.Verdict), o.Conclusion
	r.Exhibits.Charts, r.Exhibits.Plots = rateCharts(o.Rates), list.Map(o.Sweeps, sweepPlot)
	return r
}

// rateCharts has a chart for each rung on each route.
func rateCharts(rates []judge.Rate) (charts []Chart) {
	title := func(r judge.Rate) string { return fmt.Sprintf("%s %s", r.Stage, r.Route) }
	for _, alike := range list.GroupBy(rates, title) {
		charts = append(charts, Chart{Title: title(alike[0]), Bars: list.Map(alike, rateBar)})
	}
	return charts
}

func rateBar(r judge.Rate) Bar {
	label := cmp.Or(r.FromGPU, "host memory") + " to " + cmp.Or(r.ToGPU, "host memory")
	switch r.Stage {
	case judge.NICHost:
		label = r.NIC
	case judge.NICGPU, judge.Together:
		label = r.NIC + ": " + label
	}
	return Bar{Label: label, Rate: r.Rate, Baseline: r.Baseline, Short: r.Short}
}

func sweepPlot(s judge.Sweep) Plot {
	line := func(name string, points []judge.Point) Series {
		return Series{name, list.Map(points, func(p judge.Point) Point { return Point{p.Size(), p.BusBW} })}
	}
	plot := Plot{Title: fmt.Sprintf("%v: %s", s.Result, s.Stage.Title()), Series: []Series{line("this run", s.Points)}}
	if s.Baseline != nil {
		plot.Series = append(plot.Series, line("baseline", s.Baseline))
	}
	return plot
}
