package audit

import (
	"context"
	"io"
	"os"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/access/libvirtd"
	"github.com/vmtopo/vmtopo/internal/access/source"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
)

// Find returns the domain in a file, or else the one of that name at uri. It
// also returns the source of the host: from, or by default the domain's own machine.
func Find(ctx context.Context, fileOrName, uri, from string, stdin io.Reader) (dom *libvirtxml.Domain, src string, err error) {
	if fileOrName == "-" && from == "-" {
		return nil, "", exit.Inputf("only one of the domain and --from can read standard input")
	}
	// A folder of the domain's name is likely its --out-dir.
	info, err := os.Stat(fileOrName)
	if err == nil && !info.IsDir() || fileOrName == "-" || strings.Contains(fileOrName, "/") || strings.HasSuffix(fileOrName, ".xml") {
		text, err := input.Load(fileOrName, stdin)
		if err != nil {
			return nil, "", exit.Input(err)
		}
		if dom, err = domainxml.Parse(text); err != nil {
			return nil, "", exit.Inputf("%s: %w", input.Name(fileOrName), err)
		}
		return dom, from, nil
	}
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = client.Close() }()
	d, err := client.Domain(ctx, fileOrName)
	if err == nil && from == "" {
		from, err = source.OfDaemon(client.URI(), client.Local())
	}
	return d.Config, from, err
}
