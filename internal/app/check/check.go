// Package check says whether a host is ready for a domain.
package check

import (
	"context"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/remedy"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

// Host makes every check of the host in in, with the daemon at uri. The remedies still lack the user's file names.
func Host(ctx context.Context, in *planning.Inputs, g *guest.Layout, uri string) finding.List {
	return hostcheck.Run(in.Host, g, withModules(ctx, stackOf(ctx, in.From, uri), in.Host, g, in.From))
}

// Through is [Host] with a daemon of that host that is connected already, or nil for none.
func Through(ctx context.Context, daemon libvirtd.Daemon, in *planning.Inputs, g *guest.Layout) finding.List {
	if daemon == nil {
		return Host(ctx, in, g, "")
	}
	return hostcheck.Run(in.Host, g, withModules(ctx, readStack(ctx, daemon, in.From), in.Host, g, in.From))
}

// BeforeStart checks the machine that a daemon runs on, for a domain that is about to start there.
// path is the file that domainXML came from, or "" if the daemon holds it.
func BeforeStart(ctx context.Context, client libvirtd.Daemon, path string, domainXML []byte) (name string, findings finding.List, err error) {
	g, err := libvirt.Read(domainXML)
	if len(g.Devices) == 0 {
		return g.Name, nil, nil
	}
	if err != nil {
		return "", nil, exit.Input(err)
	}
	src, err := source.OfDaemon(client.URI(), client.Local())
	if err != nil {
		return "", nil, err
	}
	host, err := source.Open(ctx, src, nil)
	if err != nil {
		return "", nil, err
	}
	origin := remedy.Origin{Host: host, Guest: g, XML: domainXML, File: path, URI: client.URI(), From: src}
	stack := withModules(ctx, readStack(ctx, client, src), host, g, src)
	return g.Name, origin.Complete(hostcheck.Run(host, g, stack)), nil
}
