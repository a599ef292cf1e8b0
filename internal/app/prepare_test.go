package app

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/machine"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// The units run before libvirt, and a hook that asks it deadlocks.
func TestPrepareAsksNoDaemonAboutAFile(t *testing.T) {
	h := hosttest.Server(t)
	generated, err := generator.New(h, generator.Spec{})
	file := filepath.Join(t.TempDir(), "domain.xml")
	if err != nil || os.WriteFile(file, generated.DomainXML(), 0o600) != nil {
		t.Fatal("cannot write the domain: ", err)
	}
	for name, c := range map[string]struct {
		req  PrepareRequest
		want exit.Status
	}{
		"a preview":      {PrepareRequest{}, exit.OK},
		"--only drivers": {PrepareRequest{Options: hostprep.Options{Only: hostprep.Drivers}}, exit.OK},
		"--out-dir":      {PrepareRequest{OutDir: t.TempDir()}, exit.OK},
		"--verify":       {PrepareRequest{Verify: true}, exit.CheckFailed},
	} {
		target := &machine.Target{
			Root: t.TempDir(),
			Scan: func() (*hostscan.Host, error) { return h, nil },
			Dial: func(context.Context, string) (libvirtd.Daemon, error) {
				t.Errorf("%s asks libvirt", name)
				return nil, errors.New("no daemon")
			},
		}
		c.req.Domain, c.req.Plan = file, PlanRequest{Target: target}
		if result, err := Prepare(t.Context(), c.req, nil); result == nil || exit.StatusOf(err) != c.want {
			t.Errorf("%s: got %+v and %v, want the status %d", name, result, err, c.want)
		}
	}
}
