// Package capture scans a machine that has a shell but no vmtopo. It runs
// templates/capture.sh there, and reads the output as that machine's sysfs.
package capture

import (
	"context"
	"fmt"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/templates"
)

const (
	timeLimit = 10 * time.Minute // for a guest under nested emulation
	sizeLimit = 64 << 20         // a function takes about 6 KiB
)

// Scan reads the machine behind runner, and changes nothing on it.
func Scan(ctx context.Context, runner shell.Runner) (*hostscan.Host, error) {
	h, err := scan(ctx, runner, "/")
	if err != nil {
		return nil, fmt.Errorf("cannot scan %s: %w", runner.Name(), err)
	}
	return h, nil
}

func scan(ctx context.Context, runner shell.Runner, root string) (*hostscan.Host, error) {
	script, err := templates.Files.ReadFile("capture.sh")
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("set -- %s\n%s", shellword.Quote(root), script)
	result, err := runner.Run(ctx, shell.Script{Text: text, Timeout: timeLimit, MaxOutput: sizeLimit})
	if err != nil {
		return nil, err
	}
	if result.Status != 0 {
		return nil, untrustedf("the capture script ended with status %d: %s", result.Status, result.Stderr)
	}
	h, err := read(result.Stdout)
	if err != nil {
		return nil, untrustedf("%v", err)
	}
	return h, nil
}

func read(dump []byte) (*hostscan.Host, error) {
	tree, err := parse(dump)
	if err != nil {
		return nil, err
	}
	return hostscan.ReadFS(tree)
}

// untrustedf formats an error that quotes the other machine.
func untrustedf(format string, args ...any) error {
	return fmt.Errorf("%.500s", termtext.Line(fmt.Sprintf(format, args...)))
}
