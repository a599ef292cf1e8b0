package define

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/base/version"
	"github.com/vmtopo/vmtopo/internal/libvirt/xmltree"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
)

// preview is the dry run. libvirt validates in full only what it stores, so
// this makes the two checks that come nearest, and names any that it could not.
func (j *job) preview(ctx context.Context, c change) error {
	if err := j.checkSchema(ctx, c.wanted); err != nil {
		return err
	}
	if err := j.rehearse(ctx, c.wanted); err != nil {
		return err
	}
	if j.existing == nil {
		j.outcome.setDefinition(Created)
		j.resultf("%s: would be defined (dry run)", j.file.name)
		return nil
	}
	j.showChange(c)
	j.resultf("%s: would be redefined (dry run)", j.file.name)
	return nil
}

func (j *job) rehearse(ctx context.Context, domainXML string) error {
	root, err := xmltree.Parse(domainXML)
	if err != nil {
		return err
	}
	nics := root.All("devices", "interface")
	for _, nic := range nics {
		nic.Remove()
	}
	for _, hostdev := range root.All("devices", "hostdev") {
		// libvirt 9.0 picks the driver only during a real start, and fails here without one.
		if hostdev.Attr("type") == "pci" && hostdev.Find("driver") == nil {
			hostdev.Append(xmltree.Newf(`<driver name="vfio"/>`))
		}
	}
	switch err := j.daemon.Rehearse(ctx, root.String()); {
	case exit.StatusOf(err) == exit.BadInput:
		return j.rejected(err)
	case libvirtd.Answered(err):
		j.notef("warning: not validated by libvirt, which cannot build a QEMU command for it now: %s\n"+
			"  Either the XML is wrong, or the host lacks something that only a start needs. A real define tells which.", termtext.Line(err.Error()))
	case err != nil:
		return err
	case len(nics) > 0:
		j.notef("note: libvirt did not check the <interface> elements, since it would create tap devices to do so")
	}
	return nil
}

func (j *job) checkSchema(ctx context.Context, domainXML string) error {
	const unchecked = "warning: not validated against libvirt's schema, so a misspelt element would pass: "
	if !j.daemon.Local() {
		j.notef(unchecked + "the daemon's schema is on another machine")
		return nil
	}
	out, err := runValidator(ctx, domainXML, j.file.source)
	switch {
	case err == nil:
	case j.validatorIsOlder(ctx):
		j.notef(unchecked + "virt-xml-validate is from an older libvirt than the daemon")
	case strings.Contains(out, "fails to validate"):
		return j.rejected(errors.New(out))
	default:
		j.notef(unchecked+"%s", termtext.Line(out+" "+err.Error()))
	}
	return nil
}

// validatorIsOlder holds where the daemon runs in a container, say, and knows elements that this machine's schema lacks.
func (j *job) validatorIsOlder(ctx context.Context) bool {
	out, _ := exec.CommandContext(ctx, "virt-xml-validate", "--version").Output()
	_, release, _ := strings.Cut(string(out), "(libvirt)")
	validator, known := version.Leading(release)
	daemon, err := j.daemon.Version(ctx)
	return known && err == nil && !validator.AtLeast(daemon.Major, daemon.Minor)
}

// runValidator returns what libvirt's own tool, which reads only regular files,
// says of domainXML under the given name.
func runValidator(ctx context.Context, domainXML, name string) (string, error) {
	f, err := os.CreateTemp("", "vmtopo-*.xml")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(f.Name()) }()
	_, err = f.WriteString(domainXML)
	if err := errors.Join(err, f.Close()); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "virt-xml-validate", f.Name(), "domain")
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "LC_ALL=C"), time.Second
	out, err := cmd.CombinedOutput()
	return strings.ReplaceAll(string(out), f.Name(), name), err
}
