package holders

import (
	"fmt"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// LibvirtDaemons gives the process id of each running system daemon that starts guests, by its name.
func LibvirtDaemons(root kernelfs.FS) map[string]int {
	running := map[string]int{}
	for _, daemon := range []string{"libvirtd", "virtqemud"} {
		pid, _ := root.Int("run/" + daemon + ".pid")
		// The file may have outlived its process.
		if command, _ := root.Text(fmt.Sprintf("proc/%d/comm", pid)); command == daemon {
			running[daemon] = pid
		}
	}
	return running
}
