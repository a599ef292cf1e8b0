package define

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/hostprep/change"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// Start is the change that starts a defined domain, and waits up to limit until it runs.
func Start(daemon libvirtd.Daemon, name string, limit time.Duration, log *progress.Log) change.Change {
	return change.Change{Text: "start the guest", Make: func(ctx context.Context) error {
		domainLog, began := markLog(daemon, name), time.Now()
		log.Printf("starting %s; with much memory or large BARs this takes minutes (Ctrl-C only stops the waiting)", name)
		stop := log.During(func(elapsed time.Duration) string {
			return fmt.Sprintf("still starting %s after %v", name, elapsed)
		})
		err := daemon.Start(ctx, name, limit)
		stop()
		switch {
		case err == nil:
			return nil
		case libvirtd.Answered(err):
			return startFailure(name, err, domainLog.report())
		case ctx.Err() != nil:
			err = errors.New("interrupted")
		case errors.Is(err, context.DeadlineExceeded):
			err = fmt.Errorf("it has not started after %v (--timeout)", time.Since(began).Round(time.Second))
		}
		return fmt.Errorf("stopped waiting for %s: %w\nthe start was not cancelled; follow it with: %s",
			name, err, libvirtd.Virsh(daemon, "domstate", "--reason", "--domain", name))
	}}
}

func startFailure(name string, cause error, log string) error {
	report := indent(cause.Error()) + "\n" + log
	// libvirt passes QEMU's errors on as text alone.
	said := strings.ToLower(cause.Error())
	if strings.Contains(said, "permission denied") || strings.Contains(said, "operation not permitted") {
		report += "\nif QEMU's user may open that file, AppArmor or SELinux may be refusing: " +
			"see 'journalctl -k -g apparmor' or 'ausearch -m avc -ts recent'"
	}
	return fmt.Errorf("%s is defined but did not start:\n%s", name, report)
}

func indent(text string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ")
}
