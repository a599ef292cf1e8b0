package source

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// Domain is a domain's XML, and where it came from.
type Domain struct {
	XML  []byte
	File string // "" for one that a daemon holds
	// URI is that of the daemon that holds it. For a file it is the URI that was given.
	URI string
	// Remote is set where that daemon is on another machine.
	Remote bool
}

// IsDomainFile reports whether an argument stands for a file, and not for the name of a defined domain.
func IsDomainFile(fileOrName string) bool {
	// A folder of the domain's name is likely its --out-dir.
	info, err := os.Stat(fileOrName)
	return err == nil && !info.IsDir() || fileOrName == "-" || strings.Contains(fileOrName, "/") || strings.HasSuffix(fileOrName, ".xml")
}

// OpenDomain reads the domain in a file, or else the stored definition of that name from the daemon at uri.
// The definition has its passwords, unless the connection is read-only.
func OpenDomain(ctx context.Context, fileOrName, uri string, stdin io.Reader) (Domain, error) {
	if IsDomainFile(fileOrName) {
		text, err := input.Load(fileOrName, stdin)
		return Domain{XML: text, File: fileOrName, URI: uri}, exit.Input(err)
	}
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return Domain{}, fmt.Errorf("there is no file %q, and libvirt cannot be asked for a domain of that name: %w", fileOrName, err)
	}
	defer func() { _ = client.Close() }()
	d, err := client.Domain(ctx, fileOrName)
	if err != nil {
		return Domain{}, err
	}
	text, err := client.Definition(ctx, d.Name)
	if libvirtd.Answered(err) {
		text, err = d.Config, nil
	}
	return Domain{XML: []byte(text), URI: client.URI(), Remote: !client.Local()}, err
}

// HostSource returns from, or without it the source for the machine that holds the domain.
func (d Domain) HostSource(from string) (string, error) {
	if from != "" {
		return from, nil
	}
	return OfDaemon(d.URI, !d.Remote)
}
