package capture

import (
	"io/fs"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
)

func FuzzParse(f *testing.F) {
	f.Add(titleStart + "proc/cmdline" + titleEnd + "iommu=pt\n")
	const device = "sys/bus/pci/devices/0000:00:01.0"
	f.Add(titleStart + "@link " + device + titleEnd + "../../../devices/pci0000:00/0000:00:01.0\n" +
		titleStart + "@registers " + device + "/config" + titleEnd + "6 16 0\n52 64 0\n64 16 0 66 0\n" +
		titleStart + "@exists " + device + "/reset" + titleEnd)
	f.Fuzz(func(t *testing.T, records string) {
		tree, err := parse([]byte(opening + records + closing))
		if err != nil {
			return
		}
		if info, err := fs.Stat(tree, "."); err != nil || !info.IsDir() {
			t.Fatalf("the root is no folder: %v", err)
		}
		_, _ = hostscan.ReadFS(tree)
	})
}
