package validate

import (
	"context"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/guestcheck"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// guestPairs gives each GPU's NIC by guest address. The host decides which is
// nearest, since the guest's tree may be wrong or flat. A plan's own choice stands.
func (t Target) guestPairs(seen *hostscan.Host) map[hostscan.Address]hostscan.Address {
	pairs := map[hostscan.Address]hostscan.Address{}
	for gpu, nic := range topo.Pairs(t.Host, t.Domain.HostDevices(t.Host)) {
		if promise := t.Domain.Record.Of(gpu); promise != nil && promise.NIC != nil && t.Domain.Passes(*promise.NIC) {
			nic = *promise.NIC
		}
		if from, to := t.Domain.InGuest(seen, gpu), t.Domain.InGuest(seen, nic); from != nil && to != nil {
			pairs[from.Address] = to.Address
		}
	}
	return pairs
}

// guestRails is what guest.env should say under the names that the machine gives its NICs.
func (t Target) guestRails(machine *guestcheck.Machine, seen *hostscan.Host) guestenv.Rails {
	rails := machine.Rails(t.guestPairs(seen))
	rails.Mapping = t.Domain.Record != nil && t.Domain.Record.Intent.NVSHMEMMapping == guest.On
	return rails
}

// correctEnv rewrites the guest's guest.env if vmtopo wrote it and its names are
// wrong. That file is in /run, and is all that validate changes in a guest unasked.
func (t Target) correctEnv(ctx context.Context, machine *guestcheck.Machine, rails guestenv.Rails) finding.List {
	if len(rails.NICs) == 0 {
		return nil
	}
	const keep = "--env-file FILE saves a right one to install in the guest"
	text, exists := machine.GuestEnv()
	want := settings(string(rails.File()))
	check := finding.Check{ID: finding.GuestEnv, Expected: strings.Join(want, " ")}
	switch {
	case !exists:
		check.Warn(guestenv.Path, "", "it is missing", layoutcheck.InstallUnit(t.Domain))
	case slices.Equal(settings(text), want):
		check.Pass(guestenv.Path, "its names are the guest's")
	case strings.HasPrefix(text, guestenv.Heading) && t.writeEnv(ctx, rails.File()):
		check.Warn(guestenv.Path, "", "its names were not the guest's; it is corrected until the next boot", finding.Advise(keep))
	default:
		check.Warn(guestenv.Path, "", "its names are not the guest's", finding.Advise(keep))
	}
	return check.Findings()
}

func (t Target) writeEnv(ctx context.Context, text []byte) bool {
	result, err := t.Guest.Run(ctx, shell.Script{Text: "file=" + guestenv.Path + "\nprintf %s " + shellword.Quote(string(text)) +
		` >"$file.new" && chmod 644 "$file.new" && mv "$file.new" "$file"`})
	return err == nil && result.Status == 0
}

func settings(text string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
}
