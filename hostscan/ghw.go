package hostscan

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/jaypipes/ghw"
	"github.com/jaypipes/ghw/pkg/linuxdmi"
	"github.com/jaypipes/ghw/pkg/util"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// ghwReader asks ghw about a tree on disk. ghw opens files by their paths, so it
// would follow a link out of the tree, wait for a pipe or read without end. Every
// file that it may open is therefore checked first. If one fails, that fact stays unknown.
type ghwReader struct {
	root    *os.Root
	options context.Context // ghw takes its options as a context, and then ignores GHW_CHROOT
}

// askGHW fills in the maker, product, BIOS and default hugepage size of the machine at dir.
func askGHW(h *Host, dir string) {
	// ghw cleans its paths, which would change the meaning of "link/..".
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	quiet := ghw.WithLogger(slog.New(slog.DiscardHandler))(context.Background())
	g := ghwReader{root: root, options: ghw.WithChroot(dir)(quiet)}

	h.Maker = g.dmi("sys_vendor")
	h.Product = cmp.Or(g.dmi("product_name"), h.Product)
	h.BIOS = BIOS{Vendor: g.dmi("bios_vendor"), Version: g.dmi("bios_version"), Date: g.dmi("bios_date")}
	h.DefaultHugepageSize = g.defaultHugepageSize()
}

// dmi asks for one item, because ghw.Product would also read the serial number.
func (g ghwReader) dmi(item string) string {
	if !g.safe("sys/class/dmi/id/" + item) {
		return ""
	}
	value := linuxdmi.Item(g.options, item)
	if value == util.UNKNOWN {
		return ""
	}
	return value
}

func (g ghwReader) defaultHugepageSize() Size {
	defer func() { _ = recover() }() // ghw panics on a line of meminfo that lacks its colon
	if !g.safe("proc/meminfo") {
		return 0
	}
	// Left to itself, ghw would also read every memory block's state, and the system log.
	onlyProc := map[string]string{"/proc": filepath.Join(g.root.Name(), "proc"), "/sys": os.DevNull, "/var": os.DevNull}
	info, err := ghw.Memory(g.options, ghw.WithChroot(""), ghw.WithPathOverrides(onlyProc))
	if err != nil || info.DefaultHugePageSize > uint64(maxSize) {
		return 0
	}
	return Size(info.DefaultHugePageSize)
}

// safe reports whether name is a small regular file within the tree.
func (g ghwReader) safe(name string) bool {
	info, err := g.root.Stat(name)
	return err == nil && info.Mode().IsRegular() && info.Size() <= kernelfs.MaxAttribute
}
