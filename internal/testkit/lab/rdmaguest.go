package lab

import (
	_ "embed" // for the guest's first process
	"fmt"
	"path/filepath"
	"testing"

	"libvirt.org/go/libvirtxml"
)

//go:embed rdmaguest.sh
var rdmaInit []byte

const rxeProviders = "/usr/lib/x86_64-linux-gnu/libibverbs/librxe-rdmav*.so"

// RDMAGuest is one of two guests that Soft-RoCE joins. It has busybox, the real
// qemu-ga, glibc, libibverbs and ib_write_bw, but neither CUDA nor NCCL.
//
// Its RDMA devices are rxe0 on eth0 and rxe1 on eth1. Each reaches only the other
// guest's device of the same name. The default route is on eth2, which leads nowhere.
type RDMAGuest struct {
	// Name is the domain's.
	Name string
	// URI connects to the guest's own daemon, and shows the domain with fake hostdevs.
	URI string

	number int // 1 or 2
}

// Address returns the guest's IPv4 address on rail 0 or 1.
func (g RDMAGuest) Address(rail int) string {
	return fmt.Sprintf("10.0.%d.%d", rail, g.number)
}

// StartRDMAGuests starts a domain twice, under two daemons, shrunk and with stand-ins as in
// [Libvirtd.Boot]. Its agent channel stays. It returns while the guests boot, and skips under -short.
func StartRDMAGuests(t testing.TB, domain string) (first, second RDMAGuest) {
	t.Helper()
	Slow(t)
	Need(t, "qemu-ga", "modprobe", "depmod", "rdma", "ib_write_bw")
	kernel := FindKernel(t)
	root := rdmaInitramfs(t, kernel)
	daemons := [2]*Libvirtd{StartLibvirtd(t), StartLibvirtd(t)}
	pair := rdmaPair{domain: domain, dir: daemons[0].dir}
	root.Write(pair.initramfs())
	kernel.writeUncompressed(t, pair.kernel())
	return pair.start(t, daemons[0], 1), pair.start(t, daemons[1], 2)
}

func rdmaInitramfs(t testing.TB, k Kernel) *Initramfs {
	t.Helper()
	providers, err := filepath.Glob(rxeProviders)
	check(t, err)
	if len(providers) == 0 {
		Skip(t, "not installed: ibverbs-providers")
	}
	root := NewInitramfs(t)
	root.AddFile("/init", rdmaInit, 0o755)
	for _, name := range []string{"qemu-ga", "rdma", "ib_write_bw"} {
		root.AddProgram("/bin/"+name, Program(t, name))
	}
	root.AddProgram(providers[0], providers[0])
	root.AddFile("/etc/libibverbs.d/rxe.driver", []byte("driver rxe\n"), 0o644)
	// The runner names these, which are now empty parts of glibc.
	for _, library := range []string{"/lib/x86_64-linux-gnu/libdl.so.2", "/lib/x86_64-linux-gnu/libpthread.so.0"} {
		root.Copy(library, library)
	}
	root.AddModules(k, "virtio_pci", "virtio_console", "virtio_net", "crc32_generic", "rdma_rxe")
	return root
}

// rdmaPair is what the two guests share.
type rdmaPair struct{ domain, dir string }

func (p rdmaPair) kernel() string    { return filepath.Join(p.dir, "vmlinux") }
func (p rdmaPair) initramfs() string { return filepath.Join(p.dir, "initramfs") }

func (p rdmaPair) start(t testing.TB, d *Libvirtd, number int) RDMAGuest {
	t.Helper()
	dom := &libvirtxml.Domain{}
	check(t, dom.Unmarshal(p.domain))
	devices, files := dom.Devices, bootFiles(d.dir)
	standIns := standInsFor(t, devices.Hostdevs, nil)
	shrink(t, dom)
	dom.Name = fmt.Sprintf("guest%d", number)
	// SeaBIOS is far quicker than OVMF, and the stand-ins' BARs are small.
	dom.OS = &libvirtxml.DomainOS{
		Type: dom.OS.Type, Kernel: p.kernel(), Initrd: p.initramfs(),
		Cmdline: fmt.Sprintf("%s guest=%d", standInCmdline, number),
	}
	dom.OnReboot = "destroy"
	dom.Devices.Channels = devices.Channels
	dom.Devices.Serials = []libvirtxml.DomainSerial{serialTo(files.console())}
	args := standInArgs(t, standIns, d.dir)
	for _, arg := range p.networkArgs(number) {
		args = append(args, libvirtxml.DomainQEMUCommandlineArg{Value: arg})
	}
	dom.QEMUCommandline.Args = append(dom.QEMUCommandline.Args, args...)
	d.create(t, dom, files)
	return RDMAGuest{Name: dom.Name, URI: d.withFakeHostdevs(t, devices.Hostdevs), number: number}
}

// networkArgs gives QEMU a Unix socket for each rail, on which the first guest
// listens, and for the last NIC a hub that nothing else is plugged into.
func (p rdmaPair) networkArgs(number int) []string {
	rail := fmt.Sprintf("stream,server=%t,addr.type=unix,addr.path=%s/rail", number == 1, p.dir)
	var args []string
	for i, backend := range []string{rail + "0", rail + "1", "hubport,hubid=0"} {
		const nic = `{"driver": "virtio-net-pci", "netdev": "eth%d", "bus": "pcie.0", "romfile": "", "mac": "52:54:00:00:%02x:%02x"}`
		args = append(args, "-netdev", fmt.Sprintf("%s,id=eth%d", backend, i), "-device", fmt.Sprintf(nic, i, i, number))
	}
	return args
}
