package define

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/virt"
)

const (
	progressInterval = 10 * time.Second
	logTailLines     = 15
	logTailBytes     = 256 << 10
)

func (j *job) start(ctx context.Context) error {
	name := j.file.name
	switch {
	case j.running():
		j.resultf("%s: already running", name)
		return nil
	case j.DryRun:
		j.resultf("%s: would be started (dry run)", name)
		return nil
	}
	log := markLog(j.daemon, name)
	began := time.Now()
	err := j.awaitStart(ctx, began)
	switch {
	case err == nil:
		j.resultf("%s: started in %v", name, time.Since(began).Round(100*time.Millisecond))
		return nil
	case virt.Answered(err):
		return startFailure(name, err, log.report())
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("it has not started after %v (--timeout)", time.Since(began).Round(time.Second))
	}
	return fmt.Errorf("stopped waiting for %s: %w\nthe start was not cancelled; follow it with: virsh -c '%s' domstate --reason '%s'",
		name, err, j.daemon.URI(), name)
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

// domainLog is the part of a domain's log that follows a mark.
type domainLog struct {
	path   string
	local  bool
	marked fs.FileInfo // nil if there was no log yet
}

func markLog(daemon Daemon, name string) domainLog {
	log := domainLog{path: daemon.LogPath(name), local: daemon.Local()}
	if log.local {
		log.marked, _ = os.Stat(log.path) // report says why it cannot be read
	}
	return log
}

func (l domainLog) report() string {
	if !l.local {
		return "its log is " + l.path + " on the daemon's host"
	}
	lines, err := l.tail()
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Sprintf("cannot read its log: %v", err)
	case len(lines) == 0:
		return "this start wrote nothing to " + l.path
	}
	return "the end of " + l.path + ":\n" + indent(strings.Join(lines, ""))
}

// tail leaves out QEMU's command line, which would fill it.
func (l domainLog) tail() ([]string, error) {
	f, err := os.Open(l.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	from := max(0, info.Size()-logTailBytes)
	if rotated := l.marked == nil || !os.SameFile(l.marked, info) || info.Size() < l.marked.Size(); !rotated {
		from = max(from, l.marked.Size())
	}
	text, err := io.ReadAll(io.NewSectionReader(f, from, info.Size()-from))
	var lines []string
	inCommand := false
	for line := range strings.Lines(string(text)) {
		continues := strings.HasSuffix(line, " \\\n")
		if !continues && !inCommand {
			lines = append(lines, line)
		}
		inCommand = continues
	}
	return lines[max(0, len(lines)-logTailLines):], err
}
