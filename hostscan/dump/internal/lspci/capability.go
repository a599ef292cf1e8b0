package lspci

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/pciconfig"
)

var (
	linkFields   = lazy.Regexp(`Speed (\d{1,3}(?:\.\d)?)GT/s[^,]*, Width x(\d{1,2})\b`)
	payloadField = lazy.Regexp(`MaxPayload (\d{1,5}) bytes`)
	requestField = lazy.Regexp(`MaxReadReq (\d{1,5}) bytes`)
	vfCountField = lazy.Regexp(`Number of VFs: (\d{1,5})`)
	offsetField  = lazy.Regexp(`VF offset: (\d{1,5})`)
	strideField  = lazy.Regexp(`stride: (\d{1,5})`)
	serialTitle  = lazy.Regexp(`^Device Serial Number [0-9a-f]{2}(-[0-9a-f]{2}){7}$`)
	register     = lazy.Regexp(`^(Dev|Lnk|Slt|Root)(Cap|Ctl|Sta)2?$`)
)

var portTypes = map[string]hostscan.PortType{
	"Root Port": hostscan.RootPort, "Upstream Port": hostscan.UpstreamPort,
	"Downstream Port": hostscan.DownstreamPort, "PCI-Express to PCI/PCI-X Bridge": hostscan.PCIBridge,
}

func (r *record) beginCapability(title string) {
	if _, rest, ok := strings.Cut(title, "] "); ok {
		title = rest
	}
	r.current, r.field = title, ""
	switch {
	case title == "<access denied>":
		r.hidden = "lspci was denied the capabilities, as it is for users other than root"
	case strings.HasPrefix(title, "Subsystem: "):
		r.setSubsystem(strings.TrimPrefix(title, "Subsystem: "))
	case strings.HasPrefix(title, "Express "):
		r.config.Express = &hostscan.Express{}
		r.awaited = append(r.awaited, "DevSta")
		for name, port := range portTypes {
			if strings.Contains(title, name) && r.hasBuses {
				r.Port = port
			}
		}
	case serialTitle().MatchString(title):
		r.SerialDigests.Express = pciconfig.Digest(strings.TrimPrefix(title, "Device Serial Number "))
	case title == "Access Control Services":
		r.config.ACS = &hostscan.ACS{}
		r.awaited = append(r.awaited, "ACSCtl")
	case strings.HasPrefix(title, "Address Translation Service"):
		r.config.ATS = &hostscan.ATS{}
		r.awaited = append(r.awaited, "ATSCtl")
	}
}

func (r *record) readCapability(key, line string) {
	r.awaited = slices.DeleteFunc(r.awaited, func(name string) bool { return name == key })
	switch {
	case strings.HasPrefix(r.current, "Express "):
		r.readExpress(key, line)
	case key == "ACSCap" && r.config.ACS != nil:
		r.config.ACS.Supported = acsFlags(line)
	case key == "ACSCtl" && r.config.ACS != nil:
		r.config.ACS.Enabled = acsFlags(line)
	case key == "ATSCtl" && r.config.ATS != nil:
		r.config.ATS.Enabled = strings.Contains(line, "Enable+")
	case r.current == "Vital Product Data":
		r.readVPD(line)
	case strings.Contains(r.current, "(SR-IOV)"):
		r.readSRIOV(key, line)
	}
}

func (r *record) readVPD(line string) {
	if r.ID.Vendor == hostscan.VendorMellanox && strings.Contains(line, "SMDL=SW_MNG") {
		r.ManagesFabric = true
	}
	r.vpdUnread = r.vpdUnread || line == "Not readable"
	if card, found := strings.CutPrefix(line, "[V3] Vendor specific: "); found {
		r.card = card
	}
	if serial, found := strings.CutPrefix(line, "[SN] Serial number: "); found {
		r.SerialDigests.VPD = pciconfig.Digest(serial)
	}
}

func (r *record) readExpress(key, line string) {
	if register().MatchString(key) {
		r.field = key
	}
	express := r.config.Express
	switch r.field {
	case "DevCtl":
		express.RelaxedOrdering = express.RelaxedOrdering || strings.Contains(line, "RlxdOrd+")
		if n, ok := number(payloadField, line); ok {
			express.MaxPayload = hostscan.Size(n)
		}
		if n, ok := number(requestField, line); ok {
			express.MaxReadRequest = hostscan.Size(n)
		}
	case "DevCap2":
		express.Atomics = express.Atomics || key == "AtomicOpsCap" && strings.Contains(line, "32bit+ 64bit+")
	case "LnkSta":
		r.linkUp = r.linkUp || strings.Contains(line, "DLActive+")
	}
	switch m := linkFields().FindStringSubmatch(line); {
	case m == nil:
	case key == "LnkCap":
		r.MaxLink = hostscan.ParseLink(m[1], m[2])
	case key == "LnkSta":
		r.Link = hostscan.ParseLink(m[1], m[2])
	}
}

func (r *record) readSRIOV(key, line string) {
	if key == "IOVCtl" {
		r.vfsEnabled = strings.HasPrefix(line, "IOVCtl: Enable+")
	}
	if n, ok := number(vfCountField, line); ok {
		r.vfCount = n
	}
	if n, ok := number(offsetField, line); ok {
		r.vfOffset = n
		r.vfStride, _ = number(strideField, line)
	}
}

func acsFlags(line string) (flags hostscan.ACSFlags) {
	for bit := hostscan.ACSSourceValidation; bit <= hostscan.ACSDirectTranslated; bit <<= 1 {
		if strings.Contains(line, bit.String()+"+") {
			flags |= bit
		}
	}
	return flags
}
