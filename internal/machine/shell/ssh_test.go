package shell

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func mustSSH(t *testing.T, dest string) Runner {
	t.Helper()
	r, err := NewSSH(dest)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func startSSHD(t *testing.T) *lab.SSHD {
	t.Helper()
	skipIfShort(t)
	return lab.StartSSHD(t)
}

func TestSSH(t *testing.T) { testContract(t, mustSSH(t, startSSHD(t).Host)) }

func TestSSHRefusalsEndTheWait(t *testing.T) {
	server := startSSHD(t)
	for _, c := range []struct{ emptied, want string }{
		{"user_key.pub", "ssh-add"},
		{"known_hosts", "check the host's key"},
	} {
		if err := os.Truncate(filepath.Join(filepath.Dir(server.RunDir), c.emptied), 0); err != nil {
			t.Fatal(err)
		}
		wantRefusal(t, mustSSH(t, "ssh://"+server.Host), c.want)
	}
}

func TestSSHDestinations(t *testing.T) {
	for dest, want := range map[string]string{
		"gpu1":                   "-- gpu1",
		"me@corp@gpu1":           "-l me@corp -- gpu1",
		"fe80::1%eth0":           "-- fe80::1%eth0",
		"ssh://root@gpu1:2222/":  "-l root -p 2222 -- gpu1",
		"ssh://[2001:db8::1]:22": "-p 22 -- 2001:db8::1",
	} {
		args := mustSSH(t, dest).(sshRunner).args
		if got := args[slices.Index(args, "ClearAllForwardings=yes")+1 : len(args)-1]; strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", dest, got, want)
		}
	}
	for _, dest := range []string{"", "-V", "me@-V", "-V@gpu1", "@gpu1", "a b", "a;b", "gpu1:22", "ssh://", "ssh://-V", "ssh://gpu1:0", "ssh://gpu1:99999", "ssh://gpu1/sys", "ssh://me:secret@gpu1"} {
		if _, err := NewSSH(dest); exit.StatusOf(err) != exit.BadInput || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want bad input", dest, err)
		}
	}
}

func TestKilledSessionIsNotAnExitStatus(t *testing.T) {
	// The script's parent is the supervisor, without which sshd ends the session.
	got, err := mustSSH(t, startSSHD(t).Host).Run(t.Context(), Script{Text: "echo begun; kill -KILL $PPID", Timeout: 20 * time.Second})
	if !errors.Is(err, errCutOff) || string(got.Stdout) != "begun\n" {
		t.Errorf("got %q, %v", got.Stdout, err)
	}
}
