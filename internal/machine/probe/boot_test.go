package probe

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// fakeRun makes a folder that stands in for a guest's /run, with files that are an hour old.
// Its file "jobs" is what a fake systemctl prints.
func fakeRun(t *testing.T, files map[string]string) string {
	t.Helper()
	run := t.TempDir()
	t.Setenv("PATH", run+":"+os.Getenv("PATH"))
	files["systemctl"] = "#!/bin/sh\ncat " + shellword.Quote(run+"/jobs")
	for name, text := range files {
		path, written := filepath.Join(run, name), time.Now().Add(-time.Hour)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755), os.Chtimes(path, written, written))
		if err != nil {
			t.Fatal(err)
		}
	}
	return run
}

func TestCloudInitInAFakeRun(t *testing.T) {
	const (
		systemd, enabled = "systemd/system/x", "cloud-init/enabled"
		status, result   = "cloud-init/status.json", "cloud-init/result.json"
		scheduled        = "systemd/shutdown/scheduled"
		timeOfResult     = "#!/bin/sh\nstat -c %Y \"${0%/*}/cloud-init/result.json\""
	)
	rebootIn := func(d time.Duration) string {
		return fmt.Sprintf("USEC=%d\nWARN_WALL=1\nMODE=reboot\n", time.Now().Add(d).UnixMicro())
	}
	type files = map[string]string
	running, restarting := stillBooting[75], stillBooting[76]
	for name, c := range map[string]struct {
		files files
		want  error
	}{
		"absent":                   {files{systemd: "", "jobs": "1 multi-user.target start waiting\n"}, nil},
		"disabled":                 {files{systemd: "", "cloud-init/disabled": "", "jobs": ""}, nil},
		"not yet started":          {files{systemd: "", enabled: "", "jobs": "91 cloud-init-local.service start waiting\n"}, running},
		"in its last stage":        {files{systemd: "", status: "", "jobs": "94 cloud-final.service start running\n"}, running},
		"killed":                   {files{systemd: "", enabled: "", status: "", "jobs": ""}, nil},
		"ended":                    {files{systemd: "", status: "", result: "", "jobs": "7 apt-daily.service start running\n"}, nil},
		"ended this second":        {files{systemd: "", result: "", "jobs": "", "date": timeOfResult}, running},
		"shutting down":            {files{systemd: "", result: "", "jobs": "8 shutdown.target start waiting\n"}, restarting},
		"reboot in a minute":       {files{systemd: "", result: "", "jobs": "", scheduled: rebootIn(time.Minute)}, restarting},
		"reboot tomorrow":          {files{systemd: "", result: "", "jobs": "", scheduled: rebootIn(24 * time.Hour)}, nil},
		"systemd does not answer":  {files{systemd: "", status: ""}, running},
		"running without systemd":  {files{status: ""}, running},
		"in error without systemd": {files{status: "", result: `{"v1": {"errors": ["failed"]}}`}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			guest := bootingGuest{Runner: shell.Local{}, run: fakeRun(t, c.files)}
			if _, err := guest.Run(t.Context(), shell.Script{}); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

// fakeBoot answers with each status in turn, and then with the last. For -1 it is unreachable.
type fakeBoot struct{ statuses []int }

func (*fakeBoot) Name() string { return "the fake guest" }

func (b *fakeBoot) Run(context.Context, shell.Script) (shell.Result, error) {
	status := b.statuses[0]
	if len(b.statuses) > 1 {
		b.statuses = b.statuses[1:]
	}
	if status < 0 {
		return shell.Result{}, errors.New("the agent is not connected")
	}
	return shell.Result{Status: status}, nil
}

func TestWaitingForAFakeBoot(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []int
		want     error
		noted    bool
	}{
		"through a reboot":      {[]int{-1, 75, 76, -1, 75, 0}, nil, false},
		"cloud-init never ends": {[]int{75}, nil, true},
		"it never comes back":   {[]int{75, -1}, shell.ErrTimeout, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			var said strings.Builder
			boot := &fakeBoot{c.statuses}
			err := AwaitBoot(t.Context(), boot, time.Minute, progress.To(&said))
			noted := strings.Contains(said.String(), "note: after --wait 1m0s, cloud-init is still running")
			if !errors.Is(err, c.want) || noted != c.noted || len(boot.statuses) > 1 {
				t.Errorf("%s: error %v, with %v left, after\n%s", name, err, boot.statuses, &said)
			}
		})
	}
}
