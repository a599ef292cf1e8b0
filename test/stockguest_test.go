package test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/hostprep/seed"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
	"github.com/vmtopo/vmtopo/templates"
)

const (
	guestUnit    = "/etc/systemd/system/vmtopo-files.service"
	carriedFiles = nccl.DefaultTopologyPath + " " + guestenv.Path
	stockMAC     = "52:54:00:12:34:56"
)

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
		"--disk", guest.Disk, "--cdrom", guest.CD, "--mac", stockMAC, "--out-dir", dir)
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
	// The shrunk guest has failed a check by then, which decides the exit status.
	_, stderr := b.vmtopo.run(t, 1, b.validateArgs("--install", "--ssh", user+"@"+b.Host)...)
	if !strings.Contains(stderr, message) {
		t.Errorf("want %q in:\n%s", message, stderr)
	}
	b.wantOutput(t, after+"\nfind /etc/systemd -name 'vmtopo*'", "")
}

// stockUserData sets the keys that would replace those of another cloud-config, and leaves out the
// default user. It keeps the files that systemd wrote at the first boot, and makes systemd ignore
// the credential from then on, as one before version 252 does. Then it asks for the reboot.
const stockUserData = `#cloud-config
users:
  - {name: visitor, ssh_authorized_keys: [%q]}
power_state: {mode: poweroff, condition: "touch /root/power-state; false"}
write_files:
  - {path: /root/written, content: "by the user\n"}
bootcmd:
  - echo boot >>/root/boots
  - test -e /root/from-credential || cat ` + carriedFiles + ` >/root/from-credential
runcmd:
  - mount LABEL=ESP /mnt
  - sed -i '/^options/s/$/ systemd.import_credentials=no/' /mnt/loader/entries/debian.conf
  - umount /mnt
  - touch /run/vmtopo-reboot
  - sleep 45
  - echo runcmd >>/root/boots
`

// stockNetworkConfig has a MAC address that cloud-init would read as a number.
const stockNetworkConfig = `network:
  version: 2
  ethernets:
    lab0:
      match:
        macaddress: ` + stockMAC + `
      set-name: lab0
      addresses: [` + lab.StockAddress + `/24]
`

func writeSeed(t *testing.T, guest *lab.StockGuest) {
	t.Helper()
	dir := t.TempDir()
	files := seed.Files{
		SSHKeys:       []string{guest.PublicKey()},
		UserData:      filepath.Join(dir, "user-data"),
		NetworkConfig: filepath.Join(dir, "network-config"),
	}
	userData := fmt.Sprintf(stockUserData, strings.TrimSpace(read(t, guest.PublicKey()))) + guest.HostKeyConfig(t)
	for path, text := range map[string]string{files.UserData: userData, files.NetworkConfig: stockNetworkConfig} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	content, err := seed.Read(files)
	if err != nil {
		t.Fatal(err)
	}
	image, err := content.Image("stock", "lab")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(guest.CD, image, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestStockGuestReadsItsSeedAndGetsItsFiles(t *testing.T) {
	guest := lab.NewStockGuest(t)
	writeSeed(t, guest)
	b := startStockGuest(t, guest)
	admin := "debian@" + b.Host

	// As up does, this validates through the agent right after the start.
	if f := b.ncclFile(t); f.Status != finding.Pass {
		t.Errorf("%+v", f)
	}
	t.Run("validate waits for the reboot, and that for the user's commands", func(t *testing.T) {
		b.wantOutput(t, "cat /root/boots", "boot\nruncmd\nboot\n")
	})
	t.Run("the key logs the default user in", func(t *testing.T) {
		b.wantOutput(t, "echo $SUDO_USER; hostname", "debian\nstock\n")
	})
	t.Run("the static address is on the interface of --mac", func(t *testing.T) {
		b.wantOutput(t, "cat /sys/class/net/lab0/address", stockMAC+"\n")
		b.wantOutput(t, "hostname -I | cut -d ' ' -f 1", lab.StockAddress+"\n")
	})
	t.Run("the user's files, users and power_state count", func(t *testing.T) {
		b.wantOutput(t, "cat /root/written /root/power-state; id -un visitor", "by the user\nvisitor\n")
	})
	t.Run("without a mirror our part names what is missing, and does the rest", func(t *testing.T) {
		b.wantOutput(t, "grep -o '^vmtopo: could not [a-z]* [a-z]*' /var/log/cloud-init-output.log; ulimit -l",
			"vmtopo: could not install pciutils\nunlimited\n")
	})
	t.Run("a cloud kernel under UEFI reads the seed", func(t *testing.T) {
		b.wantOutput(t, "test -d /sys/firmware/efi; uname -r | grep -o cloud; cat /run/cloud-init/cloud-id", "cloud\nnocloud\n")
	})
	t.Run("systemd writes the files from the credential", func(t *testing.T) {
		b.wantOutput(t, "cat /root/from-credential", b.files)
	})
	t.Run("without the credential the seed's unit writes them", func(t *testing.T) {
		b.wantOutput(t, "find /run/credentials -name tmpfiles.extra", "")
		b.wantInstalled(t, "--ssh", admin)
	})

	const uninstall = "systemctl disable --now vmtopo-files; rm -r " + guestUnit + " /run/nvidia-topologyd /run/vmtopo; systemctl daemon-reload"
	b.Run(t, uninstall)
	t.Run("validate names --install for a missing file", func(t *testing.T) {
		if f := b.ncclFile(t, "--ssh", admin); f.Status != finding.Warn || !strings.Contains(f.Remedy.String(), "validate --install") {
			t.Errorf("%+v", f)
		}
	})
	t.Run("--install refuses and changes nothing", func(t *testing.T) {
		b.wantRefused(t, "visitor", "", "", "visitor cannot use sudo without a password")
		b.wantRefused(t, "debian", "echo mine >"+guestUnit,
			"grep -qx mine "+guestUnit+"; rm "+guestUnit, "is not vmtopo's")
		const module = "$(modinfo -n qemu_fw_cfg)"
		b.wantRefused(t, "debian", "rmmod qemu_fw_cfg; mount --bind /dev/null "+module,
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
