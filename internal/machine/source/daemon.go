package source

import (
	"net/url"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

// OfDaemon returns the source for the machine that the libvirt daemon at uri runs on.
func OfDaemon(uri string, local bool) (string, error) {
	if local {
		return "", nil
	}
	u, err := url.Parse(uri)
	if err != nil || !slices.Contains(strings.Split(u.Scheme, "+"), "ssh") {
		return "", exit.Inputf("the daemon at %s is on another machine, which can be read only by SSH; use a qemu+ssh URI", uri)
	}
	return (&url.URL{Scheme: "ssh", User: u.User, Host: u.Host}).String(), nil
}

// Shell returns the machine that src names, or nil if src is a file or a folder.
func Shell(src string) (shell.Runner, error) {
	switch {
	case src == "":
		return shell.Local{}, nil
	case strings.HasPrefix(src, "ssh://"):
		return shell.NewSSH(src)
	}
	return nil, nil
}
