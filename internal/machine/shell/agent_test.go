package shell

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

const bootLimit = 5 * time.Minute

func startLibvirtd(t *testing.T) *lab.Libvirtd {
	t.Helper()
	skipIfShort(t)
	return lab.StartLibvirtd(t)
}

func connect(t *testing.T, d *lab.Libvirtd) *libvirtd.Client {
	t.Helper()
	client, err := libvirtd.Connect(t.Context(), d.URI)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// wantRefusal checks that Await gives up by itself, and says why.
func wantRefusal(t *testing.T, r Runner, phrases ...string) {
	t.Helper()
	err := Await(t.Context(), r, bootLimit, io.Discard)
	if err == nil || errors.Is(err, ErrTimeout) {
		t.Fatalf("got %v, want a refusal", err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q lacks %q", err, phrase)
		}
	}
}

// severable is a connection that the test can cut.
type severable struct {
	AgentClient
	cut atomic.Bool
}

func (s *severable) AgentCommand(ctx context.Context, domain, command string, limit time.Duration) (string, error) {
	if s.cut.Load() {
		return "", io.ErrClosedPipe
	}
	return s.AgentClient.AgentCommand(ctx, domain, command, limit)
}

func TestAgent(t *testing.T) {
	d := startLibvirtd(t)
	client := connect(t, d)
	d.StartAgentGuest(t, "small", "")
	guest := NewAgent(client, "small")
	var progress strings.Builder
	if err := Await(t.Context(), guest, bootLimit, &progress); err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(progress.String(), "waiting for guest small") {
		t.Errorf("the progress is %q", &progress)
	}
	testContract(t, guest)

	t.Run("no file is left", func(t *testing.T) {
		if got := mustRun(t, guest, "echo /run/vmtopo-*"); len(strings.Fields(got)) != 1 {
			t.Errorf("want this run's folder alone, got %s", got)
		}
	})
	t.Run("the guest keeps the time limit by itself", func(t *testing.T) {
		link, b, done := &severable{AgentClient: client}, newFamily(), make(chan error, 1)
		go func() {
			_, err := NewAgent(link, "small").Run(t.Context(), Script{Text: b.script(), Timeout: 15 * time.Second})
			done <- err
		}()
		b.await(t, guest, familySize)
		link.cut.Store(true)
		if err := <-done; !errors.Is(err, errUnconfirmed) {
			t.Errorf("got %v, want a warning that the script may still run", err)
		}
		b.await(t, guest, 0)
	})
	t.Run("the guest stops during a run", func(t *testing.T) {
		got, err := guest.Run(t.Context(), Script{Text: "yes | head -c 100000; sleep 6; poweroff -f"})
		if !errors.Is(err, libvirtd.ErrNotRunning) || len(got.Stdout) < 90000 {
			t.Errorf("kept %d bytes: %v", len(got.Stdout), err)
		}
		wantRefusal(t, guest, "not running")
	})
}

func TestAgentThatBlocksExec(t *testing.T) {
	d := startLibvirtd(t)
	d.StartAgentGuest(t, "locked", "-b guest-exec,guest-file-read")
	wantRefusal(t, NewAgent(connect(t, d), "locked"), "blocks guest-exec, guest-file-read;", "--ssh")
}

func TestDomainWithoutAnAgent(t *testing.T) {
	d := startLibvirtd(t)
	file := filepath.Join(t.TempDir(), "domain.xml")
	const xml = `<domain type='qemu'><name>bare</name><memory unit='MiB'>16</memory><os><type arch='x86_64'>hvm</type></os></domain>`
	if err := os.WriteFile(file, []byte(xml), 0o644); err != nil {
		t.Fatal(err)
	}
	guest := NewAgent(connect(t, d), "bare")
	d.Virsh(t, "define", file)
	wantRefusal(t, guest, "virsh start bare")

	d.Virsh(t, "start", "--paused", "bare")
	if err := Await(t.Context(), guest, 2*time.Second, io.Discard); !errors.Is(err, ErrTimeout) || !strings.Contains(err.Error(), "paused") {
		t.Errorf("paused: got %v, want a wait to the end", err)
	}
	d.Virsh(t, "resume", "bare")
	wantRefusal(t, guest, "no guest agent channel", "--ssh")
}
