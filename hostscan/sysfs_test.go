package hostscan_test

import (
	"bytes"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

func mustRead(t *testing.T, f hosttest.FakeSysfs) *hostscan.Host {
	t.Helper()
	h, err := hostscan.ReadFS(f.MapFS)
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func nested(t *testing.T) *hostscan.Host {
	return hosttest.New(hosttest.TwoSockets).
		RootBus(0, hosttest.Switch(hosttest.Switch(hosttest.GPU()), hosttest.Switch(hosttest.NIC(2), hosttest.GPU())), hosttest.NVMe()).
		RootBus(0, hosttest.GPU()).
		RootBus(1, hosttest.GPU()).Host(t)
}

func TestSysfsAndJSONKeepEverything(t *testing.T) {
	want := nested(t)
	hosttest.Nth(want, hostscan.KindNIC, 1).PF = &hosttest.Nth(want, hostscan.KindNIC, 0).Address
	got, err := hostscan.ReadFS(os.DirFS(hosttest.Sysfs(want).Write(t)))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("from sysfs (-want +got):\n%s", diff)
	}
	var saved bytes.Buffer
	if err := got.WriteJSON(&saved); err != nil {
		t.Fatal(err)
	}
	if got, err = hostscan.ReadJSON(&saved); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("from JSON (-want +got):\n%s", diff)
	}
}

func TestWithoutRootConfigIsUnknownAndPortsAreInferred(t *testing.T) {
	want := nested(t)
	f := hosttest.Sysfs(want)
	for name, file := range f.MapFS {
		if strings.HasSuffix(name, "/config") {
			file.Data = file.Data[:64]
		}
	}
	got := mustRead(t, f)
	if reason, _ := got.Lacks(hostscan.FactConfig); !strings.Contains(reason, "root") {
		t.Errorf("the reason is %q", reason)
	}
	for i, d := range got.Devices {
		if d.Config != nil || d.Port != want.Devices[i].Port {
			t.Errorf("%s has config %v and port %q; want none and %q", d.Address, d.Config, d.Port, want.Devices[i].Port)
		}
	}
}

func TestOddSysfs(t *testing.T) {
	h := nested(t)
	gpu, nic := h.OfKind(hostscan.KindGPU)[0].Address, h.OfKind(hostscan.KindNIC)[0].Address
	f := hosttest.Sysfs(h)
	f.MapFS[f.Dir(gpu)+"/config"] = &fstest.MapFile{Data: bytes.Repeat([]byte{0xff}, 4096)}
	f.Put(f.Dir(gpu)+"/resource", "0x0 0x1fffffffff 0x2014220c")
	f.Put(f.Dir(gpu)+"/max_link_speed", "Unknown")
	f.Put(f.Dir(nic)+"/current_link_width", "2")
	f.Put(f.Dir(nic)+"/vpd", "\x82..VA.MLX:MN=MLNX:SMDL=SW_MNG")
	f.Put("sys/devices/virtual/dmi/id/product_name", "evil\x1b]0;title\x07\x1b[2J name")
	delete(f.MapFS, "sys/devices/system/node/node1/meminfo")
	delete(f.MapFS, "sys/bus/pci/devices/"+h.Bridges(gpu)[1].Address.String())

	got := mustRead(t, f)
	d := got.Device(gpu)
	if !d.Config.Unresponsive || !d.BARs[0].Unassigned || d.MaxLink != (hostscan.Link{}) {
		t.Errorf("the dead GPU is %+v", d)
	}
	if len(got.Switches(gpu)) != 2 {
		t.Errorf("a pruned bridge cut the GPU's path: %v", got.Bridges(gpu))
	}
	if kind := got.Device(nic).Kind(); kind != hostscan.KindFabric {
		t.Errorf("the switch manager is a %s", kind)
	}
	if got.Product != "evil name" {
		t.Errorf("the product is %q", got.Product)
	}
	if _, lacks := got.Lacks(hostscan.FactMemory); !lacks || got.Nodes[1].Memory != nil {
		t.Error("unread memory is not marked unknown")
	}
}

