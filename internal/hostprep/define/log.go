package define

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

const (
	logTailLines = 15
	logTailBytes = 256 << 10
)

// domainLog is the part of a domain's log that follows a mark.
type domainLog struct {
	path    string
	local   bool
	earlier string // how the log ended at the mark
}

func markLog(daemon libvirtd.Daemon, name string) domainLog {
	log := domainLog{path: daemon.LogPath(name), local: daemon.Local()}
	if log.local {
		text, _ := readEnd(log.path) // report says why it cannot be read
		// The last entries hold timestamps, so they mark the place. An offset would
		// not: virtlogd rotates the log, and a session daemon may truncate it.
		log.earlier = text[max(0, len(text)-4096):]
	}
	return log
}

func (l domainLog) report() string {
	if !l.local {
		return "its log is " + l.path + " on the daemon's host"
	}
	text, err := readEnd(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Sprintf("cannot read its log: %v", err)
	}
	if _, since, found := strings.Cut(text, l.earlier); found {
		text = since
	}
	if text == "" {
		return "this start wrote nothing to " + l.path
	}
	return "the end of " + l.path + ":\n" + indent(lastMessages(text))
}

func readEnd(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.NewSectionReader(f, max(0, info.Size()-logTailBytes), logTailBytes))
	return string(text), err
}

// lastMessages leaves out QEMU's command line, which would crowd them out.
func lastMessages(log string) string {
	var lines []string
	inCommand := false
	for line := range strings.Lines(log) {
		continues := strings.HasSuffix(line, " \\\n")
		if !continues && !inCommand {
			lines = append(lines, line)
		}
		inCommand = continues
	}
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "")
}
