package validate

import (
	"context"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/access/shell"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/guestcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/domainxml"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/plan/pcitree"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func ncclFile(dom *libvirtxml.Domain, mode pcitree.Mode, machine *guestcheck.Machine) finding.List {
	const (
		subject = "NCCL's topology file"
		copyIt  = "systemd 252 and later write it at boot; on an older guest copy nccl-topo.xml in, and set NCCL_TOPO_FILE in /etc/nccl.conf"
	)
	check := finding.Check{ID: finding.GuestNCCLFile, Expected: "the domain's file, where NCCL looks for it"}
	want, carried := domainxml.Carried(dom, nccl.DefaultTopologyPath)
	switch got, exists := machine.NCCLFile(); {
	case !carried && exists:
		check.Skip(subject, "the guest has one, but the domain carries none to compare it with")
	case !carried:
		check.Warn(subject, "a file that gives the host's links", "there is none, so NCCL rates the emulated ones", layoutcheck.Regenerate)
	case !exists && mode == pcitree.Auto: // the tree alone still pairs each GPU with its NIC
		check.Warn(subject, "", "it is missing", copyIt)
	case !exists:
		check.Fail(subject, "", "it is missing, and --switches "+string(mode)+" relies on it", copyIt)
	case got != string(want):
		check.Fail(subject, "", "the guest has a different one", "remove the stale file or NCCL_TOPO_FILE setting; "+copyIt)
	default:
		check.Pass(subject, "in place")
	}
	return check.Findings()
}

// guestPairs gives each GPU's NIC by guest address. The host decides which is
// nearest, since the guest's tree may be wrong or flat.
func guestPairs(c layoutcheck.Comparison) map[hostscan.Address]hostscan.Address {
	pairs := map[hostscan.Address]hostscan.Address{}
	for gpu, nic := range topo.Pairs(c.Host, c.HostDevices()) {
		if from, to := c.GuestOf(gpu), c.GuestOf(nic); from != nil && to != nil {
			pairs[from.Address] = to.Address
		}
	}
	return pairs
}

// correctEnv rewrites the guest's guest.env if vmtopo wrote it and its names are
// wrong. That file is in /run, and is the only thing that validate changes in a guest.
func (t Target) correctEnv(ctx context.Context, machine *guestcheck.Machine, rails guestenv.Rails) finding.List {
	if len(rails.NICs) == 0 {
		return nil
	}
	const keep = "--env-file FILE saves a right one to install in the guest"
	want := settings(string(rails.File()))
	check := finding.Check{ID: finding.GuestEnv, Expected: strings.Join(want, " ")}
	switch text, exists := machine.GuestEnv(); {
	case !exists:
		check.Warn(guestenv.Path, "", "it is missing", keep)
	case slices.Equal(settings(text), want):
		check.Pass(guestenv.Path, "its names are the guest's")
	case strings.HasPrefix(text, guestenv.Heading) && t.writeEnv(ctx, rails.File()):
		check.Warn(guestenv.Path, "", "its names were not the guest's; it is corrected until the next boot", keep)
	default:
		check.Warn(guestenv.Path, "", "its names are not the guest's", keep)
	}
	return check.Findings()
}

func (t Target) writeEnv(ctx context.Context, text []byte) bool {
	result, err := t.Guest.Run(ctx, shell.Script{Text: "file=" + guestenv.Path + "\nprintf %s " + shell.Quote(string(text)) +
		` >"$file.new" && chmod 644 "$file.new" && mv "$file.new" "$file"`})
	return err == nil && result.Status == 0
}

func settings(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}
