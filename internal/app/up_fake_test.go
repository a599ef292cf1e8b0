package app

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/report"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fakeMachine is a server with four GPUs, whose kernel, libvirt and guests are fakes.
// Its files are real ones, in a folder of the test.
type fakeMachine struct {
	root   string
	tools  upTools
	kernel *hosttest.FakeKernel
	daemon *fakeDaemon
	disks  string // the folder of the guests' disks

	validation  finding.Status // of the one check that a validation makes
	validations int
}

func newFakeMachine(t *testing.T) *fakeMachine {
	if testing.Short() {
		t.Setenv("PATH", "") // systemctl and virt-xml-validate would take most of the time
	}
	// In memory, the many calls of fsync take no time.
	root, noMemory := os.MkdirTemp("/dev/shm", "vmtopo-test")
	if noMemory != nil {
		root = t.TempDir()
	}
	t.Cleanup(func() { ok(t, os.RemoveAll(root)) })
	h := hosttest.Server(t)
	// A real kernel turns ATS on when the guest starts.
	for _, nic := range h.OfKind(hostscan.KindNIC) {
		h.Device(nic.Address).Config.ATS.Enabled = true
		h.Device(nic.Address).Config.Express.MaxReadRequest = 512
	}
	m := &fakeMachine{kernel: hosttest.Kernel(h), validation: finding.Pass}
	prepare := hostprep.Machine{Kernel: m.kernel, Store: hostprep.Dir(filepath.Join(root, hostprep.StateDir)), AsRoot: true}
	m.root, m.tools = root, upTools{prepare, "/usr/bin/vmtopo", m.validate}
	m.daemon = &fakeDaemon{root: root, domains: map[string]libvirtd.Domain{}, autostart: map[string]bool{}}
	m.daemon.maxVCPUs, m.daemon.meanwhile = 1024, func() {}
	m.disks = t.TempDir()
	return m
}

// disk gives the path of an image, which it makes.
func (m *fakeMachine) disk(name string) string {
	path := filepath.Join(m.disks, name+".raw")
	if err := os.WriteFile(path, make([]byte, 4096), 0o600); err != nil {
		panic(err)
	}
	return path
}

func (m *fakeMachine) validate(ctx context.Context, target *machine.Target, req ValidateRequest) (*report.Report, error) {
	h, err := target.Host(ctx)
	if err != nil || !slices.ContainsFunc(h.Devices, topo.OnVFIO) {
		return nil, errors.Join(err, errors.New("validate is shown the host as it was before prepare"))
	}
	m.validations++
	found := finding.List{{ID: finding.DevicePresent, Status: m.validation, Subject: "GPU0", Observed: "a fake result"}}
	return &report.Report{Command: "validate", Subject: req.Name, Findings: found}, nil
}

func (m *fakeMachine) target() *machine.Target {
	dial := func(context.Context, string) (libvirtd.Daemon, error) { return m.daemon, nil }
	return &machine.Target{Root: m.root, Scan: m.kernel.Scan, Dial: dial}
}

// request is up --apply for a new guest, with more flags as names and values in turn.
func (m *fakeMachine) request(name string, more ...string) UpRequest {
	flags := settings.Flags{"name": {name}, "disk": {m.disk(name)}}
	for pair := range slices.Chunk(more, 2) {
		flags[pair[0]] = pair[1:]
	}
	req := UpRequest{Plan: NewPlanRequest(m.target(), "", flags), Apply: true}
	req.Validate.Wait = time.Minute
	return req
}

func (m *fakeMachine) up(t *testing.T, status exit.Status, req UpRequest, steps string) *report.Steps {
	t.Helper()
	req.Plan.Target = m.target() // each run reads the host anew
	var o *report.Steps
	var err error
	// On a fake clock, a shutdown's polling takes no time.
	synctest.Test(t, func(t *testing.T) { o, err = up(t.Context(), req, m.tools) })
	wantOutcome(t, o, err, status, steps)
	return o
}

func (m *fakeMachine) down(t *testing.T, name string, apply bool, steps string) {
	t.Helper()
	m.downWith(t, 0, DownRequest{Domain: name, Apply: apply}, steps)
}

func (m *fakeMachine) downWith(t *testing.T, status exit.Status, req DownRequest, steps string) (o *report.Steps) {
	t.Helper()
	req.Timeout = time.Minute
	var err error
	synctest.Test(t, func(t *testing.T) { o, err = down(t.Context(), m.target(), m.tools.prepare, req) })
	wantOutcome(t, o, err, status, steps)
	return o
}

// wantOutcome holds some of a run's steps to want, as in "plan=done check=unchanged".
func wantOutcome(t *testing.T, o *report.Steps, err error, status exit.Status, want string) {
	t.Helper()
	if o == nil || exit.StatusOf(err) != status {
		t.Fatalf("got the error %v, want the status %d; outcome: %+v", err, status, o)
	}
	var steps []string
	for _, s := range o.Steps.Steps {
		steps = append(steps, s.Name+"="+string(s.Status))
	}
	for step := range strings.FieldsSeq(want) {
		if !slices.Contains(steps, step) {
			t.Errorf("the steps are %v, want %s", steps, step)
		}
	}
}

// state is the kernel's tree, and each file in the given folders but the locks.
func (m *fakeMachine) state(t *testing.T, folders ...string) map[string]string {
	t.Helper()
	state, root := m.kernel.State(), os.DirFS(m.root)
	ok(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		top, _, _ := strings.Cut(path, "/")
		if err != nil || entry.IsDir() || !slices.Contains(folders, top) || strings.HasSuffix(path, "lock") {
			return err
		}
		data, _ := fs.ReadFile(root, path) // a unit's link leads out of the root
		state[path] = string(data)
		return nil
	}))
	return state
}

