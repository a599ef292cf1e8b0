package hostprep

import (
	"path"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
)

// readModules returns nil unless the running kernel's indexes can all be read.
func readModules(root kernelfs.FS) *hostcheck.Modules {
	release, _ := root.Text("proc/sys/kernel/osrelease")
	var index strings.Builder
	for _, file := range hostcheck.ModuleIndexes {
		text, ok := root.Text(path.Join("lib/modules", release, file))
		if !ok {
			return nil
		}
		index.WriteString(text + "\n")
	}
	return &hostcheck.Modules{Index: index.String()}
}
