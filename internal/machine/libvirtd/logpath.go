package libvirtd

import (
	"os"
	"path/filepath"
	"strconv"
)

// LogPath returns the path of a domain's QEMU log on the daemon's host. It can
// be opened here only if the client is Local.
func (c *Client) LogPath(name string) string {
	file := filepath.Join("libvirt/qemu", name+".log")
	if c.target.session() {
		file = filepath.Join("libvirt/qemu/log", name+".log")
	}
	switch {
	case c.target.session() && c.Local():
		return filepath.Join(cacheHome(), file)
	case c.target.session():
		return filepath.Join("~/.cache", file)
	case c.Local():
		return filepath.Join(c.throughDaemonRoot("/var/log"), file)
	}
	return filepath.Join("/var/log", file)
}

// throughDaemonRoot returns the way to the folder path for a daemon in a container, and
// path itself where the daemon sees the same folder as we do.
func (c *Client) throughDaemonRoot(path string) string {
	pid, ok := c.link.peerPID()
	if !ok {
		return path
	}
	inside := filepath.Join("/proc", strconv.Itoa(pid), "root", path)
	theirs, err := os.Stat(inside)
	if err != nil {
		return path
	}
	if ours, err := os.Stat(path); err == nil && os.SameFile(ours, theirs) {
		return path
	}
	return inside
}
