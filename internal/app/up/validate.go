package up

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/report"
)

// validate runs once for each start of the guest: a benchmark would disturb the jobs of one that is in use.
func (a *ascent) validate(ctx context.Context, apply bool) (result, error) {
	run := a.thisRun()
	if run != "" && run == a.state.Validated && (apply || !a.starts) {
		return idle("the guest has passed since its start, as " + a.dir.Path("report.html") + " shows; 'vmtopo validate' looks again"), nil
	}
	r := result{details: []string{"check the running guest against its host, and benchmark it"}, acts: true, changes: a.Validate.Install}
	if a.Validate.Bench == nil {
		r.details = []string{"check the running guest against its host, without a benchmark"}
	}
	if !apply {
		return r, nil
	}
	a.Validate.Name = a.guest.name
	found, err := a.machine.Validate(ctx, a.guest.client, a.Validate)
	if found == nil {
		return r, err
	}
	a.state.Validated = ""
	if err = errors.Join(err, found.Err()); err == nil {
		a.state.Validated = run
	}
	r.details = append(r.details, "keep the report in "+a.dir.Path("report.html"))
	return r, errors.Join(err, a.keep(found))
}

func (a *ascent) keep(found *report.Report) error {
	if found.Exhibits.Host != nil {
		dump.AddNames(found.Exhibits.Host)
	}
	page, pageErr := found.Render("html", false)
	data, dataErr := found.Render("json", false)
	if err := cmp.Or(pageErr, dataErr); err != nil {
		return err
	}
	a.outcome.validation, a.outcome.Report = found, data
	return a.dir.Save(a.state, atomicfile.File{Name: "report.html", Data: page, Mode: 0o644}, atomicfile.File{Name: "report.json", Data: data, Mode: 0o644})
}

// thisRun names the guest's present start together with validate's flags, or gives "" if it is not known.
// libvirt's domain ids will not do, since a daemon that restarts counts anew.
func (a *ascent) thisRun() string {
	started, err := os.Stat(a.machine.pidFile(a.guest.name))
	if err != nil || !a.here() {
		return ""
	}
	return guestdir.Digest(fmt.Append(nil, started.ModTime().UnixNano(), "\x00", strings.Join(a.ValidateFlags, "\x00")))
}
