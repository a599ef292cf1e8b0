package app

import (
	"context"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/bench/measure"
	"github.com/vmtopo/vmtopo/internal/machine/probe"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Bench checks this machine's software, and then benchmarks it. With an error it still returns what was found
// until then, or no report if that is nothing worth showing. The outcome gives the baseline.
func Bench(ctx context.Context, opts measure.Options) (*report.Report, judge.Outcome, error) {
	scan, err := hostscan.Scan()
	if err != nil { // a container may hide the PCI bus and still have GPUs
		opts.Progress.Note("cannot scan this machine, so its NICs are unknown: " + err.Error())
		scan = &hostscan.Host{}
	}
	here := shell.Local{}
	software, err := probe.Software(ctx, here, scan, slices.Concat(judge.OwnGPUs(scan), judge.NearestNICs(scan)))
	if err != nil {
		return nil, judge.Outcome{}, err
	}
	measured, err := measure.Run(ctx, here, scan, opts)
	outcome := judge.Judge(measured, opts.Goal)
	r := report.Report{
		Subject: here.Name(), Findings: software.Findings(), Exhibits: report.Exhibits{Host: scan}, Stopped: err,
	}.WithBenchmark(outcome)
	if err != nil && measured.LogDir == "" && !r.Findings.Failed() {
		return nil, outcome, err
	}
	return &r, outcome, err
}
