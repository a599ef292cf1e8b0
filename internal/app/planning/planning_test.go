package planning_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/machine/guestdir"
	"github.com/vmtopo/vmtopo/internal/plan/settings"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestQEMUsReleaseComesFromTheDaemon(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	in, err := planning.Gather(t.Context(), planning.Request{
		Flags:  settings.Flags{"from": {hosttest.ExamplePath("h200-8gpu-4nic.json")}},
		URI:    daemon.URI,
		Guests: guestdir.Root(t.TempDir()),
	})
	if err != nil {
		t.Fatal(err)
	}
	if shown := daemon.Virsh(t, "version"); !strings.Contains(shown, "hypervisor: QEMU "+in.QEMU.String()) {
		t.Errorf("the plan is for QEMU %s, and virsh says:\n%s", in.QEMU, shown)
	}
}
