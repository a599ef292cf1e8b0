package validate

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// The domain has no agent, and an sshd on loopback answers in its place.
func TestSSHTakesThePlaceOfTheAgent(t *testing.T) {
	daemon, sshd := lab.StartLibvirtd(t), lab.StartSSHD(t)
	file := filepath.Join(t.TempDir(), "idle.xml")
	if err := os.WriteFile(file, []byte(lab.Idle("idle")), 0o644); err != nil {
		t.Fatal(err)
	}
	daemon.Virsh(t, "create", file)
	client, err := libvirtd.Connect(t.Context(), daemon.URI)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()

	reach := func(ssh string) (shell.Result, error) {
		target, err := Find(t.Context(), client, Access{Name: "idle", SSH: ssh, From: hosttest.ExamplePath("h200-8gpu-4nic.json")})
		if err != nil {
			t.Fatal(err)
		}
		return target.Guest.Run(t.Context(), shell.Script{Text: "echo $SSH_CONNECTION"})
	}
	if _, err := reach(""); err == nil || !strings.Contains(err.Error(), "use --ssh") {
		t.Errorf("through the agent: %v", err)
	}
	if result, err := reach(sshd.Host); err != nil || !strings.HasPrefix(string(result.Stdout), "127.0.0.1 ") {
		t.Errorf("through SSH: %q, %v", result.Stdout, err)
	}
}
