package source

import (
	"net/url"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/fault"
)

// OfRemoteDaemon returns the source for the machine that a remote libvirt URI leads to.
func OfRemoteDaemon(uri string) (string, error) {
	u, err := url.Parse(uri)
	if err != nil || !slices.Contains(strings.Split(u.Scheme, "+"), "ssh") {
		return "", fault.Inputf("the daemon at %s is on another machine, which can be read only by SSH; use a qemu+ssh URI, or name the host with --from", uri)
	}
	return (&url.URL{Scheme: "ssh", User: u.User, Host: u.Host}).String(), nil
}
