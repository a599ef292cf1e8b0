package lab

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Kernel is Debian's kernel package, as `make test-deps` unpacks it.
type Kernel struct {
	// Image is the path of the bootable image.
	Image string

	root    string
	version string
}

// FindKernel returns the guest kernel, or calls [Skip].
func FindKernel(t testing.TB) Kernel {
	t.Helper()
	cache, err := os.UserCacheDir()
	if err != nil {
		Skip(t, "no guest kernel: "+err.Error())
	}
	root := filepath.Join(cache, "vmtopo/kernel")
	prefix := filepath.Join(root, "boot/vmlinuz-")
	images, err := filepath.Glob(prefix + "*")
	check(t, err)
	if len(images) == 0 {
		Skip(t, "no guest kernel in "+root)
	}
	return Kernel{Image: images[0], root: root, version: strings.TrimPrefix(images[0], prefix)}
}
