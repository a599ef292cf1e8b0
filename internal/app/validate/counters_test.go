package validate

import (
	"context"
	"fmt"
	"testing"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// fakeFaultyHost has one device, which counts another fatal PCIe error at each reading.
type fakeFaultyHost struct {
	device hostscan.Address
	count  int
}

func (*fakeFaultyHost) Name() string { return "the fake host" }

func (h *fakeFaultyHost) Run(context.Context, shell.Script) (shell.Result, error) {
	h.count++
	const output = "@@ pci\npci0000:00/%[1]s\n@@ aer\n./%[1]s/aer_dev_fatal:TOTAL_ERR_FATAL %d\n@@ end\n"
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
	target := Target{Host: h, Domain: g, HostShell: &fakeFaultyHost{device: gpu}}
	failed := target.watchHost(t.Context())().With(finding.Fail)
	if len(failed) != 1 || failed[0].Subject != "the host: "+gpu.String() {
		t.Errorf("%+v", failed)
	}
	target.HostShell = nil
	if got := target.watchHost(t.Context())(); len(got) != 1 || got[0].Status != finding.Skip {
		t.Errorf("with a saved scan: %+v", got)
	}
}
