package hostscan

import (
	"context"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/jaypipes/ghw"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
)

// defaultHugepageSize asks ghw, which needs a tree on disk. It returns 0 if the size is unknown.
func (r sysfsReader) defaultHugepageSize() Size {
	folder, onDisk := r.Root.(*kernelfs.Folder)
	if !onDisk {
		return 0
	}
	// ghw opens the file by its path, so it would follow a link out of the tree, wait for a pipe or read without end.
	file, err := fs.Stat(r.Optional().Root, "proc/meminfo")
	if err != nil || !file.Mode().IsRegular() || file.Size() > kernelfs.MaxAttribute {
		return 0
	}
	dir, err := filepath.EvalSymlinks(folder.Path()) // ghw cleans its paths, which would change what "link/.." means
	if err != nil {
		return 0
	}
	// Given its options as a context, ghw ignores GHW_CHROOT.
	quiet := ghw.WithLogger(slog.New(slog.DiscardHandler))(context.Background())
	// Left to itself, it would also read every memory block's state, and the system log.
	onlyProc := map[string]string{"/proc": filepath.Join(dir, "proc"), "/sys": os.DevNull, "/var": os.DevNull}
	defer func() { _ = recover() }() // it panics on a line of meminfo that lacks its colon
	info, err := ghw.Memory(quiet, ghw.WithChroot(""), ghw.WithPathOverrides(onlyProc))
	if err != nil || info.DefaultHugePageSize > uint64(maxSize) {
		return 0
	}
	return Size(info.DefaultHugePageSize)
}
