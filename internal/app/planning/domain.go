package planning

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/app/specfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

// OpenDomain returns the domain that check and prepare are about, with its host:
// the one in the file at path, or without a path the one that generate would write.
func OpenDomain(ctx context.Context, path string, req Request) (*Inputs, *libvirt.Domain, error) {
	if path == "" {
		in, err := Gather(ctx, req)
		if err != nil {
			return nil, nil, err
		}
		// These are the host's faults, which check is there to report, or gaps for which it skips.
		domain, err := in.plan(func(p remark.Problem) bool {
			in.SizesAssumed = in.SizesAssumed || p.Kind == remark.UnknownSize
			return p.Kind != remark.Other
		})
		return in, domain, err
	}
	text, err := loadDomain(path, req)
	if err != nil {
		return nil, nil, exit.Input(err)
	}
	req.Offline = true
	in, err := Gather(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	g, err := libvirt.Read(text)
	switch {
	case err != nil:
		return nil, nil, exit.Inputf("the domain: %w", err)
	case len(g.Devices) == 0:
		return nil, nil, exit.Inputf("the domain: it passes no PCI device through")
	case g.Name == "":
		return nil, nil, exit.Inputf("the domain: it has no <name>")
	}
	return in, &libvirt.Domain{Guest: g, XML: text}, exit.Input(in.problems)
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

// Identify returns the name of the domain that OpenDomain would give, and its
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
	g, err := libvirt.Read(text)
	if g.Name == "" && err != nil {
		return "", "", exit.Inputf("the domain: %w", err)
	}
	return g.Name, options.From, nil
}
