package check

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/app/planning"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/machine/source"
)

// stackOf reads the software of the host that src names, through the daemon at
// uri. For another host than this machine, it asks only a daemon that is named.
func stackOf(ctx context.Context, src, uri string) hostcheck.Stack {
	if strings.HasPrefix(src, "ssh://") && uri == "" {
		return hostcheck.Stack{Reason: "--connect does not name that host's libvirt"}
	}
	if src != "" && uri == "" {
		return hostcheck.Stack{}
	}
	client, err := libvirtd.Connect(ctx, uri)
	if err != nil {
		return hostcheck.Stack{Reason: err.Error()}
	}
	defer func() { _ = client.Close() }()
	if src == "" && !client.Local() {
		return hostcheck.Stack{Reason: "the daemon at " + client.URI() + " is not on the host that was read; give --from and --connect for the same machine"}
	}
	return readStack(ctx, client, src)
}

// readStack asks a daemon, and the machine that it runs on. What cannot be had stays unknown.
func readStack(ctx context.Context, client libvirtd.Daemon, src string) hostcheck.Stack {
	var s hostcheck.Stack
	var d hostcheck.Daemon
	var domains []libvirtd.Domain
	var errs [3]error
	d.Libvirt, errs[0] = client.Version(ctx)
	d.QEMU, errs[1] = client.QEMUVersion(ctx)
	domains, errs[2] = client.Domains(ctx)
	security, securityErr := client.Security(ctx)
	d.AppArmor = security.AppArmor
	d.Tenants = planning.Ledger(&hostscan.Host{}, domains, nil).Tenants
	if err := cmp.Or(append(errs[:], securityErr)...); err != nil {
		s.Reason = err.Error()
	} else {
		s.Daemon = &d
	}
	// The firmware image does not hold its release.
	const query = `dpkg-query -W -f '${Version}' ovmf 2>/dev/null || rpm -q --qf '%{VERSION}' edk2-ovmf`
	host, _ := source.Shell(src) // src has been read through it already
	if host == nil {
		return s // a saved scan
	}
	if result, err := host.Run(ctx, shell.Script{Text: query, Timeout: 30 * time.Second}); err == nil && result.Status == 0 {
		s.OVMF = string(result.Stdout)
	}
	return s
}

// withModules adds the kernel's modules, which need no daemon, if a check of g will ask for them.
func withModules(ctx context.Context, s hostcheck.Stack, h *hostscan.Host, g *guest.Layout, src string) hostcheck.Stack {
	host, _ := source.Shell(src) // src has been read through it already
	if host != nil && hostcheck.NeedsModules(h, g) {
		s.Modules = readModules(ctx, host, "/lib/modules")
	}
	return s
}

// readModules returns nil unless the running kernel's indexes below dir can all be read.
func readModules(ctx context.Context, host shell.Runner, dir string) *hostcheck.Modules {
	// grep exits with 1 where it has read everything and found nothing.
	query := "cd " + shellword.Quote(dir) + `/"$(uname -r)" || exit 2; grep -h -e vfio -e iommufd ` + strings.Join(hostcheck.ModuleIndexes, " ")
	result, err := host.Run(ctx, shell.Script{Text: query, Timeout: 30 * time.Second})
	if err != nil || result.Status != 0 && result.Status != 1 {
		return nil
	}
	return &hostcheck.Modules{Index: string(result.Stdout)}
}
