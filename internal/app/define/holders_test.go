package define

import (
	"context"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// fakeHolder stands in for a host where a running guest holds a real device.
type fakeHolder struct {
	libvirtd.Daemon
	live    string
	defined bool
}

func (f *fakeHolder) Domains(context.Context) ([]libvirtd.Domain, error) {
	return []libvirtd.Domain{{Name: "training", Running: true, Live: f.live}}, nil
}

func (f *fakeHolder) NodeMemory(context.Context) (map[int]uint64, error) {
	return map[int]uint64{0: 1 << 40}, nil
}

func (f *fakeHolder) Define(context.Context, string) error {
	f.defined = true
	return nil
}

func TestRunningHolder(t *testing.T) {
	const text = `<domain><name>new</name><devices><hostdev mode='subsystem' type='pci'>
		<source><address bus='0x17' slot='0' function='0'/></source></hostdev></devices></domain>`
	const want = "the running domain training holds 0000:17:00.0"
	file, err := Parse("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	daemon := &fakeHolder{live: text}
	var out strings.Builder

	_, err = Run(t.Context(), daemon, file, Options{Start: true, Results: &out, Notes: &out})
	if exit.StatusOf(err) != exit.CheckFailed || !strings.Contains(err.Error(), want) || daemon.defined {
		t.Errorf("with Start: %v; defined: %t", err, daemon.defined)
	}
	_, err = Run(t.Context(), daemon, file, Options{Results: &out, Notes: &out})
	if err != nil || !strings.Contains(out.String(), "warning: "+want) || !daemon.defined {
		t.Errorf("without Start: %v; defined: %t; said:\n%s", err, daemon.defined, &out)
	}
}
