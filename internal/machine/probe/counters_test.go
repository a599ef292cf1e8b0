package probe

import (
	"context"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/health"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

func TestThisMachinesCountersCanBeRead(t *testing.T) {
	r := Counters(t.Context(), shell.Local{}, health.Everything)
	for _, f := range health.Counters(health.Machine{Before: r, After: r}) {
		if f.Subject == "error counters" {
			t.Errorf("%+v", f)
		}
	}
}

// canned answers every script alike.
type canned struct {
	stdout string
	err    error
}

func (canned) Name() string { return "the canned machine" }

func (c canned) Run(context.Context, shell.Script) (shell.Result, error) {
	return shell.Result{Stdout: []byte(c.stdout)}, c.err
}

func TestCountersThatWereCutShort(t *testing.T) {
	for want, runner := range map[string]canned{
		"the reading failed: the time limit passed":  {"\n@@ rdma\n", shell.ErrTimeout},
		"the reading failed: the script ended early": {"\n@@ gpus\n", nil},
		"nvidia-smi: it did not answer in time":      {"\n@@ drivers\nnvidia/0000:17:00.0\n@@ gpus\n", shell.ErrTimeout},
	} {
		r := Counters(t.Context(), runner, health.Everything)
		found := health.Counters(health.Machine{Before: r, After: r})
		if len(found) == 0 || !strings.Contains(found[len(found)-1].Observed, want) {
			t.Errorf("want %q in %+v", want, found)
		}
	}
}
