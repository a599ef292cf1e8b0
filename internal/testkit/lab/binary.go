package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the path of a static vmtopo binary, which is compiled once per
// test process. The file lasts until the test ends. $VMTOPO_BINARY names one to
// test instead, such as a package's.
func Binary(t testing.TB) string {
	t.Helper()
	Slow(t)
	if path := os.Getenv("VMTOPO_BINARY"); path != "" {
		return path
	}
	path := filepath.Join(t.TempDir(), "vmtopo")
	writeProgram(t, path, buildVmtopo)
	return path
}

// BinaryWithRunner is [Binary] with vmtopo-runner beside it, as a package has it.
func BinaryWithRunner(t testing.TB) string {
	t.Helper()
	path := Binary(t)
	if os.Getenv("VMTOPO_BINARY") == "" {
		writeProgram(t, path+"-runner", buildRunner)
	}
	return path
}

func writeProgram(t testing.TB, path string, build func() ([]byte, error)) {
	t.Helper()
	program, err := build()
	check(t, err)
	// A parallel test's fork would inherit the open file, and keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(t, os.WriteFile(path, program, 0o755))
}

// The programs are kept in memory because a test process has no hook at exit
// from which to remove a shared file.
var (
	buildVmtopo = sync.OnceValues(func() ([]byte, error) { return buildCommand("vmtopo") })
	buildRunner = sync.OnceValues(func() ([]byte, error) { return buildCommand("vmtopo-runner") })
	// With -trimpath it shares its compiled packages with "make dist".
	buildArmVmtopo = sync.OnceValues(func() ([]byte, error) { return buildCommand("vmtopo", "GOARCH=arm64", "GOFLAGS=-trimpath") })
)

func buildCommand(name string, env ...string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "vmtopo-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a leftover temporary folder fails no test

	path := filepath.Join(dir, name)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "github.com/vmtopo/vmtopo/cmd/"+name)
	build.Dir = packageDir
	build.Env = slices.Concat(os.Environ(), env, []string{"CGO_ENABLED=0"})
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	return os.ReadFile(path)
}

// packageDir is inside the module, wherever a test moves to later.
var packageDir, _ = os.Getwd()
