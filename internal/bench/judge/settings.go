package judge

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Setting is the state of the controls that decide a NIC's way to its GPUs.
type Setting struct {
	ATS State `json:"ats,omitempty"` // on the NIC
	ACS State `json:"acs,omitempty"` // on the ports between it and its GPUs
}

// State is that of ATS or ACS.
type State string

const (
	unknown          State = ""
	on               State = "on"
	off              State = "off"
	redirecting      State = "redirecting"       // all requests go up to the IOMMU
	directTranslated State = "direct-translated" // all but those that ATS has translated
)

// Settings has one for each of the first machine's rails.
type Settings []Setting

// settings returns nil if none is known.
func (m Machine) settings() Settings {
	if !m.hardware.Live {
		return nil
	}
	h, gpus := m.hardware.Host, m.hardware.devices(OwnGPUs(m.scan))
	settings := make(Settings, len(m.rails))
	for i, r := range m.rails {
		if r.device != nil {
			settings[i] = Setting{ATS: atsOf(h, r.device), ACS: acsOf(h, *r.device, gpus)}
		}
	}
	if list.All(settings, func(s Setting) bool { return s == Setting{} }) {
		return nil
	}
	return settings
}

func atsOf(h *hostscan.Host, nic *hostscan.Device) State {
	_, unread := topo.ConfigUnread(h, nic)
	switch {
	case unread:
		return unknown
	case nic.Config.ATS != nil && nic.Config.ATS.Enabled:
		return on
	}
	return off
}

// acsOf gives the strictest of the ports that the NIC's requests enter on their way to its nearest GPUs.
func acsOf(h *hostscan.Host, nic hostscan.Device, gpus []hostscan.Device) State {
	ports := topo.Ports(h, append(topo.Nearest(h, nic.Address, gpus), nic), false)
	if direct := list.Filter(ports, func(p topo.Port) bool { return p.Direct }); len(direct) > 0 {
		ports = direct
	}
	state := off
	for _, port := range ports {
		if _, unread := port.Unread(h); unread {
			return unknown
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

func (s Settings) validate() error {
	for i, each := range s {
		validATS := slices.Contains([]State{unknown, on, off}, each.ATS)
		validACS := slices.Contains([]State{unknown, off, redirecting, directTranslated}, each.ACS)
		if !validATS || !validACS {
			return fmt.Errorf("the settings of NIC %d hold an unknown state of ATS or ACS; %s", i+1, saveAgain)
		}
	}
	return nil
}

// compareSettings has nothing to say without a baseline, or without a NIC on PCI.
func (m Machine) compareSettings(s Settings, baseline *Baseline) finding.List {
	if baseline == nil || len(m.nics) == 0 || len(ownNICs(m.scan)) == 0 {
		return nil
	}
	return s.against(baseline.Settings, list.Map(topo.Addresses(m.nics), topo.NamesOf(m.scan).Full))
}

// against says whether a run with s differs from its baseline's. names has one for each rail.
func (s Settings) against(base Settings, names []string) finding.List {
	skip := func(reason string) finding.List { return finding.Skipped(finding.BenchSettings, "ACS and ATS", reason) }
	switch {
	case len(base) == 0:
		return skip("the baseline does not record them; 'vmtopo bench -o' does so as root on bare metal")
	case len(s) == 0:
		return skip("their present state is unknown; only root on the host can read it")
	case len(s) != len(base):
		return skip("the baseline has another number of NICs")
	}
	check := finding.Check{
		ID: finding.BenchSettings, Noun: "NIC", Expected: "ACS and ATS as they were for the baseline",
	}
	var changes []string
	changed := map[string][]string{}
	for i, now := range s {
		then := base[i]
		differences := append(difference("ATS", now.ATS, then.ATS), difference("ACS", now.ACS, then.ACS)...)
		switch change := strings.Join(differences, "; "); {
		case change != "":
			changes = append(changes, change)
			changed[change] = append(changed[change], names[i])
		case slices.Contains([]State{now.ATS, now.ACS, then.ATS, then.ACS}, unknown):
			check.Skip(names[i], "ACS or ATS is unknown in one of the two runs")
		default:
			check.Pass(names[i], fmt.Sprintf("ATS is %s and ACS is %s, as for the baseline", now.ATS, now.ACS))
		}
	}
	for _, change := range list.Distinct(changes) {
		check.Warn(strings.Join(changed[change], ", "), "", change, finding.Advise("if the rates differ too, "+
			"the cause may be these settings and not the guest; to tell, measure bare metal with the same ones"))
	}
	return check.Findings()
}

func difference(control string, now, then State) []string {
	if now == unknown || then == unknown || now == then {
		return nil
	}
	return []string{fmt.Sprintf("%s is %s, and was %s for the baseline", control, now, then)}
}
