package probe

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
)

// elsewhere runs a script with guest.env's path replaced.
type elsewhere struct {
	shell.Local
	path string
}

func (u elsewhere) Run(ctx context.Context, script shell.Script) (shell.Result, error) {
	script.Text = strings.Replace(script.Text, guestenv.Path, u.path, 1)
	return u.Local.Run(ctx, script)
}

func TestWriteEnvKeepsTheTextAsItIs(t *testing.T) {
	const text = "NCCL_IB_HCA==mlx5_0,mlx5_4\n# it's $(text)\n"
	path := t.TempDir() + "/guest.env"
	written := WriteEnv(t.Context(), elsewhere{path: path}, []byte(text))
	if got, err := os.ReadFile(path); !written || string(got) != text {
		t.Errorf("written: %t; it holds %q, %v", written, got, err)
	}
	if WriteEnv(t.Context(), elsewhere{path: path + "/below"}, []byte(text)) {
		t.Error("a write that failed passes")
	}
}
