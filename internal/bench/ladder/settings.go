package ladder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Setting is the state of the controls that decide a NIC's way to its GPUs. What is unknown is empty.
type Setting struct {
	ATS string `json:"ats,omitempty"` // on the NIC
	ACS string `json:"acs,omitempty"` // on the ports between it and its GPUs
}

// The values of a Setting.
const (
	on               = "on"
	off              = "off"
	redirecting      = "redirecting"       // all requests go up to the IOMMU
	directTranslated = "direct-translated" // all but those that ATS has translated
)

// Settings has one for each of the first machine's rails.
type Settings []Setting

// SettingsOf reads them for a machine's own GPUs and rails. It returns nil if none is known.
func SettingsOf(h *Hardware, gpus, nics []hostscan.Device) Settings {
	if h == nil || !h.Live {
		return nil
	}
	var onHost []hostscan.Device
	for _, gpu := range gpus {
		if d := h.Device(gpu.Address); d != nil {
			onHost = append(onHost, *d)
		}
	}
	settings := make(Settings, len(nics))
	for i, nic := range nics {
		if d := h.Device(nic.Address); d != nil && nic.Kind() == hostscan.KindNIC {
			settings[i] = Setting{ATS: atsOf(h.Host, d), ACS: acsOf(h.Host, *d, onHost)}
		}
	}
	if !slices.ContainsFunc(settings, func(s Setting) bool { return s != Setting{} }) {
		return nil
	}
	return settings
}

func atsOf(h *hostscan.Host, nic *hostscan.Device) string {
	_, unread := topo.ConfigUnread(h, nic)
	switch {
	case unread:
		return ""
	case nic.Config.ATS != nil && nic.Config.ATS.Enabled:
		return on
	}
	return off
}

// acsOf gives the strictest of the ports that the NIC's requests enter on their way to its nearest GPUs.
func acsOf(h *hostscan.Host, nic hostscan.Device, gpus []hostscan.Device) string {
	ports := topo.Ports(h, append(topo.Nearest(h, nic.Address, gpus), nic), false)
	isDirect := func(p topo.Port) bool { return p.Direct }
	if slices.ContainsFunc(ports, isDirect) {
		ports = slices.DeleteFunc(ports, func(p topo.Port) bool { return !isDirect(p) })
	}
	state := off
	for _, port := range ports {
		if _, unread := port.Unread(h); unread {
			return ""
		}
		switch acs := port.Config.ACS; {
		case acs == nil || acs.Enabled&hostscan.ACSRequestRedirect == 0:
		case acs.Enabled&hostscan.ACSDirectTranslated == 0:
			state = redirecting
		case state == off:
			state = directTranslated
		}
	}
	return state
}

// Validate checks what was read from a file.
func (s Settings) Validate() error {
	for i, each := range s {
		if !slices.Contains([]string{"", on, off}, each.ATS) || !slices.Contains([]string{"", off, redirecting, directTranslated}, each.ACS) {
			return fmt.Errorf("the settings of NIC %d hold an unknown state of ATS or ACS; save it again with 'vmtopo bench -o'", i+1)
		}
	}
	return nil
}

// Against says whether a run with s differs from its baseline's. names has one for each rail.
func (s Settings) Against(base Settings, names []string) finding.List {
	const subject = "ACS and ATS"
	switch {
	case len(base) == 0:
		return finding.Skipped(finding.BenchSettings, subject, "the baseline does not record them; 'vmtopo bench -o' does so as root on bare metal")
	case len(s) == 0:
		return finding.Skipped(finding.BenchSettings, subject, "their present state is unknown; only root on the host can read it")
	case len(s) != len(base):
		return finding.Skipped(finding.BenchSettings, subject, "the baseline has another number of NICs")
	}
	check := finding.Check{ID: finding.BenchSettings, Noun: "NIC", Expected: "ACS and ATS as they were for the baseline"}
	var changes []string
	changed := map[string][]string{}
	for i, now := range s {
		change := strings.Join(slices.Concat(difference("ATS", now.ATS, base[i].ATS), difference("ACS", now.ACS, base[i].ACS)), "; ")
		switch {
		case change != "":
			if changed[change] == nil {
				changes = append(changes, change)
			}
			changed[change] = append(changed[change], names[i])
		case slices.Contains([]string{now.ATS, now.ACS, base[i].ATS, base[i].ACS}, ""):
			check.Skip(names[i], "ACS or ATS is unknown in one of the two runs")
		default:
			check.Pass(names[i], fmt.Sprintf("ATS is %s and ACS is %s, as for the baseline", now.ATS, now.ACS))
		}
	}
	for _, change := range changes {
		check.Warn(strings.Join(changed[change], ", "), "", change,
			finding.Advise("if the rates differ too, the cause may be these settings and not the guest; to tell, measure bare metal with the same ones"))
	}
	return check.Findings()
}

func difference(control, now, then string) []string {
	if now == "" || cmp.Or(then, now) == now {
		return nil
	}
	return []string{fmt.Sprintf("%s is %s, and was %s for the baseline", control, now, then)}
}
