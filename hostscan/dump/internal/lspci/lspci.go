// Package lspci reads what lspci prints: the listing of -v, -vv or -vvv, and the
// tree of -tv. Neither reader relies on indentation, which pasting changes, or
// on this machine's pci.ids.
package lspci

import (
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

const rerun = "save all of 'sudo lspci -Dnnvvv', or run 'vmtopo scan --format json' on the host"

var (
	anyHeader = lazy.Regexp(`(?m)^[ \t]*([0-9a-f]{4,8}:)?[0-9a-f]{2}:[01][0-9a-f]\.[0-7] +[^:\n]+: `)
	anyBranch = lazy.Regexp(`(?m)^[ \t|]*(-(\+-)?\[[0-9a-f]{4,8}:[0-9a-f]{2}\]-|[+\\]-[01][0-9a-f]\.[0-7][ -])`)
)

// Is reports whether text looks like lspci's output, whole or not.
func Is(text []byte) bool { return anyHeader().Match(text) || anyBranch().Match(text) }

// Parse reads a listing or a tree. Of a file with both, it reads the listing,
// if that is verbose and so tells more.
func Parse(text []byte) (*hostscan.Host, error) {
	read := readListing
	if anyBranch().Match(text) && !anyDetail().Match(text) {
		read = readTree
	}
	h := &hostscan.Host{}
	if err := read(h, string(text)); err != nil {
		return nil, err
	}
	h.AddGap("lspci does not print it", hostscan.FactArch, hostscan.FactCores, hostscan.FactMemory,
		hostscan.FactHugepages, hostscan.FactDistances, hostscan.FactUses, hostscan.FactKernel)
	if err := h.Normalize(); err != nil {
		return nil, err
	}
	return h, nil
}
