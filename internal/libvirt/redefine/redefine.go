// Package redefine prepares a domain's file for libvirt: it carries over from the stored
// definition what the guest must keep, and says what changes. Start at [Of].
package redefine

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// Change is what a file does to a stored definition.
type Change struct {
	XML  string // for libvirt
	UUID string // the one that the file itself gives, or ""
	// Diff is empty where there is no difference. Summary says the same in a few lines.
	Diff, Summary string
	// Kept lists what the file takes from the definition's identity.
	Kept  []string
	Notes []string
	// Unprotected are the types of the displays that lose their password.
	Unprotected []string
}

// Of returns what the UTF-8 text of a domain does to a stored definition, which is "" for a new domain.
// The text takes that definition's identity and, without removePasswords, its passwords.
func Of(text []byte, definition string, removePasswords bool) (Change, error) {
	file, err := libvirt.ParseTree(text)
	if err != nil {
		return Change{}, err
	}
	k := keeper{file: file, removePasswords: removePasswords}
	k.XML, k.UUID = file.String(), strings.TrimSpace(file.Find("uuid").Value())
	if definition == "" {
		return k.Change, nil
	}
	if k.stored, err = xmltree.Parse(definition); err != nil {
		return Change{}, fmt.Errorf("cannot parse the stored definition: %w", err)
	}
	if err := k.keepPasswords(); err != nil {
		return Change{}, err
	}
	k.keepIdentity()
	k.XML = file.String()
	if k.Diff, err = domaindiff.Diff(definition, k.XML); err == nil {
		k.Summary, err = domaindiff.Summary(definition, k.XML)
	}
	return k.Change, err
}

type keeper struct {
	Change
	stored, file    *xmltree.Node
	removePasswords bool
}

func (k *keeper) notef(format string, args ...any) {
	k.Notes = append(k.Notes, fmt.Sprintf(format, args...))
}

// ForRehearsal returns a domain for which libvirt can build a QEMU command without side effects.
// It lacks the interfaces, for which libvirt would create tap devices.
func ForRehearsal(domainXML string) (text string, hadInterfaces bool, err error) {
	root, err := xmltree.Parse(domainXML)
	if err != nil {
		return "", false, err
	}
	interfaces := root.All("devices", "interface")
	for _, nic := range interfaces {
		nic.Remove()
	}
	for _, hostdev := range root.All("devices", "hostdev") {
		// libvirt 9.0 picks the driver only during a real start, and fails here without one.
		if hostdev.Attr("type") == "pci" && hostdev.Find("driver") == nil {
			hostdev.Append(xmltree.Newf(`<driver name="vfio"/>`))
		}
	}
	return root.String(), len(interfaces) > 0, nil
}
