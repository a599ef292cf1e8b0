package up

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/vmtopo/vmtopo/internal/app"
	"github.com/vmtopo/vmtopo/internal/base/filelock"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/hostprep/bootunit"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/report"
)

// Machine is the host that up and down change. A test gives them a fake one.
type Machine struct {
	// Root is the folder that holds etc, run and var.
	Root string
	// Program is the path of the running vmtopo.
	Program  string
	Prepare  hostprep.Machine
	Connect  func(ctx context.Context, uri string) (libvirtd.Daemon, error)
	Validate func(context.Context, libvirtd.Daemon, app.ValidateRequest) (*report.Report, error)
}

// ThisMachine returns the host that vmtopo runs on.
func ThisMachine() (Machine, error) {
	program, err := os.Executable()
	return Machine{
		Root:     "/",
		Program:  program,
		Prepare:  hostprep.MachineOf(&machine.Target{}),
		Validate: validateWith,
		Connect: func(ctx context.Context, uri string) (libvirtd.Daemon, error) {
			return libvirtd.Connect(ctx, uri)
		},
	}, err
}

func validateWith(ctx context.Context, daemon libvirtd.Daemon, req app.ValidateRequest) (*report.Report, error) {
	connected := func(context.Context, string) (libvirtd.Daemon, error) { return daemon, nil }
	return app.Validate(ctx, &machine.Target{URI: daemon.URI(), Dial: connected}, req)
}

func (m Machine) guests() guestdir.Root {
	return guestdir.Root(filepath.Join(m.Root, string(guestdir.System)))
}

func (m Machine) units() bootunit.System { return bootunit.System(m.Root) }

// pidFile is where the system daemon notes a running guest's QEMU.
func (m Machine) pidFile(name string) string {
	return filepath.Join(m.Root, "run/libvirt/qemu", name+".pid")
}

const (
	// guestLockLimit outlasts another run's start, boot and benchmark.
	guestLockLimit    = 3 * time.Hour
	planningLockLimit = 30 * time.Minute
)

func (m Machine) lockFile(name string) string {
	return filepath.Join(m.Root, "run/vmtopo/up", name+".lock")
}

// lockGuest keeps two runs for one guest from interleaving.
func (m Machine) lockGuest(ctx context.Context, name string, notes io.Writer) (unlock func(), err error) {
	path := m.lockFile("guest-" + url.PathEscape(name))
	return filelock.TakeForProcess(ctx, path, guestLockLimit, notes, fmt.Sprintf("another up or down of %q to end", name))
}

// lockPlanning is held from listing the tenants until the new plan is saved, where the next run finds it among them.
func (m Machine) lockPlanning(ctx context.Context, notes io.Writer) (unlock func(), err error) {
	return filelock.TakeForProcess(ctx, m.lockFile("planning"), planningLockLimit, notes, "another up to choose its devices")
}

// take returns the texts of changes, and with apply makes them.
func take(ctx context.Context, changes change.List, apply bool) (texts []string, err error) {
	if apply {
		changes, err = changes.Run(ctx)
	}
	return changes.Texts(), err
}
