package capture

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/libvirtd"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func wantSame(t *testing.T, want, got *hostscan.Host, options ...cmp.Option) {
	t.Helper()
	// ghw supplies these, and it cannot read a capture.
	options = append(options, cmpopts.IgnoreFields(hostscan.Host{}, "Maker", "BIOS", "DefaultHugepageSize"))
	if diff := cmp.Diff(want, got, options...); diff != "" {
		t.Errorf("the capture differs from a direct scan (-scan +capture):\n%s", diff)
	}
}

// recorder is this machine, with every script rewritten. It keeps the last output.
type recorder struct {
	shell.Local
	rewrite func(script string) string
	dump    []byte
}

func (r *recorder) Run(ctx context.Context, script shell.Script) (shell.Result, error) {
	if r.rewrite != nil {
		script.Text = r.rewrite(script.Text)
	}
	result, err := r.Local.Run(ctx, script)
	r.dump = result.Stdout
	return result, err
}

const (
	uncore  = "0000:00:08.0"
	legacy  = "0000:00:1f.0"
	private = "an undefined register"
)

// busyServer is a fake sysfs with something for every part of the script.
func busyServer(t *testing.T) hosttest.FakeSysfs {
	h := hosttest.Server(t)
	h.Kernel.IsolatedCPUs = []hostscan.CPU{4, 22}
	display := hosttest.Nth(h, hostscan.KindGPU, 0)
	display.Class, display.BootDisplay = 0x0300, true
	f := hosttest.Sysfs(h)
	f.Put("sys/devices/system/cpu/cpu0/cache/index3/level", "3")
	f.Put("sys/devices/system/cpu/cpu0/cache/index3/shared_cpu_list", "0-3,18-21")
	card := func(n int) string { return f.Dir(hosttest.Nth(h, hostscan.KindNIC, n).Address) }
	addChipset(f, uncore, true)
	addChipset(f, legacy, false)

	for n, width := range []int{2, 16} {
		f.Put(card(n)+"/modalias", "pci:v000015B3d00001021sv000015B3sd00000001bc02sc07i00")
		f.Put(card(n)+"/class", "0x020700")
		f.Put(card(n)+"/current_link_speed", "32.0 GT/s PCIe")
		f.Put(card(n)+"/current_link_width", "%d", width)
		f.Put(card(n)+"/vpd", "SMDL=SW_MNG on %d lanes", width)
	}
	f.Put(card(0)+"/remove", "")
	f.Symlink(card(1)+"/physfn", card(0))

	f.Symlink("sys/class/net/up0", card(2)+"/net/up0")
	f.Symlink("sys/class/net/vlan7", "sys/devices/virtual/net/vlan7")
	f.Symlink(card(2)+"/net/up0/upper_vlan7", "sys/devices/virtual/net/vlan7")
	f.Symlink(card(2)+"/net/up0/master", "sys/devices/virtual/net/bond0")
	f.Put("proc/net/route", "vlan7 00000000 0100000A 0003 0 0 0 00000000 0 0 0")
	f.Put("proc/net/if_inet6", "20010db8000000000000000000000001 02 40 00 80 up0")

	const subsystem, mapper = "sys/devices/virtual/nvme-subsystem/nvme-subsys0", "sys/devices/virtual/block/dm-0"
	f.Symlink(subsystem+"/nvme0", card(3)+"/nvme/nvme0")
	f.Symlink("sys/class/block/nvme0n1", subsystem+"/nvme0n1")
	f.Symlink("sys/class/block/dm-0", mapper)
	f.Symlink(subsystem+"/nvme0n1/holders/dm-0", mapper)
	f.Symlink("sys/fs/btrfs/1234/devices/nvme0n1", subsystem+"/nvme0n1")
	f.Put(subsystem+"/nvme0n1/dev", "259:0")
	f.Put(mapper+"/dm/name", "vg-root")
	f.Put("run/udev/data/b259:0", "E:ID_FS_TYPE=zfs_member")
	f.Put("sys/kernel/security/lockdown", "none [integrity] confidentiality")
	f.Put("sys/kernel/security/lsm", "lockdown,apparmor")
	f.Put("etc/apparmor.d/abstractions/libvirt-qemu", "/ r,")
	f.Put("etc/apparmor.d/abstractions/libvirt-qemu.d/site", "owner / rw,")
	f.Put("etc/apparmor.d/local/abstractions/libvirt-qemu", "/sys/devices/system/node/*/cpumap r,")
	f.Put("proc/swaps", "/dev/nvme0n1 partition 1 0 -2")
	f.Put("proc/self/mountinfo", "1 0 259:0 / /data rw - ext4 /dev/root rw")
	return withTargets(f)
}

