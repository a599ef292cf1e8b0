package libvirt_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/libvirt"
)

func TestPersonalizeLeavesOnlyWhatLibvirtCannotChoose(t *testing.T) {
	const pci = "<address type='pci' bus='0x5' slot='0' function='1'/>"
	for _, test := range []struct{ devices, renewed, left string }{
		{"<interface type='ethernet'><mac address='M'/><target dev='t'/></interface>", "the MAC address M, the tap device t", ""},
		{"<interface type='ethernet'><mac address='M{n}'/><target dev='t' managed='no'/></interface>", "", "the MAC address M{n} the tap device t"},
		{"<interface type='bridge'><mac address='M'/><teaming type='persistent'/></interface>", "", "the MAC address M"},
		{"<interface type='hostdev'><source>" + pci + "</source></interface>", "", "the passed interface 0000:05:00.1"},
		{"<interface type='user'><ip address='I'/><portForward proto='tcp'><range start='22'/></portForward></interface>", "", "the forwarded TCP port 22"},
		{"<interface type='direct'><source dev='e' mode='bridge'/></interface>", "", ""},
		{"<interface type='direct'><source dev='e' mode='passthrough'/></interface>", "", "the passed interface e"},
		{"<graphics type='vnc' port='-1' websocket='5700'/>", "the graphics port 5700", ""},
		{"<graphics type='vnc' socket='/s'/>", "the socket /s", ""},
		{"<tpm><backend type='emulator'><source type='dir' path='/t'/></backend></tpm>", "the TPM state /t", ""},
		{"<tpm><backend type='passthrough'/></tpm>", "", "the TPM /dev/tpm0"},
		{"<serial type='tcp'><source mode='bind' service='23'/><log file='/l'/></serial>", "", "the file /l the TCP port 23"},
		{"<serial type='file'><source path='/dev/null'/></serial>", "", ""},
		{"<shmem name='s'/>", "", "the shared memory s"},
		{"<hostdev type='usb'><source><vendor id='1'/><product id='2'/></source></hostdev>", "", "the usb host device id=1 id=2"},
		{"<hostdev type='mdev'><source><address uuid='u'/></source></hostdev>", "", "the mdev host device uuid=u"},
		{"<disk><source file='/d'/><shareable/></disk>", "", ""},
		{"<disk><source protocol='nbd' name='d'><host name='h' port='1'/></source></disk>", "", "the writable disk nbd://h:1/d"},
	} {
		text, notes, err := libvirt.Personalize([]byte("<domain><devices>"+test.devices+"</devices></domain>"), "g", "{n}")
		renewed := strings.TrimPrefix(strings.Join(notes, "\n"), "--base: each guest gets its own in place of ")
		left := strings.Trim(fmt.Sprint(libvirt.Exclusives([]byte(text))), "[]")
		if err != nil || renewed != test.renewed || left != test.left {
			t.Errorf("%s: %v\nrenewed %q, want %q\nleft %q, want %q", test.devices, err, renewed, test.renewed, left, test.left)
		}
	}
}

func TestPersonalizeDropsTheBasesShareOfTheHost(t *testing.T) {
	text, _, err := libvirt.Personalize([]byte(`<domain><vcpu>4</vcpu><memory>9</memory><numatune/>
		<metadata><plan xmlns='https://github.com/vmtopo/vmtopo'><intent device='gpu0' vcpus='4' nodes='1' switches='none'/><device/></plan></metadata>
		<cpu><numa><cell memAccess='shared'/></numa></cpu></domain>`), "g", "{n}")
	for _, gone := range []string{"vcpu", "<memory>", "numa", "device", "nodes"} {
		if err != nil || strings.Contains(text, gone) {
			t.Errorf("%s is left (%v):\n%s", gone, err, text)
		}
	}
	if !strings.Contains(text, "switches='none'") || !strings.Contains(text, `<access mode="shared"/>`) {
		t.Errorf("a setting is lost:\n%s", text)
	}
}
