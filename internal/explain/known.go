package explain

import (
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
)

// failingHost returns the host that a line's prefix names, or "" to go by the line itself.
// NCCL names its own host, while the prefix may be the launcher's. And a name
// without a digit is more often a program's, as in "NVRM: Xid", than a machine's.
func failingHost(line paste.Line) string {
	if strings.Contains(line.Text, " NCCL ") || !strings.ContainsAny(line.Host, "0123456789") || strings.HasPrefix(line.Host, "qemu-") {
		return ""
	}
	return strings.Clone(line.Host)
}

// addFailures takes the scanner that has seen all of the file's lines.
func (f *File) addFailures(scanner *failures.Scanner) {
	kind := scanner.Kind()
	if kind == "" {
		return
	}
	f.failures = append(f.failures, failures.Log{Name: f.name, Scanner: scanner})
	// A damaged table does not become a sound log because its lines have times.
	if len(f.kinds) == 0 && (len(f.gaps) == 0 || len(failures.Findings(f.failures)) > 0) {
		f.holds(kind)
	}
}