func TestUses(t *testing.T) {
	const routeHeader = "Iface Destination Gateway Flags RefCnt Use Metric Mask\n"
	h := nested(t)
	nic, drive := h.OfKind(hostscan.KindNIC)[0].Address, h.OfKind(hostscan.KindNVMe)[0].Address
	disk := func(f hosttest.FakeSysfs, dir string) string {
		f.Put(dir+"/nvme0n1/nvme0n1p1/dev", "259:1")
		f.Symlink("sys/class/block/nvme0n1p1", dir+"/nvme0n1/nvme0n1p1")
		return dir + "/nvme0n1/nvme0n1p1"
	}
	for name, c := range map[string]struct {
		device hostscan.Address
		change func(f hosttest.FakeSysfs)
		want   string
	}{
		"default route": {nic, func(f hosttest.FakeSysfs) {
			f.Put("proc/net/route", routeHeader+"ib0 0000000A 00000000 1 0 0 0 00FFFFFF\nib0 00000000 0100000A 3 0 0 0 00000000")
		}, "ib0 carries the default route"},
		"link-local only": {nic, func(f hosttest.FakeSysfs) {
			f.Put("proc/net/route", routeHeader+"ib0 0000FEA9 00000000 1 0 0 0 0000FFFF")
			f.Put("proc/net/if_inet6", "fe800000000000000000000000000001 02 40 20 80 ib0")
			f.Put("proc/net/ipv6_route", "ff000000000000000000000000000000 08 0 00 0 0 0 0 1 ib0")
		}, ""},
		"IPv6 address": {nic, func(f hosttest.FakeSysfs) {
			f.Put("proc/net/if_inet6", "20010db8000000000000000000000001 02 40 00 80 ib0")
		}, "ib0 has the address 2001:db8::1"},
		"bond": {nic, func(f hosttest.FakeSysfs) {
			f.Symlink(f.Dir(nic)+"/net/ib0/master", "sys/devices/virtual/net/bond0")
		}, "ib0 is a member of bond0"},
		"VLAN": {nic, func(f hosttest.FakeSysfs) {
			f.Symlink("sys/class/net/v7", "sys/devices/virtual/net/v7")
			f.Symlink(f.Dir(nic)+"/net/ib0/upper_v7", "sys/devices/virtual/net/v7")
			f.Put("proc/net/route", routeHeader+"v7 0000000A 00000000 1 0 0 0 00FFFFFF")
		}, "v7, over ib0, carries the route to 10.0.0.0/24"},
		"idle disk": {drive, func(f hosttest.FakeSysfs) { disk(f, f.Dir(drive)+"/nvme/nvme0") }, ""},
		"root by number, with multipath": {drive, func(f hosttest.FakeSysfs) {
			disk(f, "sys/devices/virtual/nvme-subsystem/nvme-subsys0")
			f.Symlink("sys/devices/virtual/nvme-subsystem/nvme-subsys0/nvme0", f.Dir(drive)+"/nvme/nvme0")
			f.Put("proc/self/mountinfo", "25 1 259:1 / / rw - ext4 /dev/root rw")
		}, "nvme0n1p1 is mounted on /"},
		"swap": {drive, func(f hosttest.FakeSysfs) {
			disk(f, f.Dir(drive)+"/nvme/nvme0")
			f.Put("proc/swaps", "Filename Type\n/dev/nvme0n1p1 partition")
		}, "nvme0n1p1 is swap"},
		"md": {drive, func(f hosttest.FakeSysfs) {
			f.Mkdir(disk(f, f.Dir(drive)+"/nvme/nvme0") + "/holders/md0")
		}, "nvme0n1p1 is part of md0"},
	} {
		t.Run(name, func(t *testing.T) {
			f := hosttest.Sysfs(h)
			c.change(f)
			for _, d := range mustRead(t, f).Devices {
				var got, want string
				for _, use := range d.Uses {
					got += use.Detail
				}
				if d.Address == c.device {
					want = c.want
				}
				if got != want {
					t.Errorf("%s: uses %q, want %q", d.Address, got, want)
				}
			}
		})
	}
}
