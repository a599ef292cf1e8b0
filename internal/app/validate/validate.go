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

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/capture"
	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/app/bench"
	"github.com/vmtopo/vmtopo/internal/app/probe"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/gpudirect"
	"github.com/vmtopo/vmtopo/internal/check/guestcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/check/livecheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/guestview"
	"github.com/vmtopo/vmtopo/internal/plan/manifest"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Target is a running guest with the ways to look at it.
type Target struct {
	Domain *libvirtxml.Domain // as it runs
	Guest  shell.Runner
	Host   *hostscan.Host
	// HostShell is nil where Host is a saved scan, which cannot show the present state.
	HostShell shell.Runner
}

// Options tune Run.
type Options struct {
	Wait     time.Duration  // for the guest to boot
	Bench    *bench.Options // nil to leave the benchmark out
	Progress io.Writer
}

// Result is what Run found.
type Result struct {
	Findings   finding.List
	Verdict    bench.Verdict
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
	r.Verdict, r.Conclusion = bench.TopologyOnly, "No benchmark ran, so nothing is known of bandwidth."
	if err != nil {
		r.Conclusion = "The checks did not run to their end."
	}
	if err != nil || opts.Bench == nil {
		return r, err
	}
	outcome, err := bench.Run(ctx, t.Guest, r.guest, *opts.Bench)
	r.conclude(outcome)
	return r, err
}

func (r *Result) conclude(outcome bench.Outcome) {
	outcome = outcome.After(r.Findings)
	r.Exhibits.Plots = outcome.Plots()
	r.Findings, r.Verdict, r.Conclusion = outcome.Findings, cmp.Or(outcome.Verdict, r.Verdict), cmp.Or(outcome.Conclusion, r.Conclusion)
}

func inspect(ctx context.Context, t Target, opts Options) (Result, error) {
	var result Result
	view, err := guestview.Predict(t.Domain, t.Host)
	if err != nil {
		return result, exit.Failedf("the PCI tree of %s is not sound: %w; %s", t.Domain.Name, err, layoutcheck.Regenerate)
	}
	if len(view.Devices) == 0 {
		return result, exit.Inputf("%s passes no PCI device through, so there is nothing to validate", t.Domain.Name)
	}
	planned := layoutcheck.Comparison{Host: t.Host, Guest: view.Guest, Passed: view.Devices, Binding: layoutcheck.BindingOf(t.Domain, view.Guest)}
	if planned.Plan, err = manifest.Read(t.Domain); err != nil {
		return result, exit.Input(err)
	}
	result.Exhibits = report.Exhibits{Host: t.Host, Guest: view.Guest, GuestOrigin: report.Predicted, Passed: view.Devices}
	result.Findings = slices.Concat(t.hostFindings(ctx, planned), planned.Bound(), planned.Addresses(), planned.Order(view.Probed))

	if err := shell.Await(ctx, t.Guest, opts.Wait, opts.Progress); err != nil {
		return result, err
	}
	fmt.Fprintf(opts.Progress, "reading the topology of %s\n", t.Guest.Name())
	if result.guest, err = capture.Scan(ctx, t.Guest); err != nil {
		return result, err
	}
	actual := planned
	actual.Guest = result.guest
	result.Exhibits.Guest, result.Exhibits.GuestOrigin = result.guest, "as it runs"
	result.Findings = slices.Concat(result.Findings, actual.Presence(), actual.Nodes(), actual.BARs(),
		actual.Classes(finding.PathClass, actual.Guest.Path), actual.NICNames(), actual.Layout(view.Guest))

	fmt.Fprintf(opts.Progress, "reading the software of %s\n", t.Guest.Name())
	machine, err := probe.Software(ctx, t.Guest, actual.Guest, guestDevices(actual))
	if err != nil {
		return result, err
	}
	rails := machine.Rails(guestPairs(actual))
	result.Env = rails.File()
	result.Findings = slices.Concat(result.Findings, smiClasses(actual, machine), ncclFile(t.Domain, actual.Mode(), machine),
		t.correctEnv(ctx, machine, rails), machine.Findings())
	return result, nil
}

func (t Target) hostFindings(ctx context.Context, planned layoutcheck.Comparison) finding.List {
	skips := func(reason string, ids ...finding.ID) (list finding.List) {
		for _, id := range ids {
			list = append(list, finding.Finding{ID: id, Status: finding.Skip, Subject: "the host", Observed: reason})
		}
		return list
	}
	if t.HostShell == nil {
		return skips("a saved scan does not show the host as it is now", finding.HostChanged, finding.HostATS, finding.HostACS, livecheck.PinsID, livecheck.MemoryID)
	}
	devices := planned.HostDevices()
	list := slices.Concat(planned.Unchanged(), gpudirect.CheckATS(t.Host, devices, true),
		gpudirect.CheckACS(t.Host, devices, "'vmtopo prepare DOMAIN.xml --apply' sets it"))
	process, err := livecheck.Read(ctx, t.HostShell, t.Domain.UUID)
	if err != nil {
		return append(list, skips(err.Error(), livecheck.PinsID, livecheck.MemoryID)...)
	}
	return append(list, process.Findings(planned)...)
}

// guestDevices returns the guest's own records of the passed functions.
func guestDevices(c layoutcheck.Comparison) []hostscan.Device {
	var devices []hostscan.Device
	for _, d := range c.HostDevices() {
		if inGuest := c.GuestOf(d.Address); inGuest != nil && inGuest.ID == d.ID && d.Kind() != hostscan.KindFabric {
			devices = append(devices, *inGuest)
		}
	}
	return devices
}

func smiClasses(c layoutcheck.Comparison, machine *guestcheck.Machine) finding.List {
	const id = finding.PathSMI
	if len(c.Rails()) < 2 {
		return nil
	}
	classOf, err := machine.Classes()
	if err != nil {
		return finding.List{{ID: id, Status: finding.Skip, Subject: "the guest's nvidia-smi topo -m", Observed: err.Error()}}
	}
	return c.Classes(id, classOf)
}
