package lab

import (
	"os"
	"path/filepath"
	"testing"
)

// StartArmLibvirtd is [StartLibvirtd] with a libvirt and a QEMU that are new enough for
// Grace guests: those that scripts/arm-lab.sh unpacks. Its stand-in guests are Arm machines.
func StartArmLibvirtd(t testing.TB) *Libvirtd {
	t.Helper()
	Slow(t)
	Need(t, "virsh", "unshare", "mount")
	usr := cached(t, "arm/host/usr")
	if _, err := os.Stat(filepath.Join(usr, "sbin/libvirtd")); err != nil {
		Skip(t, "no libvirtd for Arm guests in "+usr)
	}
	d := startLibvirtd(t, nil, "/usr/sbin/libvirtd", usr)
	d.guestSystem = armSystem
	return d
}

func armSystem(t testing.TB) guestSystem {
	t.Helper()
	root := cached(t, "arm/guest")
	s := guestSystem{
		kernel:  kernelIn(t, root),
		root:    root,
		vmtopo:  filepath.Join(t.TempDir(), "vmtopo"),
		cmdline: "console=ttyAMA0 results_port=ttyAMA1 maxcpus=1 " + quickArgs,
	}
	writeProgram(t, s.vmtopo, buildArmVmtopo)
	return s
}
