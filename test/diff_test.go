package test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/fleet"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestDiffReadsHostsOverSSH(t *testing.T) {
	vmtopo, sshd := newCLI(t), lab.StartSSHD(t)
	saved, _ := vmtopo.run(t, 0, "scan", "--format", "json")
	out, _ := vmtopo.run(t, 0, "diff", "--format", "json", tempFile(t, saved), "/", "ssh://"+sshd.Host, "ssh://"+sshd.Host)
	var result fleet.Result
	if err := json.Unmarshal([]byte(out), &result); err != nil {
		t.Fatal(err)
	}
	if result.Verdict != fleet.Alike || len(result.Groups) != 1 || len(result.Groups[0].Hosts) != 4 {
		t.Errorf("this machine is unlike itself:\n%s", out)
	}
	out, log := vmtopo.run(t, 3, "diff", "/", "/", "ssh://no-such-user@"+sshd.Host)
	if !strings.HasPrefix(out, "The 2 hosts that were read are alike") || !strings.Contains(log, "Permission denied") {
		t.Errorf("with a host that refuses the login:\n%s\n%s", out, log)
	}
}
