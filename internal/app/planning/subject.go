package planning

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
)

// Subject is the domain that check and prepare are about, on its host.
type Subject struct {
	*needs.Needs
	XML    []byte
	From   string
	OutDir string // from the flag alone: a spec's is generate's
}

// ReadSubject reads the domain in the file at path. Without a path it plans one, as generate would.
func ReadSubject(ctx context.Context, path string, req Request) (*Subject, error) {
	s := &Subject{}
	if dir := req.Flags["out-dir"]; dir != nil {
		s.OutDir = dir[0]
	}
	var err error
	if path != "" {
		req.Offline = true
		if s.XML, err = loadDomain(path, req); err != nil {
			return nil, exit.Input(err)
		}
	}
	in, err := Gather(ctx, req)
	if err != nil {
		return nil, err
	}
	if path == "" {
		s.XML, err = in.draft()
	} else {
		err = in.problems
	}
	if err == nil {
		s.From = in.From
		s.Needs, err = needs.OfXML(in.Host, s.XML)
	}
	if err != nil {
		return nil, exit.Input(err)
	}
	s.Drafted = path == ""
	return s, nil
}

func loadDomain(path string, req Request) ([]byte, error) {
	extra := slices.DeleteFunc(slices.Sorted(maps.Keys(req.Flags)), func(flag string) bool { return flag == "from" || flag == "out-dir" })
	if req.SpecPath != "" {
		extra = append(extra, "spec")
	}
	if len(extra) > 0 {
		return nil, errors.New("a domain is given, so there is nothing to plan with --" + strings.Join(extra, ", --") + "; give one or the other")
	}
	if from := req.Flags["from"]; path == "-" && from != nil && from[0] == "-" {
		return nil, errors.New("only one of the domain and --from can read standard input")
	}
	return input.Load(path, req.Stdin)
}

// Identify returns the name of the domain that ReadSubject would give, and its
// host's source, without looking at that host.
func Identify(path string, req Request) (name, from string, err error) {
	options, err := specfile.Load(req.SpecPath, req.Flags, req.Stdin)
	text := options.Base
	if path != "" {
		text, err = loadDomain(path, req)
	}
	if err != nil || options.Name != "" || text == nil {
		return cmp.Or(options.Name, "gpu-guest"), options.From, exit.Input(err)
	}
	dom, err := domainxml.Parse(text)
	if err != nil {
		return "", "", exit.Inputf("the domain: %w", err)
	}
	return dom.Name, options.From, nil
}

// draft plans on a copy of the host that lacks the faults that check is there to
// report, and for which generate would refuse: devices in use and a narrow
// address width. Sizes that a dump lacks get stand-ins, whose checks are skipped.
func (in *Inputs) draft() ([]byte, error) {
	const widest = 52
	host, spec := *in.Host, in.Spec
	host.Processor.AddressBits, host.Devices = widest, slices.Clone(host.Devices)
	for i := range host.Devices {
		host.Devices[i].Uses = nil
	}
	nodes := max(1, len(host.Nodes))
	if !slices.ContainsFunc(host.Nodes, func(n hostscan.Node) bool { return len(n.Cores) > 0 }) {
		spec.VCPUs = cmp.Or(spec.VCPUs, nodes)
	}
	if len(host.Nodes) == 0 || slices.ContainsFunc(host.Nodes, func(n hostscan.Node) bool { return n.Memory == nil }) {
		spec.Memory = cmp.Or(spec.Memory, hostscan.Size(nodes)*hostscan.GiB)
	}
	plan, err := generator.New(&host, spec)
	if err = errors.Join(in.problems, err); err != nil {
		return nil, err
	}
	return plan.DomainXML(), nil
}