// withTargets adds the folder behind every link: in sysfs, none dangles.
func withTargets(f hosttest.FakeSysfs) hosttest.FakeSysfs {
	for name, file := range f.MapFS {
		if file.Mode&fs.ModeSymlink != 0 {
			f.Mkdir(path.Join(path.Dir(name), string(file.Data)))
		}
	}
	return f
}

func addChipset(f hosttest.FakeSysfs, address string, express bool) {
	dir := "sys/devices/pci0000:00/" + address
	f.Symlink("sys/bus/pci/devices/"+address, dir)
	f.Put(dir+"/class", "0x088000")
	f.Put(dir+"/modalias", "pci:v00008086d00000B25sv00008086sd00000000bc08sc80i00")
	f.Put(dir+"/resource", "0x0 0x0 0x0")
	space := make([]byte, 4096)
	space[0x06], space[0x34], space[0x40] = 0x10, 0x40, 0x01
	copy(space[0xc0:], private)
	if express {
		f.Put(dir+"/max_link_speed", "Unknown")
		copy(space[0x40:], "\x01\x60")
		copy(space[0x60:], "\x10\x00\x92\x00\x00\x00\x00\x00\x30\x20")
		copy(space[0x84:], "\x80\x01")
		copy(space[0x100:], "\x01\x00\x81\x14")
		copy(space[0x148:], "\x0f\x00\x01\x00\x00\x00\x00\x80")
	}
	f.MapFS[dir+"/config"] = &fstest.MapFile{Data: space}
}

func TestCaptureOfAFakeServerEqualsItsScan(t *testing.T) {
	root := busyServer(t).Write(t)
	want := must(hostscan.ReadFS(os.DirFS(root)))(t)
	uses := 0
	for _, d := range want.Devices {
		uses += len(d.Uses)
	}
	if uses < 8 || !slices.ContainsFunc(want.Devices, func(d hostscan.Device) bool { return d.ManagesFabric }) {
		t.Fatalf("the fake lacks what it is meant to show: it has %d uses", uses)
	}
	if want.Nodes[0].Cores[3].L3 == nil || len(want.Kernel.IsolatedCPUs) != 2 || !want.OfKind(hostscan.KindGPU)[0].BootDisplay {
		t.Fatal("the scan lacks the fake's L3 group, isolated CPUs or boot display")
	}
	for name, command := range map[string][]string{"coreutils": {"sh"}, "bash": {"bash", "--posix"}, "busybox": {"busybox", "sh"}} {
		t.Run(name, func(t *testing.T) {
			if name != "coreutils" {
				skipIfShort(t)
			}
			tools := t.TempDir()
			for _, tool := range []string{"head", "dd", "od"} {
				program := lab.Program(t, tool)
				if name == "busybox" {
					program = lab.Program(t, "busybox")
				}
				must(0, os.Symlink(program, filepath.Join(tools, tool)))(t)
			}
			sh := strings.Join(append([]string{lab.Program(t, command[0])}, command[1:]...), " ")
			r := &recorder{rewrite: func(script string) string {
				return "PATH=" + shellword.Quote(tools) + " " + sh + " -c " + shellword.Quote(script)
			}}
			wantSame(t, want, must(scan(t.Context(), r, root))(t))

			if bytes.Contains(r.dump, []byte("on 16 lanes")) {
				t.Error("a data card's vital product data was read")
			}
			tree := must(parse(r.dump))(t)
			for _, address := range []string{uncore, legacy} {
				if space := must(fs.ReadFile(tree, "sys/bus/pci/devices/"+address+"/config"))(t); bytes.Contains(space, []byte(private)) {
					t.Errorf("undefined registers of %s were read", address)
				}
			}
		})
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it starts a daemon, or thousands of processes")
	}
}

