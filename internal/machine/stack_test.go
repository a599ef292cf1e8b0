package machine

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestModulesAreReadFromDebiansIndexesOrAreUnknown(t *testing.T) {
	modules, dir := lab.FindKernel(t).ModulesDir(), t.TempDir()
	if got := readModules(t.Context(), shell.Local{}, dir); got != nil {
		t.Errorf("without indexes: %+v", got)
	}
	release, err := os.ReadFile("/proc/sys/kernel/osrelease")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(modules, filepath.Join(dir, strings.TrimSpace(string(release)))); err != nil {
		t.Fatal(err)
	}
	// This line has the form in which kernel.vfio looks for a Grace GPU.
	const alias = "alias vfio_pci:v*d*sv*sd*bc*sc*i* vfio_pci\n"
	if got := readModules(t.Context(), shell.Local{}, dir); got == nil || !strings.Contains(got.Index, alias) {
		t.Errorf("with Debian's: %+v", got)
	}
}
