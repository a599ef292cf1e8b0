package dump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump/internal/lspci"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/nccl/ncclxml"
)

type parser func(text []byte) (*hostscan.Host, error)

// A domain's SMBIOS block has a <system> element too, with neither a version nor CPUs.
var ncclRoot = regexp.MustCompile(`<system(\s+version\s*=|\s*>\s*<cpu\b)`)

var domainRoot = regexp.MustCompile(`<domain [^>]*\btype=["'](?:kvm|qemu)`)

// Parse reads a host from decoded text in any format that --from takes, clean or as pasted.
func Parse(text []byte) (*hostscan.Host, error) {
	text, err := withoutPrefix(text)
	if err != nil {
		return nil, err
	}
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

// withoutPrefix takes off the prefix that the lines share. It leaves other text as it is.
func withoutPrefix(text []byte) ([]byte, error) {
	whole := string(text)
	lines := paste.Lines(nil, whole)
	if !paste.IsDockerLog(whole) && !slices.ContainsFunc(lines, func(l paste.Line) bool { return l.Text != l.Whole }) {
		return text, nil
	}
	var plain bytes.Buffer
	host := ""
	for _, line := range lines {
		host = cmp.Or(host, line.Host)
		if line.Host != "" && line.Host != host {
			return nil, fmt.Errorf("it has the lines of several hosts, such as %.80s and %.80s; give the lines of one", host, line.Host)
		}
		plain.WriteString(line.Text + "\n")
	}
	return plain.Bytes(), nil
}

// IsTopology reports whether text is in one of Parse's formats. It may still be damaged.
func IsTopology(text []byte) bool { return parserOf(input.Unwrap(text)) != nil }

func parserOf(text []byte) parser {
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadJSON(bytes.NewReader(text)) }
	case domainRoot.Match(text):
		return func([]byte) (*hostscan.Host, error) {
			return nil, errors.New("it is a libvirt domain, and not the description of a machine; audit and 'nccl-topo --domain' take domains")
		}
	case ncclRoot.Match(text):
		return ncclxml.Parse
	case bytes.Contains(text, []byte("<topology")):
		return func(text []byte) (*hostscan.Host, error) { return hostscan.ReadHwloc(bytes.NewReader(text)) }
	case lspci.Is(text):
		return lspci.Parse
	}
	return nil
}