func (m *fakeMachine) gpuDrivers(t *testing.T) (drivers []string) {
	t.Helper()
	h, err := m.kernel.Scan()
	ok(t, err)
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		drivers = append(drivers, gpu.Driver)
	}
	return drivers
}

// fakeDaemon keeps domains as they are given, and starts and stops them at once.
type fakeDaemon struct {
	libvirtd.Daemon // nil, so that any other call panics

	root      string
	domains   map[string]libvirtd.Domain
	autostart map[string]bool
	changes   []string // such as "start trainer"

	afterListing       func() // runs between making a list of the domains and replying with it
	ignoresPowerButton bool
	keptNVRAM          []string // the domains that were undefined without it
	defineErr          error
	security           libvirtd.Security
	meanwhile          func() // runs while up looks, after it has read the guest's state
	maxVCPUs           int    // of its newest machine type
}

func (d *fakeDaemon) pidFile(name string) string {
	return filepath.Join(d.root, "run/libvirt/qemu", name+".pid")
}

func (*fakeDaemon) URI() string           { return "qemu:///fake" }
func (*fakeDaemon) Local() bool           { return true }
func (*fakeDaemon) LogPath(string) string { return "" }
func (*fakeDaemon) Close() error          { return nil }

func (*fakeDaemon) Version(context.Context) (version.Number, error) {
	return version.Number{Major: 10}, nil
}

func (*fakeDaemon) QEMUVersion(context.Context) (version.Number, error) {
	return version.Number{Major: 8, Minor: 2}, nil
}

func (d *fakeDaemon) Machine(context.Context, string, string) (libvirtd.Machine, error) {
	return libvirtd.Machine{Name: "pc-q35-8.2", MaxVCPUs: d.maxVCPUs, KVM: true}, nil
}

func (d *fakeDaemon) Security(context.Context) (libvirtd.Security, error) {
	return d.security, nil
}

func (d *fakeDaemon) Network(_ context.Context, name string) (libvirtd.Network, error) {
	d.meanwhile()
	return libvirtd.Network{Exists: name == "default", Active: true, Autostart: true}, nil
}

func (*fakeDaemon) Rehearse(context.Context, string) error { return nil }

func (d *fakeDaemon) Domains(context.Context) (domains []libvirtd.Domain, _ error) {
	for _, name := range slices.Sorted(maps.Keys(d.domains)) {
		domains = append(domains, d.domains[name])
	}
	if d.afterListing != nil {
		d.afterListing()
	}
	return domains, nil
}

func (d *fakeDaemon) Domain(_ context.Context, name string) (libvirtd.Domain, error) {
	domain, exists := d.domains[name]
	if !exists {
		return domain, exit.Inputf("there is no domain %q", name)
	}
	return domain, nil
}

func (d *fakeDaemon) Definition(ctx context.Context, name string) (string, error) {
	domain, err := d.Domain(ctx, name)
	return domain.Config, err
}

func (d *fakeDaemon) State(_ context.Context, name string) (libvirtd.State, error) {
	if d.domains[name].Running {
		return libvirtd.Running, nil
	}
	return libvirtd.Off, nil
}

func (d *fakeDaemon) Autostart(_ context.Context, name string) (bool, error) {
	return d.autostart[name], nil
}

func (d *fakeDaemon) SetAutostart(_ context.Context, name string, on bool) error {
	d.autostart[name] = on
	return nil
}

func (d *fakeDaemon) Define(_ context.Context, domainXML string) error {
	name := machine.ParseDomain([]byte(domainXML)).Name
	if d.defineErr != nil {
		return d.defineErr
	}
	domain := d.domains[name]
	domain.UUID = uuid.NewSHA1(uuid.Nil, []byte(name)).String()
	if !strings.Contains(domainXML, "<uuid>") {
		domainXML = strings.Replace(domainXML, "</name>", "</name><uuid>"+domain.UUID+"</uuid>", 1)
	}
	domain.Name, domain.Config, domain.Persistent = name, domainXML, true
	d.domains[name] = domain
	d.changes = append(d.changes, "define "+name)
	return nil
}

func (d *fakeDaemon) Start(_ context.Context, name string, _ time.Duration) error {
	domain := d.domains[name]
	domain.Running, domain.Live = true, domain.Config
	d.domains[name] = domain
	d.changes = append(d.changes, "start "+name)

	pidFile := d.pidFile(name)
	if err := os.MkdirAll(filepath.Dir(pidFile), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(pidFile, []byte("7"), 0o644); err != nil {
		return err
	}
	// Each start has a time of its own, however coarse the file system's clock is.
	started := time.Unix(int64(len(d.changes)), 0)
	return os.Chtimes(pidFile, started, started)
}

func (d *fakeDaemon) Undefine(_ context.Context, name string, keepNVRAM bool) error {
	if keepNVRAM {
		d.keptNVRAM = append(d.keptNVRAM, name)
	}
	delete(d.domains, name)
	d.changes = append(d.changes, "undefine "+name)
	return nil
}

func (d *fakeDaemon) AskToShutDown(_ context.Context, name string) error {
	if d.ignoresPowerButton {
		return nil
	}
	return d.stop("stop", name)
}

func (d *fakeDaemon) ForceOff(_ context.Context, name string, _ time.Duration) error {
	return d.stop("force off", name)
}

func (d *fakeDaemon) stop(how, name string) error {
	domain := d.domains[name]
	domain.Running, domain.Live = false, ""
	d.domains[name] = domain
	d.changes = append(d.changes, how+" "+name)
	return os.Remove(d.pidFile(name))
}
