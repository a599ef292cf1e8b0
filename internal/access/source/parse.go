package source

import (
	"bytes"
	"errors"
	"regexp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/lspci"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/nccl/ncclxml"
)

type parser func(text []byte) (*hostscan.Host, error)

// A domain's SMBIOS block has a <system> element too, with neither a version nor CPUs.
var ncclRoot = regexp.MustCompile(`<system(\s+version\s*=|\s*>\s*<cpu\b)`)

// Parse reads a host from decoded text in any format that --from takes, clean or as pasted.
func Parse(text []byte) (*hostscan.Host, error) {
	text = input.Unwrap(text)
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("it is empty")
	}
	if parse := parserOf(text); parse != nil {
		return parse(text)
	}
	return nil, errors.New("it is neither a saved scan nor hwloc XML, NCCL topology XML, lspci's output or a tarball of sysfs; " +
		"on the host, run 'vmtopo scan --format json', 'lstopo --whole-io --of xml' or 'sudo lspci -Dnnvvv'")
}

// IsTopology reports whether text is in one of Parse's formats. It may still be damaged.
func IsTopology(text []byte) bool { return parserOf(input.Unwrap(text)) != nil }

func parserOf(text []byte) parser {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadJSON(bytes.NewReader(text)) }
	case ncclRoot.Match(text):
		return ncclxml.Parse
	case bytes.Contains(text, []byte("<topology")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadHwloc(bytes.NewReader(text)) }
	case lspci.Is(text):
		return lspci.Parse
	}
	return nil
}
