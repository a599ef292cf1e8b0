package dump

import (
	"bytes"
	"errors"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump/internal/lspci"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/nccl/ncclxml"
)

type parser func(text []byte) (*hostscan.Host, error)

// A domain's SMBIOS block has a <system> element too, with neither a version nor CPUs.
var ncclRoot = lazy.Regexp(`<system(\s+version\s*=|\s*>\s*<cpu\b)`)

var domainRoot = lazy.Regexp(`<domain [^>]*\btype=["'](?:kvm|qemu)`)

// Parse is [Read] for UTF-8 text with Unix line ends. It ignores what a paste adds: terminal escapes, a code fence with
// the prose around it, shell prompts, and a prefix on each line.
func Parse(text []byte) (*hostscan.Host, error) {
	text, err := paste.WithoutPrefix(text)
	if err != nil {
		return nil, err
	}
	text = paste.Unwrap(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	if parse := parserOf(text); parse != nil {
		return parse(text)
	}
	return nil, errors.New("it is neither a saved scan nor hwloc XML, NCCL topology XML, " +
		"lspci's output or a tarball of sysfs; " +
		"on the host, run 'vmtopo scan --format json', 'lstopo --whole-io --of xml' or 'sudo lspci -Dnnvvv'")
}

// IsTopology reports whether text is in one of Parse's formats. It may still be damaged.
func IsTopology(text []byte) bool { return parserOf(paste.Unwrap(text)) != nil }

func parserOf(text []byte) parser {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadJSON(bytes.NewReader(text)) }
	case domainRoot().Match(text):
		return func([]byte) (*hostscan.Host, error) {
			return nil, errors.New("it is a libvirt domain, and not the description of a machine; " +
				"audit and 'nccl-topo --domain' take domains")
		}
	case ncclRoot().Match(text):
		return ncclxml.Parse
	case bytes.Contains(text, []byte("<topology")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadHwloc(bytes.NewReader(text)) }
	case lspci.Is(text):
		return lspci.Parse
	}
	return nil
}