func TestCaptureOfALargeFakeServer(t *testing.T) {
	skipIfShort(t)
	builder := hosttest.New(hosttest.Shape{Sockets: 2, NodesPerSocket: 4, CoresPerNode: 32, Threads: 2, NodeMemory: 256 * hostscan.GiB})
	for node := range hostscan.NodeID(4) {
		builder.RootBus(node, hosttest.Switch(slices.Repeat([]hosttest.Part{hosttest.NIC(8)}, 14)...))
	}
	root := withTargets(hosttest.Sysfs(builder.Host(t))).Write(t)
	start := time.Now()
	got := must(scan(t.Context(), shell.Local{}, root))(t)
	t.Logf("captured %d functions in %v", len(got.Devices), time.Since(start))
	wantSame(t, must(hostscan.ReadFS(os.DirFS(root)))(t), got)
}

func TestCaptureOverSSHEqualsAScanOfThisMachine(t *testing.T) {
	skipIfShort(t)
	if _, err := os.Stat("/sys/bus/pci/devices"); err != nil {
		lab.Skip(t, "this machine shows no PCI bus")
	}
	machine := must(shell.NewSSH("ssh://" + lab.StartSSHD(t).Host))(t)
	got := must(Scan(t.Context(), machine))(t)
	// No file lists IPv4 addresses, and the other two change from moment to moment.
	wantSame(t, must(hostscan.Scan())(t), got,
		cmpopts.IgnoreSliceElements(func(u hostscan.Use) bool { return u.Kind == "address" }),
		cmpopts.IgnoreFields(hostscan.HugepagePool{}, "Free"), cmpopts.IgnoreFields(hostscan.Device{}, "Link"))
}

func TestCaptureThroughTheAgentEqualsAScanInTheGuest(t *testing.T) {
	skipIfShort(t)
	d := lab.StartLibvirtd(t)
	d.StartAgentGuest(t, "small", "")
	client := must(libvirtd.Connect(t.Context(), d.URI))(t)
	defer func() { _ = client.Close() }()
	guest := shell.NewAgent(client, "small")
	must(0, shell.Await(t.Context(), guest, 5*time.Minute, io.Discard))(t)

	start := time.Now()
	got := must(Scan(t.Context(), guest))(t)
	t.Logf("captured %d functions in %v", len(got.Devices), time.Since(start))
	inside := must(guest.Run(t.Context(), shell.Script{Text: "vmtopo scan --format json"}))(t)
	wantSame(t, must(hostscan.ReadJSON(bytes.NewReader(inside.Stdout)))(t), got)
}

func TestBadDumpsAreRefused(t *testing.T) {
	record := func(title, content string) string { return titleStart + title + titleEnd + content }
	for dump, want := range map[string]string{
		"Welcome!": "not a capture",
		opening + record("proc/cmdline", "quiet"):                        "cut off",
		opening + record("../etc/passwd", "") + closing:                  "invalid argument",
		opening + record("@link a", "a/a") + closing:                     "too many levels",
		opening + record("@registers config", "4095 1 2") + closing:      "not a register",
		opening + record("@registers config", "-1 1") + closing:          "not a register",
		opening + record("@run reboot", "") + closing:                    "unknown record",
		opening + titleStart + "no end" + closing:                        "broken title",
		opening + strings.Repeat(record("@header c", ""), 1e5) + closing: "more than",
	} {
		if _, err := parse([]byte(dump)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", dump, err, want)
		}
	}
}

func TestErrorsCarryNoEscapes(t *testing.T) {
	r := &recorder{rewrite: func(string) string { return `printf '\033[2Jno head' >&2; exit 1` }}
	if _, err := Scan(t.Context(), r); err == nil || !strings.HasSuffix(err.Error(), "status 1: no head") {
		t.Errorf("got %q", err)
	}
}

func TestCaptureOfAFakeGraceHostEqualsItsScan(t *testing.T) {
	skipIfShort(t)
	root := withTargets(hosttest.Sysfs(hosttest.GB300(t))).Write(t)
	want := must(hostscan.ReadFS(os.DirFS(root)))(t)
	if gpu := want.OfKind(hostscan.KindGPU)[0]; gpu.SMMU == "" || len(gpu.MemoryNodes) != 8 || len(want.Unknown) > 0 {
		t.Fatalf("the scan has the GPU %+v, and lacks %v", gpu, want.Unknown)
	}
	wantSame(t, want, must(scan(t.Context(), &recorder{}, root))(t))
}
