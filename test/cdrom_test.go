package test

import (
	"slices"
	"strings"
	"testing"

	"libvirt.org/go/libvirtxml"

	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func baseWithDevices(t *testing.T, devices string) string {
	t.Helper()
	return tempFile(t, `<domain type="qemu"><name>cd</name><os><type arch="x86_64" machine="q35">hvm</type></os><devices>`+
		devices+`</devices></domain>`)
}

// scsiModels gives the model of the controller that libvirt put each SCSI drive on, by the drive's file.
func scsiModels(t *testing.T, dom *libvirtxml.Domain) map[string]string {
	t.Helper()
	models := map[string]string{}
	for _, disk := range dom.Devices.Disks {
		for _, c := range dom.Devices.Controllers {
			if c.Type == "scsi" && disk.Target.Bus == "scsi" && *c.Index == *disk.Address.Drive.Controller {
				models[disk.Source.File.File] = c.Model
			}
		}
	}
	return models
}

func TestTheCDGoesOnVirtioSCSIBesideABasesOwnDrives(t *testing.T) {
	const (
		disk   = `<disk type="file" device="disk"><source file="/os.raw"/>`
		onSCSI = disk + `<target dev="sda" bus="scsi"/></disk>`
		virtio = `<controller type="scsi" index="0" model="virtio-scsi"/>`
	)
	vmtopo, daemon := newCLI(t), lab.StartLibvirtd(t)
	for name, c := range map[string]struct {
		devices, diskModel string
		controllers        int
	}{
		"no drive":           {"", "", 1},
		"SATA":               {disk + `<target dev="sda" bus="sata"/></disk><controller type="sata" index="0"/>`, "", 1},
		"virtio-scsi":        {onSCSI + virtio, "virtio-scsi", 1},
		"an addressed drive": {disk + `<target dev="sdb" bus="scsi"/><address type="drive" unit="0"/></disk>` + virtio, "virtio-scsi", 1},
		"LSI":                {onSCSI + `<controller type="scsi" index="0" model="lsilogic"/>`, "lsilogic", 2},
		"LSI without index":  {onSCSI + `<controller type="scsi" model="lsilogic"/>`, "lsilogic", 2},
		"implied controller": {onSCSI, "lsilogic", 2},
	} {
		t.Run(name, func(t *testing.T) {
			args := []string{"generate", "--from", example, "--cdrom", "/seed.iso", "--base"}
			domain, _ := vmtopo.run(t, 0, append(args, baseWithDevices(t, c.devices))...)
			file := tempFile(t, domain)
			daemon.Virsh(t, "define", "--validate", file)
			defined := hosttest.DomainXML(t, []byte(daemon.Virsh(t, "dumpxml", "cd")))
			daemon.Virsh(t, "undefine", "--nvram", "cd")

			if models := scsiModels(t, defined); models["/seed.iso"] != "virtio-scsi" || models["/os.raw"] != c.diskModel {
				t.Errorf("the drives are on %v", models)
			}
			scsi := slices.DeleteFunc(defined.Devices.Controllers, func(c libvirtxml.DomainController) bool { return c.Type != "scsi" })
			if len(scsi) != c.controllers {
				t.Errorf("%d SCSI controllers, want %d", len(scsi), c.controllers)
			}
			if again, _ := vmtopo.run(t, 0, append(args, file)...); again != domain {
				t.Errorf("a second pass gives:\n%s", again)
			}
		})
	}
}

func TestASeedThatTheBaseHasOnSATAStaysWithANote(t *testing.T) {
	base := baseWithDevices(t, `<disk type="file" device="cdrom"><source file="/seed.iso"/><target dev="sda" bus="sata"/></disk>`)
	domain, notes := newCLI(t).run(t, 0, "generate", "--from", example, "--cdrom", "/seed.iso", "--base", base)
	if strings.Contains(domain, "scsi") || !strings.Contains(notes, "/seed.iso on SATA") {
		t.Errorf("notes:\n%s\ndomain:\n%s", notes, domain)
	}
}
