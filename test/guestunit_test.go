package test

import (
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/templates"
)

func TestTheGuestUnitWritesTheFilesOfAReleasedDomain(t *testing.T) {
	t.Parallel()
	domain := read(t, "../testdata/v1/domain.xml")
	g, err := libvirt.Read(domain)
	if err != nil {
		t.Fatal(err)
	}
	// In place of tmpfiles, which would take the credential, these give the unit its programs.
	const noTmpfiles = "[Unit]\nDefaultDependencies=no\nWants=vmtopo-files.service\n" +
		"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/busybox --install -s "
	result := lab.StartLibvirtd(t).Boot(t, lab.Guest{
		Domain: domain, Systemd: true, QuickFirmware: true,
		Files: map[string]string{
			guestUnit: templates.GuestUnit,
			"/etc/systemd/system/systemd-tmpfiles-setup.service":     noTmpfiles + "/usr/sbin\n",
			"/etc/systemd/system/systemd-tmpfiles-setup-dev.service": noTmpfiles + "/usr/bin\n",
		},
		Script: "cat " + carriedFiles,
	})
	if want := string(g.NCCLFile) + string(g.EnvFile); want == "" || result.Stdout != want {
		t.Errorf("the guest has these files:\n%s", result.Stdout)
	}
}
