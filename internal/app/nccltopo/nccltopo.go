// Package nccltopo writes NCCL's topology file for a guest that something else laid out.
//
// Start at [Run]. It learns which of the host's devices each of the guest's is, from
// the guest's domain or by matching two scans, and hands that to the writer that generate uses.
package nccltopo

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

// Request names a host and its guest. Exactly one of Domain and Guest must be set.
type Request struct {
	From   string   // the host's source; "" for the domain's machine, or else this one
	Domain string   // a file, or the name of a domain at URI
	Guest  string   // a source, as From is
	Maps   []string // each HOST=GUEST
	URI    string
	Stdin  io.Reader
}

// Result is the file, and what its user should know.
type Result struct {
	File  []byte
	Notes []string
}

// Run reads what r names, and changes nothing.
func Run(ctx context.Context, r Request) (Result, error) {
	open := r.openScans
	switch {
	case (r.Domain == "") == (r.Guest == ""):
		return Result{}, exit.Inputf("give either --domain, with the guest's libvirt domain, or --guest, with a scan from inside the guest")
	case r.From == "-" && (r.Domain == "-" || r.Guest == "-"):
		return Result{}, exit.Inputf("only one of the guest and --from can read standard input")
	case r.Domain != "":
		open = r.openDomain
	case r.URI != "":
		return Result{}, exit.Inputf("--connect is for --domain; with --guest, name the host with --from")
	}
	l, err := open(ctx)
	if err != nil {
		return Result{}, err
	}
	file := l.file()
	return Result{file, l.notes(file)}, nil
}

// Helps reports whether the file would give NCCL one of the host's paths that the domain alone does not.
func Helps(h *hostscan.Host, g *guest.Layout) bool {
	l, err := ofDomain(h, g)
	if err != nil {
		return false
	}
	before, after := l.rater(g.NCCLFile), l.rater(l.file())
	return slices.ContainsFunc(l.gpus(), func(gpu pair) bool {
		return slices.ContainsFunc(l.pairs, func(other pair) bool {
			return other != gpu && !before(gpu, other) && after(gpu, other)
		})
	})
}

func (r Request) openDomain(ctx context.Context) (layout, error) {
	d, err := source.OpenDomain(ctx, r.Domain, r.URI, r.Stdin)
	if err != nil {
		return layout{}, err
	}
	g, err := libvirt.Read(d.XML)
	if err != nil {
		return layout{}, exit.Inputf("%s: %w", input.Name(r.Domain), err)
	}
	from, err := d.HostSource(r.From)
	if err != nil {
		return layout{}, err
	}
	h, err := source.Open(ctx, from, r.Stdin)
	if err != nil {
		return layout{}, err
	}
	l, err := ofDomain(h, g)
	if err != nil {
		return layout{}, exit.Inputf("%s: %w", input.Name(r.Domain), err)
	}
	return l, exit.Input(l.agreesWith(r.Maps))
}

func (r Request) openScans(ctx context.Context) (layout, error) {
	guest, err := source.Open(ctx, r.Guest, r.Stdin)
	if err != nil {
		return layout{}, blameGuestFlag(err)
	}
	h, err := source.Open(ctx, r.From, r.Stdin)
	if err != nil {
		return layout{}, err
	}
	l, err := match(h, guest, r.Maps)
	return l, exit.Input(err)
}

// blameGuestFlag corrects the flag's name in an error of source.Open.
func blameGuestFlag(err error) error {
	renamed := errors.New("--guest: " + strings.TrimPrefix(err.Error(), "--from: "))
	if exit.StatusOf(err) == exit.BadInput {
		return exit.Input(renamed)
	}
	return renamed
}
