package app

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// fakeFaultyHost has one device, which counts another fatal PCIe error at each reading.
type fakeFaultyHost struct {
	device hostscan.Address
	count  int
}

func (*fakeFaultyHost) Name() string { return "the fake host" }

func (h *fakeFaultyHost) Run(context.Context, shell.Script) (shell.Result, error) {
	h.count++
	const output = "\n@@ pci\npci0000:00/%[1]s\n@@ aer\n./%[1]s/aer_dev_fatal:TOTAL_ERR_FATAL %d\n@@ end\n"
	return shell.Result{Stdout: fmt.Appendf(nil, output, h.device, h.count)}, nil
}

func TestPCIeErrorsOfAFakeHostAreNamedByHostAddress(t *testing.T) {
	h := hosttest.Server(t)
	plan, err := generator.New(h, generator.Spec{})
	if err != nil {
		t.Fatal(err)
	}
	g, _ := libvirt.Read(plan.DomainXML())
	gpu := hosttest.Nth(h, hostscan.KindGPU, 0).Address
	v := validation{hostShell: &fakeFaultyHost{device: gpu}}
	v.Host, v.Layout = h, g
	failed := v.watchHost(t.Context())().With(finding.Fail)
	if len(failed) != 1 || failed[0].Subject != "the host: "+gpu.String() {
		t.Errorf("%+v", failed)
	}
	v.hostShell = nil
	if got := v.watchHost(t.Context())(); len(got) != 1 || got[0].Status != finding.Skip {
		t.Errorf("with a saved scan: %+v", got)
	}
}

// The domain has no agent, and an sshd on loopback answers in its place.
func TestSSHTakesThePlaceOfTheAgent(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts libvirtd and sshd")
	}
	daemon, sshd := lab.StartLibvirtd(t), lab.StartSSHD(t)
	file := filepath.Join(t.TempDir(), "idle.xml")
	if err := os.WriteFile(file, []byte(lab.Idle("idle")), 0o644); err != nil {
		t.Fatal(err)
	}
	daemon.Virsh(t, "create", file)
	target := &machine.Target{URI: daemon.URI, From: hosttest.ExamplePath("h200-8gpu-4nic.json")}
	defer target.Close()

	reach := func(ssh string) (shell.Result, error) {
		v := validation{ValidateRequest: ValidateRequest{Name: "idle", SSH: ssh}}
		if err := v.find(t.Context(), target); err != nil {
			t.Fatal(err)
		}
		return v.guestShell.Run(t.Context(), shell.Script{Text: "echo $SSH_CONNECTION"})
	}
	if _, err := reach(""); err == nil || !strings.Contains(err.Error(), "use --ssh") {
		t.Errorf("through the agent: %v", err)
	}
	if result, err := reach(sshd.Host); err != nil || !strings.HasPrefix(string(result.Stdout), "127.0.0.1 ") {
		t.Errorf("through SSH: %q, %v", result.Stdout, err)
	}
}
