package define

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

const progressInterval = 10 * time.Second

func (j *job) start(ctx context.Context) error {
	name := j.file.name
	switch {
	case j.running():
		state, err := j.daemon.State(ctx, name)
		if state == libvirtd.Halted {
			return exit.Failedf("%s is %s, and so neither runs nor can be started; resume it, or stop it with virsh's destroy", name, state)
		} else if err == nil {
			j.resultf("%s: already running", name)
		}
		return err
	case j.DryRun:
		j.outcome.setStarted()
		j.resultf("%s: would be started (dry run)", name)
		return nil
	}
	log := markLog(j.daemon, name)
	began := time.Now()
	err := j.awaitStart(ctx, began)
	switch {
	case err == nil:
		j.outcome.setStarted()
		j.resultf("%s: started in %v", name, time.Since(began).Round(100*time.Millisecond))
		return nil
	case libvirtd.Answered(err):
		return startFailure(name, err, log.report())
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("it has not started after %v (--timeout)", time.Since(began).Round(time.Second))
	}
	return fmt.Errorf("stopped waiting for %s: %w\nthe start was not cancelled; follow it with: %s",
		name, err, shellword.Join("virsh", "-c", j.daemon.URI(), "domstate", "--reason", "--domain", name))
}

func (j *job) awaitStart(ctx context.Context, began time.Time) error {
	j.notef("starting %s; with much memory or large BARs this takes minutes (Ctrl-C only stops the waiting)", j.file.name)
	done := make(chan error, 1)
	go func() { done <- j.daemon.Start(ctx, j.file.name, j.StartTimeout) }()
	ticker := time.NewTicker(progressInterval)
	defer ticker.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
			j.notef("still starting %s after %v", j.file.name, time.Since(began).Round(time.Second))
		}
	}
}

var denied = regexp.MustCompile(`(?i)permission denied|operation not permitted`)

func startFailure(name string, cause error, log string) error {
	report := indent(cause.Error()) + "\n" + log
	if denied.MatchString(cause.Error()) {
		report += "\nif QEMU's user may open that file, AppArmor or SELinux may be refusing: see 'journalctl -k -g apparmor' or 'ausearch -m avc -ts recent'"
	}
	return fmt.Errorf("%s is defined but did not start:\n%s", name, report)
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}
