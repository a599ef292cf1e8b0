package shell

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestLocal(t *testing.T) {
	t.Parallel()
	testContract(t, Local{})
}

// bash is /bin/sh in RHEL and its kin.
type bashRunner struct{ Local }

func (bashRunner) Run(ctx context.Context, script Script) (Result, error) {
	return runPiped(ctx, script, exec.Command("bash", "--posix"))
}

func TestSupervisorUnderBash(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	lab.Need(t, "bash")
	testContract(t, bashRunner{})
}

// The test runs itself as a child, which starts a script and is then killed.
func TestScriptEndsWithAKilledCaller(t *testing.T) {
	if tag := os.Getenv("VMTOPO_TEST_FAMILY"); tag != "" {
		mustRun(t, Local{}, family{tag}.script())
		return
	}
	skipIfShort(t)
	t.Parallel()
	b := newFamily()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "VMTOPO_TEST_FAMILY="+b.tag)
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	b.await(t, Local{}, familySize)
	if err := child.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = child.Wait()
	b.await(t, Local{}, 0)
}

func TestOverlongScriptIsRefused(t *testing.T) {
	_, err := Local{}.Run(t.Context(), Script{Text: strings.Repeat("#", maxScript+1)})
	if err == nil || !strings.Contains(err.Error(), "beyond the limit") {
		t.Errorf("got %v", err)
	}
}

func TestStreamDropsALoginShellsChatter(t *testing.T) {
	s := &stream{opening: []byte("ID\n"), limit: 10, opened: make(chan struct{})}
	for _, piece := range []string{strings.Repeat("Welcome! ", 1000), "I", "D\nout", "put"} {
		_, _ = s.Write([]byte(piece))
	}
	if string(s.body) != "output" || len(s.preamble) > maxExcerpt {
		t.Errorf("got %q after a preamble of %d bytes", s.body, len(s.preamble))
	}
}

func TestCancellingEndsOpenMPIsRanks(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	lab.Need(t, "mpirun")
	b := newFamily()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error, 1)
	go func() {
		_, err := Local{}.Run(ctx, Script{Text: "export TAG=" + b.tag + `
			mpirun --allow-run-as-root --oversubscribe -n 3 sh -c 'trap "" TERM; exec sh -c "sleep 600; :" "$TAG"'`})
		done <- err
	}()
	b.await(t, Local{}, 3)
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) || b.count(t, Local{}) != 0 {
		t.Errorf("%d ranks are left: %v", b.count(t, Local{}), err)
	}
}
