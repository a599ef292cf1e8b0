package test

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/templates"
)

const (
	guestUnit    = "/etc/systemd/system/vmtopo-files.service"
	carriedFiles = nccl.DefaultTopologyPath + " " + guestenv.Path
)

// cloudConfig is the example, less the packages, which need a network.
type cloudConfig struct {
	WriteFiles []struct{ Path, Content string } `yaml:"write_files"`
	RunCmd     [][]string                       `yaml:"runcmd"`
	PowerState map[string]string                `yaml:"power_state"`
}

func exampleCloudConfig(t *testing.T) cloudConfig {
	t.Helper()
	var config cloudConfig
	if err := yaml.Unmarshal([]byte(read(t, hosttest.ExamplePath("cloud-config.yaml"))), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestTheCloudConfigHoldsTheUnitThatValidateInstalls(t *testing.T) {
	files := map[string]string{}
	for _, file := range exampleCloudConfig(t).WriteFiles {
		files[file.Path] = file.Content
	}
	if files[guestUnit] != templates.GuestUnit {
		t.Errorf("copy templates/vmtopo-files.service into examples/cloud-config.yaml, which has:\n%s", files[guestUnit])
	}
}

// stockBoot is a running Debian guest of a generated domain.
type stockBoot struct {
	*lab.StockGuest
	vmtopo cli
	files  string // the NCCL file and guest.env, as generate wrote them
}

func startStockGuest(t *testing.T, guest *lab.StockGuest) stockBoot {
	t.Helper()
	b := stockBoot{StockGuest: guest, vmtopo: newCLI(t)}
	dir := t.TempDir()
	b.vmtopo.run(t, 0, "generate", "--from", example, "--device", "gpu0,gpu1,nic0", "--name", "stock",
		"--disk", guest.Disk, "--cdrom", guest.CD, "--out-dir", dir)
	b.files = read(t, dir, "nccl-topo.xml") + read(t, dir, "guest.env")
	guest.Start(t, lab.StartLibvirtd(t), read(t, dir, "domain.xml"))
	return b
}

func (b stockBoot) validateArgs(flags ...string) []string {
	return slices.Concat([]string{"validate", "stock", "--connect", b.URI, "--from", example, "--no-bench"}, flags)
}

// ncclFile returns validate's finding on the NCCL file. Its other checks may fail,
// since the guest is shrunk and its stand-ins have ids of their own.
func (b stockBoot) ncclFile(t *testing.T, flags ...string) finding.Finding {
	t.Helper()
	found := b.vmtopo.findings(t, passedOrFailed, b.validateArgs(flags...)...).Of(finding.GuestNCCLFile)
	if len(found) != 1 {
		t.Fatalf("findings on the NCCL file: %+v", found)
	}
	return found[0]
}

func (b stockBoot) wantOutput(t *testing.T, script, want string) {
	t.Helper()
	if got := b.Run(t, script); got != want {
		t.Errorf("%s printed:\n%s\nwant:\n%s", script, got, want)
	}
}

func (b stockBoot) wantInstalled(t *testing.T, flags ...string) {
	t.Helper()
	if f := b.ncclFile(t, flags...); f.Status != finding.Pass {
		t.Errorf("%+v", f)
	}
	b.wantOutput(t, "systemctl is-enabled vmtopo-files; cat "+guestUnit+" "+carriedFiles, "enabled\n"+templates.GuestUnit+b.files)
}

// wantRefused runs --install between two scripts, of which the first sets an obstacle and the second removes it.
func (b stockBoot) wantRefused(t *testing.T, user, before, after, message string) {
	t.Helper()
	b.Run(t, before)
	_, stderr := b.vmtopo.run(t, 3, b.validateArgs("--install", "--ssh", user+"@"+b.Host)...)
	if !strings.Contains(stderr, message) {
		t.Errorf("want %q in:\n%s", message, stderr)
	}
	b.wantOutput(t, after+"\nfind /etc/systemd -name 'vmtopo*'", "")
}

// firstBoot keeps the files that systemd wrote, and makes it ignore the credential from
// then on, as one before version 252 does. It also marks the end of each later boot.
const firstBoot = `cat ` + carriedFiles + ` >/root/from-credential
mount LABEL=ESP /mnt
sed -i '/^options/s/$/ systemd.import_credentials=no/' /mnt/loader/entries/debian.conf
umount /mnt
printf '#!/bin/sh\necho rebooted-and-ready >/dev/ttyS0\n' >/var/lib/cloud/scripts/per-boot/ready
chmod +x /var/lib/cloud/scripts/per-boot/ready`

func TestStockGuestReadsItsSeedAndGetsItsFiles(t *testing.T) {
	guest, config := lab.NewStockGuest(t), exampleCloudConfig(t)
	config.RunCmd = slices.Insert(config.RunCmd, 0, []string{"sh", "-ec", firstBoot})
	userData, err := yaml.Marshal(config)
	if err != nil {
		t.Fatal(err)
	}
	guest.WriteSeed(t, "#cloud-config\n"+string(userData))
	b := startStockGuest(t, guest)
	b.AwaitConsole(t, "rebooted-and-ready")
	admin := "admin@" + b.Host

	t.Run("a cloud kernel under UEFI reads the seed", func(t *testing.T) {
		b.wantOutput(t, "test -d /sys/firmware/efi; uname -r | grep -o cloud; cat /run/cloud-init/cloud-id", "cloud\nnocloud\n")
	})
	t.Run("systemd writes the files from the credential", func(t *testing.T) {
		b.wantOutput(t, "cat /root/from-credential", b.files)
	})
	t.Run("without the credential the cloud-config's unit writes them", func(t *testing.T) {
		b.wantOutput(t, "find /run/credentials -name tmpfiles.extra", "")
		b.wantInstalled(t, "--ssh", admin)
	})

	const uninstall = "systemctl disable --now vmtopo-files; rm -r " + guestUnit + " /run/nvidia-topologyd /run/vmtopo; systemctl daemon-reload"
	b.Run(t, uninstall)
	t.Run("validate names --install for a missing file", func(t *testing.T) {
		if f := b.ncclFile(t, "--ssh", admin); f.Status != finding.Warn || !strings.Contains(f.Remedy, "validate --install") {
			t.Errorf("%+v", f)
		}
	})
	t.Run("--install refuses and changes nothing", func(t *testing.T) {
		b.wantRefused(t, "visitor", "", "", "visitor cannot use sudo without a password")
		b.wantRefused(t, "admin", "echo mine >"+guestUnit, "grep -qx mine "+guestUnit+"; rm "+guestUnit, "is not vmtopo's")
		const module = "$(modinfo -n qemu_fw_cfg)"
		b.wantRefused(t, "admin", "rmmod qemu_fw_cfg; mount --bind /dev/null "+module,
			"umount /lib/modules/*/kernel/drivers/firmware/qemu_fw_cfg.ko", "linux-modules-extra")
	})
	t.Run("--install works through sudo, and again over a stale file", func(t *testing.T) {
		b.wantInstalled(t, "--install", "--ssh", admin)
		b.Run(t, "echo stale >"+nccl.DefaultTopologyPath)
		b.wantInstalled(t, "--install", "--ssh", admin)
	})
	t.Run("--install works through the agent", func(t *testing.T) {
		b.Run(t, uninstall)
		b.wantInstalled(t, "--install")
	})
}

func TestStockGuestBootsAnInstallerFromItsCD(t *testing.T) {
	guest := lab.NewStockGuest(t)
	guest.WriteInstaller(t)
	startStockGuest(t, guest).AwaitConsole(t, "Linux version")
}
