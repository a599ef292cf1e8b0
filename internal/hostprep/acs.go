package hostprep

import (
	"fmt"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

func (p *planner) planACS() {
	for _, port := range topo.Ports(p.host, p.devices, p.guest.Isolated()) {
		if reason, unread := port.Unread(p.host); unread {
			p.unknownf("the ACS settings are not known: %s", reason)
			continue
		}
		acs := port.Config.ACS
		if acs == nil {
			p.checkLeak(port)
			continue
		}
		if target := port.Target(*acs); target != acs.Enabled {
			p.add(recorded{ACS: &acsChange{port.Address, acs.Enabled, target}})
		}
		if acs.Supported&hostscan.ACSDirectTranslated == 0 {
			continue
		}
		p.checkSharers(port)
		if port.Direct {
			p.needs.Ports = append(p.needs.Ports, port.Address)
			p.checkExposure(port)
		}
	}
}

func (p *planner) checkLeak(port topo.Port) {
	if others := port.Leaks(p.host, p.devices); len(others) > 0 {
		observed := "it has no ACS, which no setting makes up for, so " + p.guest.Name + " cannot be isolated from:"
		p.refuse(finding.HostACS, portName(port), observed+p.deviceLines(others),
			finding.Advise("move the cards to separate switches, or pass these too"))
	}
}

// checkExposure refuses a direct port that leads to devices of others.
// The exposure is the same if the bit was set before, for another guest.
func (p *planner) checkExposure(port topo.Port) {
	if others := port.Exposed(p.host, p.devices); len(others) > 0 && !p.opts.AllowSharedSwitch {
		observed := "Direct Translated would let " + p.name.Full(port.Serves) +
			" reach, past the IOMMU, devices that are not this guest's:"
		p.refuse(finding.ACSExposure, portName(port), observed+p.deviceLines(others),
			finding.Advise("give --allow-shared-switch if you trust the guest with those devices; "+
				"if not, plan it with --isolate, which gives up the direct path"))
	}
}

func (p *planner) deviceLines(devices []hostscan.Device) (lines string) {
	for _, d := range devices {
		lines += "\n  " + termtext.Line(topo.Describe(p.host, p.name.Names, d))
	}
	return lines
}

func (p *planner) checkSharers(port topo.Port) {
	for _, other := range p.records.besides(p.guest.Name) {
		if other.neededACS(p.host, port.Address)&hostscan.ACSDirectTranslated == 0 {
			continue
		}
		refuse := func(observed, advice string) {
			p.refuse(finding.ACSConflict, portName(port), observed, finding.Run(advice, revertCommand(other.Domain)))
		}
		const planAlike = "plan both with --isolate or both without, or run"
		needs := "the prepared domain " + other.Domain + " needs Direct Translated, "
		if port.Isolated && !other.Isolated {
			refuse(needs+"so "+p.guest.Name+" cannot be isolated", planAlike)
		}
		if port.Stray && !other.Isolated {
			refuse(needs+"which would let "+p.guest.Name+" reach devices of others", "run")
		}
		if port.Direct && other.Isolated {
			refuse("Direct Translated would end the isolation of the prepared domain "+other.Domain, planAlike)
		}
	}
}

// neededACS returns the ACS controls of a port that the domain needs to stay as they are.
func (r *record) neededACS(h *hostscan.Host, port hostscan.Address) hostscan.ACSFlags {
	isPort := func(bridge *hostscan.Device) bool { return bridge.Address == port }
	below := func(device hostscan.Address) bool { return slices.ContainsFunc(h.Bridges(device), isPort) }
	above := slices.ContainsFunc(r.Devices, below)
	switch {
	case slices.Contains(r.Ports, port), above && r.Isolated:
		return topo.IsolatingACS | hostscan.ACSDirectTranslated
	case above:
		return topo.IsolatingACS
	}
	return 0
}

type acsChange struct {
	Port   hostscan.Address  `json:"port"`
	Before hostscan.ACSFlags `json:"before"`
	After  hostscan.ACSFlags `json:"after"`
}

func (c acsChange) String() string {
	return fmt.Sprintf("port %s: ACS control from %#02x to %#02x", c.Port, uint16(c.Before), uint16(c.After))
}

func (c acsChange) apply(s sysfs) error {
	return s.setBits(c.Port, acsControl, uint16(c.changed()), uint16(c.After))
}

func (c acsChange) undo(s sysfs) error {
	return s.setBits(c.Port, acsControl, uint16(c.changed()), uint16(c.Before))
}

func (c acsChange) changed() hostscan.ACSFlags { return c.After ^ c.Before }

func portName(port topo.Port) string { return "port " + port.Address.String() }
