package libvirt

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// credentialName is the fw_cfg name under which systemd, from version 252, looks for
// extra tmpfiles.d lines. An SMBIOS string would be dropped at the size of an NCCL file.
// Guests that have vmtopo-files.service read the same entry, so its name and the
// form of its lines must stay.
const credentialName = "opt/io.systemd.credentials/tmpfiles.extra"

func (d document) credential() *node {
	return withAttr(d.All("sysinfo", "entry"), "name", credentialName)
}

func linePrefix(path string) string { return "f+~ " + path + " 0644 root root - " }

// carry makes systemd in the guest write data to path at every boot. Lines that
// the credential holds for other paths stay.
func (d document) carry(path string, data []byte) {
	entry := d.credential()
	if entry == nil {
		sysinfo := withAttr(d.All("sysinfo"), "type", "fwcfg")
		if sysinfo == nil {
			sysinfo = add(d.node, xmltree.Newf(`<sysinfo type="fwcfg"/>`))
		}
		entry = sysinfo.Append(xmltree.Newf(`<entry name="%s"/>`, credentialName))
	}
	lines := slices.DeleteFunc(strings.Split(entry.Value(), "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.HasPrefix(strings.TrimSpace(line), linePrefix(path))
	})
	entry.SetText(strings.Join(append(lines, linePrefix(path)+base64.StdEncoding.EncodeToString(data)), "\n"))
}

// carried returns what carry put in the domain for path, or nil.
func (d document) carried(path string) []byte {
	for line := range strings.Lines(d.credential().Value()) {
		encoded, isOurs := strings.CutPrefix(strings.TrimSpace(line), linePrefix(path))
		if data, err := base64.StdEncoding.DecodeString(encoded); isOurs && err == nil {
			return data
		}
	}
	return nil
}
