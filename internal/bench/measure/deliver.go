package measure

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

var errNoRunner = errors.New("there is no vmtopo-runner")

// runnerMachines gives the runner's builds by what uname -m prints.
var runnerMachines = map[string]struct {
	goarch string
	elf    elf.Machine
}{"x86_64": {"amd64", elf.EM_X86_64}, "aarch64": {"arm64", elf.EM_AARCH64}}

// findRunner looks beside this program for the runner that suits a machine.
func findRunner(uname string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	dir, machine := filepath.Dir(self), runnerMachines[uname]
	for _, name := range []string{"vmtopo-runner", "vmtopo-runner-linux-" + machine.goarch} {
		if program, err := elf.Open(filepath.Join(dir, name)); err == nil {
			_ = program.Close()
			if program.Machine == machine.elf {
				return filepath.Join(dir, name), nil
			}
		}
	}
	return "", fmt.Errorf("%w for %s in %s, where the packages, 'make build' and 'go install ./cmd/...' put it",
		errNoRunner, termtext.Clip(uname), dir)
}

// deliver sets m.program to a runner on the machine. One that had to be sent there is removed by close.
func (m *member) deliver(ctx context.Context, log *progress.Log) error {
	uname, err := m.output(ctx, shell.Script{Text: "uname -m"})
	if err != nil {
		return err
	}
	own, err := findRunner(uname)
	if m.isHere() || err != nil {
		m.program = own
		return err
	}
	program, err := os.ReadFile(own)
	if err != nil {
		return err
	}
	log.Printf("sending vmtopo-runner to %s", m.Name())
	// The name is chosen here, so that the folder can be removed even if the answer is lost.
	m.delivered = "/var/tmp/vmtopo-runner-" + rand.Text()
	m.program = m.delivered + "/vmtopo-runner"
	input := make(chan []byte, 1)
	input <- program
	script := fmt.Sprintf("mkdir -m 700 %s && head -c %d >%s && chmod 700 %[3]s && sha256sum <%[3]s",
		m.delivered, len(program), m.program)
	digest, err := m.output(ctx, shell.Script{Text: script, Input: input, Timeout: DefaultTimeout})
	if err == nil && !strings.HasPrefix(digest, fmt.Sprintf("%x", sha256.Sum256(program))) {
		err = fmt.Errorf("vmtopo-runner arrived damaged on %s; see whether its /var/tmp is full, and run this again",
			m.Name())
	}
	return err
}

// output runs one step of a delivery, which must succeed.
func (m *member) output(ctx context.Context, script shell.Script) (string, error) {
	script.MaxOutput = 1 << 16
	result, err := m.Run(ctx, script)
	if err == nil && result.Status != 0 {
		err = errors.New(lastLine(result.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("cannot set up vmtopo-runner on %s: %w", m.Name(), err)
	}
	return strings.TrimSpace(string(result.Stdout)), nil
}
