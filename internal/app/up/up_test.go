package up

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	allDone      = "plan=done prepare=done define=done boot-unit=done start=done validate=done"
	allUnchanged = "plan=unchanged prepare=unchanged define=unchanged boot-unit=unchanged start=unchanged validate=unchanged"
)

var everyFolder = []string{"etc", "run", "var"}

func wantSame[T []string | map[string]string](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantObstacles(t *testing.T, o *Outcome, texts ...string) {
	t.Helper()
	all := strings.Join(o.Obstacles, "\n")
	for _, text := range texts {
		if !strings.Contains(all, text) {
			t.Errorf("no obstacle says %q:\n%s", text, all)
		}
	}
	if o.Changed {
		t.Error("the outcome reports a change")
	}
}

func TestUpAndThenDownLeaveTheHostAsItWas(t *testing.T) {
	m := newFakeMachine(t)
	bare, drivers := m.state(t, "etc", "run"), m.gpuDrivers(t)

	m.up(t, 0, m.request("trainer"), allDone)
	wantSame(t, "the GPUs' drivers", slices.Repeat([]string{"vfio-pci"}, 4), m.gpuDrivers(t))
	wantSame(t, "libvirt's changes", []string{"define trainer", "start trainer"}, m.daemon.changes)
	for _, file := range []string{"etc/systemd/system/vmtopo-trainer.service", "var/lib/vmtopo/guests/trainer/report.html"} {
		_, err := os.Stat(filepath.Join(m.Root, file))
		ok(t, err)
	}

	m.daemon.autostart["trainer"] = true
	m.down(t, "trainer", true, "stop=done boot-unit=done prepare=done plan=done")
	wantSame(t, "the GPUs' drivers", drivers, m.gpuDrivers(t))
	wantSame(t, "the host", bare, m.state(t, "etc", "run"))
	if m.daemon.domains["trainer"].Running || m.daemon.autostart["trainer"] {
		t.Error("the guest runs, or would start with the host")
	}
	m.down(t, "trainer", true, "stop=unchanged boot-unit=unchanged prepare=unchanged plan=unchanged")
}

func TestAPreviewOrASecondRunChangesNothing(t *testing.T) {
	m := newFakeMachine(t)
	before := m.state(t, everyFolder...)
	preview := m.request("trainer")
	preview.Apply = false
	m.up(t, 0, preview, strings.ReplaceAll(allDone, "done", "planned"))
	wantSame(t, "the host after up's preview", before, m.state(t, everyFolder...))
	wantSame(t, "libvirt's changes", nil, m.daemon.changes)

	m.up(t, 0, m.request("trainer"), allDone)
	before, m.daemon.changes = m.state(t, everyFolder...), nil
	m.up(t, 0, m.request("trainer"), allUnchanged)
	m.down(t, "trainer", false, "stop=planned boot-unit=planned prepare=planned plan=planned")
	wantSame(t, "the host after a second up and down's preview", before, m.state(t, everyFolder...))
	wantSame(t, "libvirt's changes", nil, m.daemon.changes)
}

func TestObstaclesAreNamedTogetherAndNothingChanges(t *testing.T) {
	m := newFakeMachine(t)
	before := m.state(t, everyFolder...)
	o := m.up(t, exit.CheckFailed, m.request("trainer", "disk", "/missing.raw", "network", "other"), "prepare=planned")
	wantObstacles(t, o, "/missing.raw: it does not exist", "libvirt has no network other")
	wantSame(t, "the host", before, m.state(t, everyFolder...))
	wantSame(t, "libvirt's changes", nil, m.daemon.changes)
}

func TestARunningGuestIsRestartedOnlyIfThatIsAskedFor(t *testing.T) {
	m := newFakeMachine(t)
	m.up(t, 0, m.request("trainer", "memory", "64G"), allDone)
	m.daemon.changes = nil

	larger := m.request("trainer", "memory", "128G")
	wantObstacles(t, m.up(t, exit.CheckFailed, larger, ""), "trainer is running", "--restart")
	wantSame(t, "libvirt's changes", nil, m.daemon.changes)

	larger.Restart = true
	m.up(t, 0, larger, "stop=done prepare=done define=done start=done validate=done")
	wantSame(t, "libvirt's changes", []string{"stop trainer", "define trainer", "start trainer"}, m.daemon.changes)
}

func TestAGuestIsValidatedUntilItHasPassed(t *testing.T) {
	m := newFakeMachine(t)
	m.validation = finding.Fail
	m.up(t, exit.CheckFailed, m.request("trainer"), "start=done validate=failed")
	m.up(t, exit.CheckFailed, m.request("trainer"), "start=unchanged validate=failed")
	m.validation = finding.Pass
	m.up(t, 0, m.request("trainer"), "start=unchanged validate=done")
	m.up(t, 0, m.request("trainer"), allUnchanged)
	if m.validations != 3 {
		t.Errorf("the guest was validated %d times, want 3", m.validations)
	}
}

func TestAnotherGuestsDevicesAreRefusedEvenWhileItIsOff(t *testing.T) {
	m := newFakeMachine(t)
	m.up(t, 0, m.request("first", "device", "gpu0"), allDone)
	ok(t, m.daemon.AskToShutDown(t.Context(), "first"))
	o := m.up(t, exit.CheckFailed, m.request("second", "device", "gpu0,gpu2"), "")
	wantObstacles(t, o, "up has given GPU0 (0000:03:00.0) to first")
}

func TestARunThatFailedKeepsItsDevicesAndIsFinishedByTheNext(t *testing.T) {
	m := newFakeMachine(t)
	m.daemon.defineErr = errors.New("a fake failure")
	m.up(t, exit.CannotRun, m.request("first", "gpus", "2"), "prepare=done define=failed start=not-reached")

	m.daemon.defineErr = nil
	m.up(t, 0, m.request("second", "gpus", "2"), allDone)
	m.up(t, 0, m.request("first", "gpus", "2"), "plan=unchanged prepare=unchanged define=done start=done")
	wantSame(t, "the GPUs' drivers", slices.Repeat([]string{"vfio-pci"}, 4), m.gpuDrivers(t))
}

func TestARunningGuestHoldsWhatItsDefinitionHasGivenUp(t *testing.T) {
	m := newFakeMachine(t)
	m.up(t, 0, m.request("first", "gpus", "2"), allDone)
	first := m.daemon.domains["first"]
	first.Config = `<domain type="kvm"><name>first</name></domain>`
	m.daemon.domains["first"] = first

	m.up(t, 0, m.request("second", "gpus", "2"), allDone)
	wantSame(t, "the GPUs' drivers", slices.Repeat([]string{"vfio-pci"}, 4), m.gpuDrivers(t))
}
