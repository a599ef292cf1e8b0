package lab

import (
	"fmt"
	"path/filepath"
	"testing"
)

const agentInit = `#!/bin/sh
/bin/busybox --install -s /bin
export PATH=/bin:/sbin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
modprobe -a virtio_pci virtio_console
until port=$(ls /dev/vport*) 2>/dev/null; do sleep 0.2; done
qemu-ga --path "$port" --statedir /run --pidfile /run/qemu-ga.pid %s &
while :; do sleep 3600; done
`

const agentDomain = `<domain type='qemu'>
  <name>%s</name>
  <memory unit='MiB'>384</memory>
  <os>
    <type arch='x86_64' machine='q35'>hvm</type>
    <kernel>%s</kernel><initrd>%s</initrd><cmdline>%s</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <controller type='usb' model='none'/><memballoon model='none'/>
    <serial type='file'><source path='%s'/></serial>
    <channel type='unix'><target type='virtio' name='org.qemu.guest_agent.0'/></channel>
  </devices>
</domain>`

// StartAgentGuest starts a domain that holds busybox, vmtopo and the real
// qemu-ga, which gets agentFlags. It returns while the guest still boots, and
// skips under -short.
func (d *Libvirtd) StartAgentGuest(t testing.TB, name, agentFlags string) {
	t.Helper()
	Slow(t)
	Need(t, "qemu-ga", "modprobe", "depmod")
	kernel := FindKernel(t)
	files := bootFiles(filepath.Join(d.dir, "boot-"+name))
	root := NewInitramfs(t)
	root.AddProgram("/bin/qemu-ga", Program(t, "qemu-ga"))
	root.Copy("/bin/vmtopo", Binary(t))
	root.AddModules(kernel, "virtio_pci", "virtio_console")
	root.AddFile("/init", fmt.Appendf(nil, agentInit, agentFlags), 0o755)
	root.Write(files.initramfs())
	writeFile(t, files.domain(), fmt.Appendf(nil, agentDomain, name, kernel.Image, files.initramfs(), kernelArgs, files.console()))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the console of %s:\n%s", name, tail(files.console(), 30))
		}
	})
	d.Virsh(t, "create", files.domain())
}
