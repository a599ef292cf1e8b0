package hostprep

import (
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
)

// cpuMapsRule is all that vmtopo adds to the guests' confinement. Later releases of libvirt allow
// the same. libvirt compiles a guest's profile at each start, so nothing needs reloading.
const (
	cpuMapsRule = "/sys/devices/system/node/*/cpumap r,"
	ruleLine    = cpuMapsRule + " # added by 'vmtopo prepare', and removed by its --revert\n"
)

// The profile that all guests share, and the files in which a site adds to it.
const (
	guestProfile = "etc/apparmor.d/abstractions/libvirt-qemu"
	dropInFile   = "etc/apparmor.d/abstractions/libvirt-qemu.d/vmtopo"
	localFile    = "etc/apparmor.d/local/abstractions/libvirt-qemu"
)

var (
	includesDropIns = regexp.MustCompile(`(?m)^\s*#?include .*<abstractions/libvirt-qemu\.d>`)
	includesLocal   = regexp.MustCompile(`(?m)^\s*#?include .*<local/abstractions/libvirt-qemu>`)
)

func findRuleFile(tree kernelfs.FS) string {
	switch profile, _ := tree.Text(guestProfile); {
	case includesDropIns.MatchString(profile):
		return dropInFile
	case includesLocal.MatchString(profile):
		return localFile
	}
	return ""
}

func (p *planner) planAppArmor() {
	switch {
	case !hostcheck.LacksCPUMapsRule(p.host, p.guest):
	case p.local == nil:
		p.add(recorded{AppArmor: &apparmorChange{}})
	case p.local.ruleFile != "":
		p.add(recorded{AppArmor: &apparmorChange{File: p.local.ruleFile}})
	default:
		p.refuse(finding.HostAppArmor, "/"+guestProfile,
			"it neither lets QEMU read which CPUs a node has, nor includes a file for a site's rules",
			finding.Advise("add this line to it: "+cpuMapsRule))
	}
}

// adoptRule gives the domain's record the rule that an earlier boot left. Unlike
// every other change, the rule outlasts a reboot, and its record does not.
func adoptRule(tree kernelfs.FS, all records, domain string) {
	for _, r := range all {
		if slices.ContainsFunc(r.Changes, func(c recorded) bool { return c.AppArmor != nil }) {
			return
		}
	}
	for _, file := range []string{dropInFile, localFile} {
		if text, _ := fs.ReadFile(tree.Root, file); !strings.Contains(string(text), ruleLine) {
			continue
		}
		if all[domain] == nil {
			all[domain] = &record{Domain: domain}
		}
		own := all[domain]
		own.Changes = slices.Insert(own.Changes, 0, recorded{AppArmor: &apparmorChange{File: file}, Settled: true})
	}
}

// apparmorChange adds ruleLine to a file, and leaves the site's own rules in it as they are.
type apparmorChange struct {
	File string `json:"file"` // empty in the preview of a saved scan
}

func (c apparmorChange) String() string {
	text := "AppArmor: a rule that lets QEMU read which CPUs a node has"
	if c.File != "" {
		text += ", in /" + c.File
	}
	return text
}

// others returns the file without the rule.
func (c apparmorChange) others(s sysfs) (string, error) {
	if !s.Tree().Exists(c.File) {
		return "", nil
	}
	text, err := fs.ReadFile(s.Tree().Root, c.File)
	return strings.ReplaceAll(string(text), ruleLine, ""), err
}

// apply puts the rule first, where it does not matter whether the file ends in a newline.
func (c apparmorChange) apply(s sysfs) error {
	others, err := c.others(s)
	if err != nil {
		return err
	}
	return s.Replace(c.File, []byte(ruleLine+others))
}

func (c apparmorChange) undo(s sysfs) error {
	others, err := c.others(s)
	if err != nil || !s.Tree().Exists(c.File) {
		return err
	}
	// The local file must stay even if it is empty, since the profile may insist on it.
	if c.File == dropInFile && others == "" {
		return s.Replace(c.File, nil)
	}
	return s.Replace(c.File, append([]byte{}, others...))
}
