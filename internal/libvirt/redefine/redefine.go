// Package redefine prepares a domain's file for libvirt: it carries over from the stored
// definition what the guest must keep, and says what changes. Start at [Parse].
package redefine

import (
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/libvirt/domaindiff"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
)

// File is a copy of a domain's XML that may be edited.
type File struct{ root *xmltree.Node }

// Parse reads the UTF-8 text of a domain.
func Parse(text []byte) (File, error) {
	root, err := libvirt.ParseTree(text)
	return File{root}, err
}

// String returns the text for libvirt.
func (f File) String() string { return f.root.String() }

// UUID returns the one that the file gives, or "".
func (f File) UUID() string { return strings.TrimSpace(f.root.Find("uuid").Value()) }

// Change is what a file does to a stored definition.
type Change struct {
	// Diff is empty where there is no difference. Summary says the same in a few lines.
	Diff, Summary string
	// Kept lists what the file takes from the definition's identity.
	Kept []string
	// Notes say what becomes of each stored password.
	Notes []string
	// Unprotected are the types of the displays that lose their password.
	Unprotected []string
}

// Replace adds to the file the identity and the passwords of the definition that it is to replace.
// With removePasswords it adds no password.
func (f File) Replace(definition string, removePasswords bool) (Change, error) {
	stored, err := xmltree.Parse(definition)
	if err != nil {
		return Change{}, fmt.Errorf("cannot parse the stored definition: %w", err)
	}
	k := keeper{stored: stored, file: f.root, removePasswords: removePasswords}
	if err := k.keepPasswords(); err != nil {
		return Change{}, err
	}
	k.keepIdentity()
	wanted := f.String()
	if k.Diff, err = domaindiff.Diff(definition, wanted); err != nil {
		return Change{}, err
	}
	k.Summary, err = domaindiff.Summary(definition, wanted)
	return k.Change, err
}

// keeper adds to a file what the stored definition has and the file lacks.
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
