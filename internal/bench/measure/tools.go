package measure

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// Shell words, expanded on the machine that runs the benchmark.
const (
	testsFolders = `"$HOME"/[nr]ccl-tests/build ./[nr]ccl-tests/build ./build /opt/[nr]ccl[-_]tests/build /opt/[nr]ccl[-_]tests/bin /opt/[nr]ccl[-_]tests ` +
		`/usr/local/[nr]ccl-tests/build /usr/local/bin /usr/local/cuda/efa/test-cuda-* /opt/rocm/bin /workspace/[nr]ccl-tests/build /[nr]ccl-tests/build`
	mpiFolders = `/usr/mpi/gcc/openmpi-*/bin /opt/hpcx*/ompi/bin /opt/amazon/openmpi/bin /usr/lib64/openmpi/bin /usr/local/mpi/bin /opt/ompi/bin /opt/openmpi*/bin`

	// The guest agent starts programs without HOME.
	findFunctions = `[ -n "${HOME-}" ] || HOME=$(unset HOME; getent passwd "$(id -u)" | cut -d: -f6)
offer() { if [ -f "$1" ] && [ -x "$1" ]; then case $1 in /*) printf %s "$1" ;; *) printf %s "$PWD/${1#./}" ;; esac; exit; fi; }
`
	sshOptions = "-o BatchMode=yes -o ConnectTimeout=15"
)

// find returns the absolute path of the first of names in the PATH or in
// folders, or "". A path given by the user is the program or its folder.
func (s *session) find(ctx context.Context, given, folders string, names ...string) (string, error) {
	script := findFunctions
	if given != "" {
		script += fmt.Sprintf("offer %s\n", shellword.Quote(given))
		folders = shellword.Quote(given)
	}
	for _, name := range names {
		if given == "" {
			script += fmt.Sprintf("offer \"$(command -v %s)\"\n", shellword.Quote(name))
		}
		script += fmt.Sprintf("for folder in %s; do offer \"$folder\"/%s; done\n", folders, shellword.Quote(name))
	}
	result, err := s.runner.Run(ctx, shell.Script{Text: script, MaxOutput: 1 << 16})
	if err != nil {
		return "", fmt.Errorf("cannot look for %s on %s: %w", names[0], s.runner.Name(), err)
	}
	return string(result.Stdout), nil
}

func (s *session) findProgram(ctx context.Context) (err error) {
	name := s.Collective.Program()
	names := []string{name, name + "_mpi"} // as NVIDIA's containers have them
	if len(s.Peers) > 0 {
		names[0], names[1] = names[1], names[0]
	}
	s.program, err = s.find(ctx, s.Program, testsFolders, names...)
	switch {
	case err != nil || s.program != "":
		return err
	case s.Program != "":
		return fmt.Errorf("--nccl-tests %s: on %s that is neither a program nor a folder that holds %s", s.Program, s.runner.Name(), name)
	}
	// One line, since a report folds what it shows.
	const build = "git clone https://github.com/NVIDIA/nccl-tests ~/nccl-tests && make -C ~/nccl-tests -j MPI=1 MPI_HOME=/usr/lib/$(uname -m)-linux-gnu/openmpi"
	return fmt.Errorf("%s is not on %s, in the PATH or the usual places. Name it with --nccl-tests, or build it there "+
		"(only --peer needs the MPI settings, and AMD GPUs need ROCm/rccl-tests instead): %s", name, s.runner.Name(), build)
}

func (s *session) findMpirun(ctx context.Context) (err error) {
	s.mpirun, err = s.find(ctx, s.Mpirun, mpiFolders, "mpirun")
	if err != nil {
		return err
	}
	const remedy = "install Open MPI (openmpi-bin) in every guest, or name its mpirun with --mpirun"
	if s.mpirun == "" {
		return fmt.Errorf("--peer needs mpirun, which was not found on %s; %s", s.runner.Name(), remedy)
	}
	result, err := s.runner.Run(ctx, shell.Script{Text: shellword.QuoteAll(s.mpirun, "--version") + " 2>&1"})
	if err != nil {
		return fmt.Errorf("cannot run mpirun on %s: %w", s.runner.Name(), err)
	}
	if version := string(result.Stdout); !strings.Contains(version, "Open MPI") && !strings.Contains(version, "OpenRTE") {
		return fmt.Errorf("%s is not Open MPI's (it says %q); %s", clip(s.mpirun), clip(version), remedy)
	}
	return nil
}

// checkPreload matters because the loader only warns of a missing library, and
// NCCL's figures would pass for those of the library.
func (s *session) checkPreload(ctx context.Context) error {
	if s.Preload == "" {
		return nil
	}
	result, err := s.runner.Run(ctx, shell.Script{Text: shellword.QuoteAll("test", "-f", s.Preload)})
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("--preload %s: there is no such file on %s; give the library's full path there", s.Preload, s.runner.Name())
	}
	return err
}

// driverGPUs counts the GPUs that NVIDIA's driver offers, or returns 0. In a
// container they are fewer than those on the PCI bus.
func (s *session) driverGPUs(ctx context.Context) (int, error) {
	result, err := s.runner.Run(ctx, shell.Script{Text: "nvidia-smi -L 2>/dev/null | grep -c '^GPU [0-9]'"})
	if err != nil {
		return 0, fmt.Errorf("cannot count the GPUs on %s: %w", s.runner.Name(), err)
	}
	n, _ := strconv.ParseUint(strings.TrimSpace(string(result.Stdout)), 10, 8) // none is 0
	return int(n), nil
}

// clip makes a guest's text fit for a message.
func clip(text string) string {
	const most = 240
	if runes := []rune(termtext.Line(text)); len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return termtext.Line(text)
}

func lastLine(output []byte) string {
	text := strings.TrimSpace(string(output))
	return clip(text[strings.LastIndexByte(text, '\n')+1:])
}
