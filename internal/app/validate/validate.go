// Package validate says whether a running guest is as good as its host, and
// where it is not.
package validate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/bench/ladder"
	"github.com/vmtopo/vmtopo/internal/bench/measure"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/machine/capture"
	"github.com/vmtopo/vmtopo/internal/machine/probe"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Target is a running guest with the ways to look at it.
type Target struct {
	Domain *guest.Layout // as it runs
	UUID   string
	Guest  shell.Runner
	Host   *hostscan.Host
	// HostShell is nil where Host is a saved scan, which cannot show the present state.
	HostShell shell.Runner

	origin remedy.Origin // set by Find
}

// Options tune Run.
type Options struct {
	Wait     time.Duration    // for the guest to boot, and for its cloud-init to end
	Bench    *measure.Options // nil to leave the benchmark out
	Install  bool             // first install the unit that writes the domain's files in the guest
	Progress io.Writer
}

// Result is what Run found.
type Result struct {
	Findings   finding.List
	Verdict    measure.Verdict
	Conclusion string
	// Env is guest.env with the names that the guest really has.
	Env      []byte
	Exhibits report.Exhibits

	guest *hostscan.Host
}

// Run checks a guest's topology and software, and then benchmarks it. With an
// error, it still returns what it had found.
func Run(ctx context.Context, t Target, opts Options) (Result, error) {
	r, err := inspect(ctx, t, opts)
	if t.origin.Guest != nil {
		r.Findings = t.origin.Complete(r.Findings)
	}
	r.Verdict, r.Conclusion = measure.TopologyOnly, "No benchmark ran, so nothing is known of bandwidth."
	if err != nil {
		r.Conclusion = "The checks did not run to their end."
	}
	if err != nil || opts.Bench == nil {
		return r, err
	}
	hostErrors := t.watchHost(ctx)
	benchOptions := *opts.Bench
	benchOptions.Hardware = t.hardware(r.guest)
	outcome, err := measure.Run(ctx, t.Guest, r.guest, benchOptions)
	if outcome.LogDir != "" {
		r.Findings = append(r.Findings, hostErrors()...)
	}
	r.conclude(outcome)
	return r, err
}

// hardware tells the benchmark what lies under the guest.
func (t Target) hardware(seen *hostscan.Host) *ladder.Hardware {
	onHost := map[hostscan.Address]hostscan.Address{}
	for _, d := range t.Domain.Devices {
		onHost[d.Guest] = d.Host
	}
	return &ladder.Hardware{Host: t.Host, Live: t.HostShell != nil, OnHost: onHost, Pairs: t.guestPairs(seen)}
}

func (r *Result) conclude(outcome measure.Outcome) {
	outcome = outcome.After(r.Findings)
	r.Exhibits.Charts, r.Exhibits.Plots = outcome.Charts, outcome.Plots()
	r.Findings, r.Verdict, r.Conclusion = outcome.Findings, cmp.Or(outcome.Verdict, r.Verdict), cmp.Or(outcome.Conclusion, r.Conclusion)
}

func inspect(ctx context.Context, t Target, opts Options) (Result, error) {
	h, g := t.Host, t.Domain
	if _, err := plan.Predict(h, g); err != nil {
		return Result{}, exit.Failedf("the PCI tree of %s is not sound: %w; %s", g.Name, err, finding.Regenerate)
	}
	if len(g.Devices) == 0 {
		return Result{}, exit.Inputf("%s passes no PCI device through, so there is nothing to validate", g.Name)
	}
	if opts.Install && g.NCCLFile == nil {
		return Result{}, exit.Inputf("%s carries no files for --install to deliver; %s, and start it again", g.Name, finding.Regenerate)
	}
	result := Result{Exhibits: report.Predict(h, g), Findings: slices.Concat(t.hostFindings(ctx), layoutcheck.Defined(h, g))}

	booting := bootingGuest{Runner: t.Guest, run: "/run"}
	if err := booting.await(ctx, opts.Wait, opts.Progress); err != nil {
		return result, err
	}
	if opts.Install {
		fmt.Fprintf(opts.Progress, "installing %s in %s\n", unitName, t.Guest.Name())
		if err := installUnit(ctx, t.Guest); err != nil {
			return result, err
		}
	}
	fmt.Fprintf(opts.Progress, "reading the topology of %s\n", t.Guest.Name())
	seen, err := capture.Scan(ctx, t.Guest)
	if err != nil {
		return result, err
	}
	result.guest, result.Exhibits.Guest, result.Exhibits.GuestOrigin = seen, seen, "as it runs"
	result.Findings = append(result.Findings, layoutcheck.Running(h, g, seen)...)

	fmt.Fprintf(opts.Progress, "reading the software of %s\n", t.Guest.Name())
	machine, err := probe.Software(ctx, t.Guest, seen, t.guestDevices(seen))
	if err != nil {
		return result, err
	}
	rails := t.guestRails(machine, seen)
	result.Env = rails.File()
	classOf, unread := machine.Classes()
	ncclFile, exists := machine.NCCLFile()
	result.Findings = slices.Concat(result.Findings, layoutcheck.SMI(h, g, seen, classOf, unread),
		layoutcheck.NCCLFile(h, g, ncclFile, exists), t.correctEnv(ctx, machine, rails), machine.Findings())
	return result, nil
}

func (t Target) hostFindings(ctx context.Context) finding.List {
	skips := func(reason string, ids ...finding.ID) (list finding.List) {
		for _, id := range ids {
			list = append(list, finding.Skipped(id, "the host", reason)...)
		}
		return list
	}
	if t.HostShell == nil {
		return skips("a saved scan does not show the host as it is now",
			finding.HostChanged, finding.HostATS, finding.HostACS, finding.LivePins, finding.LiveMemory)
	}
	list := slices.Concat(layoutcheck.Unchanged(t.Host, t.Domain), hostcheck.ATS(t.Host, t.Domain, true),
		hostcheck.ACS(t.Host, t.Domain), hostcheck.DataDirect(t.Host, t.Domain))
	process, err := readProcess(ctx, t.HostShell, t.UUID)
	if err != nil {
		return append(list, skips(err.Error(), finding.LivePins, finding.LiveMemory)...)
	}
	return append(list, process.Findings(t.Host, t.Domain)...)
}

// guestDevices returns the guest's own records of the passed functions.
func (t Target) guestDevices(seen *hostscan.Host) []hostscan.Device {
	var found []hostscan.Device
	for _, d := range t.Domain.HostDevices(t.Host) {
		if inGuest := t.Domain.InGuest(seen, d.Address); inGuest != nil && inGuest.ID == d.ID && d.Kind() != hostscan.KindFabric {
			found = append(found, *inGuest)
		}
	}
	return found
}
