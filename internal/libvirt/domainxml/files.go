package domainxml

import (
	"encoding/base64"
	"slices"
	"strings"

	"libvirt.org/go/libvirtxml"
)

// credential is the fw_cfg name under which systemd, from version 252, looks for
// extra tmpfiles.d lines. An SMBIOS string would be dropped at the size of an NCCL file.
const credential = "opt/io.systemd.credentials/tmpfiles.extra"

func linePrefix(path string) string { return "f+~ " + path + " 0644 root root - " }

// Carry makes systemd in the guest write data to path at every boot. Lines that
// the credential holds for other paths stay.
func Carry(dom *libvirtxml.Domain, path string, data []byte) {
	entry := credentialEntry(dom)
	if entry == nil {
		i := slices.IndexFunc(dom.SysInfo, func(s libvirtxml.DomainSysInfo) bool { return s.FWCfg != nil })
		if i < 0 {
			i, dom.SysInfo = len(dom.SysInfo), append(dom.SysInfo, libvirtxml.DomainSysInfo{FWCfg: &libvirtxml.DomainSysInfoFWCfg{}})
		}
		dom.SysInfo[i].FWCfg.Entry = append(dom.SysInfo[i].FWCfg.Entry, libvirtxml.DomainSysInfoEntry{Name: credential})
		entry = credentialEntry(dom)
	}
	lines := slices.DeleteFunc(strings.Split(entry.Value, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(strings.TrimSpace(line), linePrefix(path))
	})
	entry.File, entry.Value = "", strings.Join(append(lines, linePrefix(path)+base64.StdEncoding.EncodeToString(data)), "\n")
}

// Carried returns what Carry put in the domain for path.
func Carried(dom *libvirtxml.Domain, path string) ([]byte, bool) {
	if entry := credentialEntry(dom); entry != nil {
		for line := range strings.Lines(entry.Value) {
			if encoded, ok := strings.CutPrefix(strings.TrimSpace(line), linePrefix(path)); ok {
				data, err := base64.StdEncoding.DecodeString(encoded)
				return data, err == nil
			}
		}
	}
	return nil, false
}

// CredentialFile returns the host file from which the domain takes the
// credential that Carry needs, or "".
func CredentialFile(dom *libvirtxml.Domain) string {
	if entry := credentialEntry(dom); entry != nil {
		return entry.File
	}
	return ""
}

func credentialEntry(dom *libvirtxml.Domain) *libvirtxml.DomainSysInfoEntry {
	for _, info := range dom.SysInfo {
		if info.FWCfg == nil {
			continue
		}
		for i := range info.FWCfg.Entry {
			if info.FWCfg.Entry[i].Name == credential {
				return &info.FWCfg.Entry[i]
			}
		}
	}
	return nil
}
