package bench

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"debug/elf"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/access/shell"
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
	return "", fmt.Errorf("%w for %s in %s, where the packages, 'make build' and 'go install ./cmd/...' put it", errNoRunner, clip(uname), dir)
}

// deliver sets s.program to a runner on the machine. One that had to be sent there is removed by withdraw.
func (s *session) deliver(ctx context.Context) error {
	uname, err := s.output(ctx, "uname -m")
	if err != nil {
		return err
	}
	own, err := findRunner(uname)
	if _, isHere := s.runner.(shell.Local); isHere || err != nil {
		s.program = own
		return err
	}
	program, err := os.ReadFile(own)
	if err != nil {
		return err
	}
	s.say("sending vmtopo-runner to %s", s.runner.Name())
	// The name is chosen here, so that the folder can be removed even if the answer is lost.
	s.delivered = "/var/tmp/vmtopo-runner-" + rand.Text()
	s.program = s.delivered + "/vmtopo-runner"
	if _, err := s.output(ctx, words("mkdir", "-m", "700", s.delivered)); err != nil {
		return err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, _ = packer.Write(program) // into memory
	_ = packer.Close()
	const chunkSize = 90 << 10 // in base64, that is within the limit of a script
	for chunk := range slices.Chunk(packed.Bytes(), chunkSize) {
		if _, err := s.output(ctx, fmt.Sprintf("base64 -d >>%s.gz <<END\n%s\nEND", s.program, base64.StdEncoding.EncodeToString(chunk))); err != nil {
			return err
		}
	}
	digest, err := s.output(ctx, fmt.Sprintf("gunzip %s.gz && chmod 700 %[1]s && sha256sum <%[1]s", s.program))
	if err == nil && !strings.HasPrefix(digest, fmt.Sprintf("%x", sha256.Sum256(program))) {
		err = fmt.Errorf("vmtopo-runner arrived damaged on %s; see whether its /var/tmp is full, and run this again", s.runner.Name())
	}
	return err
}

// withdraw removes a runner that was sent, also after Ctrl-C.
func (s *session) withdraw(ctx context.Context) {
	if s.delivered == "" {
		return
	}
	if _, err := s.output(context.WithoutCancel(ctx), words("rm", "-rf", s.delivered)); err != nil {
		s.say("note: %s may be left on %s: %v", s.delivered, s.runner.Name(), err)
	}
}

// output runs one step of a delivery, which must succeed.
func (s *session) output(ctx context.Context, script string) (string, error) {
	result, err := s.runner.Run(ctx, shell.Script{Text: script, MaxOutput: 1 << 16})
	if err == nil && result.Status != 0 {
		err = errors.New(lastLine(result.Stderr))
	}
	if err != nil {
		return "", fmt.Errorf("cannot set up vmtopo-runner on %s: %w", s.runner.Name(), err)
	}
	return strings.TrimSpace(string(result.Stdout)), nil
}
