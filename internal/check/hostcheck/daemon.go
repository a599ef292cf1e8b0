package hostcheck

import (
	"context"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/access/source"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
)

// StackOf reads the software of the host that src names, through the daemon at
// uri. It asks no daemon that may be another machine's.
func StackOf(ctx context.Context, src, uri string) Stack {
	remote := strings.HasPrefix(src, "ssh://")
	if src != "" && !remote {
		return Stack{}
	}
	if remote && uri == "" {
		return Stack{Reason: "--connect does not name that host's libvirt"}
	}
	host, err := source.Shell(src)
	if err != nil {
		return Stack{Reason: err.Error()}
	}
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return Stack{Reason: err.Error()}
	}
	defer func() { _ = client.Close() }()
	if client.Local() == remote {
		return Stack{Reason: "the daemon at " + client.URI() + " is not on the host that was read; give --from and --connect for the same machine"}
	}
	return ReadStack(ctx, client, host)
}

// OnDaemonsHost checks the machine that a daemon runs on for dom.
func OnDaemonsHost(ctx context.Context, client *libvirtd.Client, dom *libvirtxml.Domain) (finding.List, error) {
	src, err := source.OfDaemon(client.URI(), client.Local())
	if err != nil {
		return nil, err
	}
	runner, err := source.Shell(src)
	if err != nil {
		return nil, err
	}
	host, err := source.Open(ctx, src, nil)
	if err != nil {
		return nil, err
	}
	n, err := needs.Of(host, dom)
	if err != nil {
		return nil, exit.Input(err)
	}
	return Run(n, ReadStack(ctx, client, runner)), nil
}
