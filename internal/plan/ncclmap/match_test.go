package ncclmap

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// sides is an invented host, and a flat guest that has its cards in reverse order.
type sides struct{ host, guest *hostscan.Host }

// newSides has three GPUs with serial numbers, and three NIC functions with GUIDs. NIC0 and NIC1 are one card.
func newSides(t *testing.T) sides {
	t.Helper()
	h := hosttest.New(hosttest.TwoSockets).RootBus(0, hosttest.Switch(hosttest.GPU(), hosttest.NIC(2))).
		RootBus(1, hosttest.Switch(hosttest.GPU(), hosttest.NIC(1)), hosttest.GPU()).Host(t)
	guest := &hostscan.Host{Nodes: []hostscan.Node{{}}}
	for _, d := range slices.Backward(where(h, inFile)) {
		if d.Kind() == hostscan.KindGPU {
			d.SerialDigests.Express = d.Address.String()
		}
		guest.Devices = append(guest.Devices, hostscan.Device{
			Address: hostscan.Address{Bus: uint8(len(guest.Devices) + 1)}, Class: d.Class, ID: d.ID, SerialDigests: d.SerialDigests, RDMA: d.RDMA,
		})
	}
	if err := guest.Normalize(); err != nil {
		t.Fatal(err)
	}
	return sides{h, guest}
}

func gpu(h *hostscan.Host, n int) *hostscan.Device { return hosttest.Nth(h, hostscan.KindGPU, n) }
func nic(h *hostscan.Host, n int) *hostscan.Device { return hosttest.Nth(h, hostscan.KindNIC, n) }

func setSerials(h *hostscan.Host, digests ...string) {
	for n, digest := range digests {
		gpu(h, n).SerialDigests.Express = digest
	}
}

// onVFIO takes the GUIDs from the host, and gives each card the serial number of its vital product data.
func (s sides) onVFIO() {
	for n, card := range []string{"a", "a", "b"} {
		nic(s.host, n).RDMA, nic(s.host, n).SerialDigests.VPD, nic(s.guest, 2-n).SerialDigests.VPD = nil, card, card
	}
}

func TestMatching(t *testing.T) {
	const reversed = "6 5 4 3 2 1"
	noSerials := func(s sides) { setSerials(s.guest, "", "", "") }
	for name, c := range map[string]struct {
		edit  func(sides)
		maps  string
		buses string // the guest's, in the host's order; "" for an error
		says  string // in the error or the notes
	}{
		"by identity":        {buses: reversed, says: "3 devices by GUID"},
		"NICs on vfio-pci":   {edit: sides.onVFIO, buses: "6 4 5 3 2 1", says: "6 devices by serial number"},
		"never by order":     {edit: noSerials, says: "--map HOST=0000:01:00.0 --map HOST=0000:03:00.0 --map HOST=0000:06:00.0\n"},
		"maps, and the last": {edit: noSerials, maps: "GPU0=gpu2 gpu1=03:00.0", buses: reversed, says: "1 device as the only card"},
		"one map too few":    {edit: noSerials, maps: "gpu0=gpu2", says: "--map HOST=0000:01:00.0 --map HOST=0000:03:00.0\n"},
		"a map repeated":     {maps: "gpu0=gpu2 gpu0=gpu2 mlx5_2=mlx5_2", buses: reversed, says: "2 devices by --map"},
		"a shared serial":    {edit: func(s sides) { setSerials(s.host, "x", "x"); setSerials(s.guest, "", "", "x") }, says: "order proves nothing"},
		"one serial for all": {edit: func(s sides) { setSerials(s.host, "x"); setSerials(s.guest, "x", "x", "x") }, says: "order proves nothing"},
		"GUIDs of zeros": {edit: func(s sides) {
			for n := range 3 {
				nic(s.host, n).RDMA, nic(s.guest, n).RDMA = nil, nil
			}
			nic(s.host, 0).RDMA, nic(s.guest, 0).RDMA = &hostscan.RDMA{GUID: "0000:0000"}, &hostscan.RDMA{GUID: "0000:0000"}
		}, says: "--map HOST=0000:02:00.0 --map HOST=0000:04:00.0 --map HOST=0000:05:00.0"},
		"another host's card": {edit: func(s sides) { setSerials(s.guest, "x") }, says: "check that --from is this guest's host"},
		"a like host, mapped": {edit: func(s sides) { setSerials(s.guest, "x") }, maps: "gpu2=gpu0", buses: reversed, says: "although their serial"},
		"a partial host": {edit: func(s sides) { setSerials(s.guest, ""); s.host.AddGap("cut", hostscan.FactDevices) },
			says: "--map HOST=0000:01:00.0\n"},
		"another model":          {edit: func(s sides) { gpu(s.guest, 0).ID.Device++ }, says: "more devices of the model 10de:2331"},
		"a map against a serial": {maps: "gpu0=gpu0", says: "has the serial number of the host's 0001:05:00.0"},
		"a map against a GUID":   {maps: "nic2=nic2", says: "has the GUID of the host's 0000:04:00.0"},
		"a map of two models":    {maps: "gpu0=nic0", says: "is a 10de:2330 (gpu), but the guest's"},
		"a host's device twice":  {edit: noSerials, maps: "gpu0=gpu0 gpu0=gpu1", says: "name one device twice"},
		"a guest's device twice": {edit: noSerials, maps: "gpu0=gpu0 gpu1=gpu0", says: "name one device twice"},
		"a map takes another's":  {edit: func(s sides) { setSerials(s.guest, "") }, maps: "gpu0=gpu0", says: "by serial number name one device twice"},
		"no such card":           {maps: "gpu0=gpu3", says: `in the guest, there is no card "gpu3"`},
		"a bridge":               {maps: "0000:01:00.0=gpu0", says: "on the host, there is no card"},
		"half a map":             {maps: "gpu0", says: "give HOST=GUEST"},
		"an emulated NIC": {edit: func(s sides) {
			virtio := hostscan.Device{Address: hostscan.Address{Bus: 9}, Class: 0x0200, ID: hostscan.ID{Vendor: 0x1af4, Device: 0x1041}}
			s.guest.Devices = append(s.guest.Devices, virtio)
		}, buses: reversed},
		"a passed Ethernet card": {edit: func(s sides) {
			card := hostscan.Device{Address: hostscan.Address{Bus: 0xf0}, Class: 0x0200, ID: hostscan.ID{Vendor: 0x8086, Device: 0x1593}}
			s.host.Devices = append(s.host.Devices, card)
			s.guest.Devices = append(s.guest.Devices, card)
		}, buses: reversed, says: "leaves out the guest's Ethernet"},
		"no GPU":              {edit: func(s sides) { s.guest.Devices = s.guest.Devices[1:2] }, says: "none of the host's GPUs"},
		"a NIC in slot 5":     {edit: func(s sides) { nic(s.guest, 0).Address.Slot = 5 }, buses: reversed, says: "NCCL_IB_MERGE_VFS=0"},
		"a NIC as function 1": {edit: func(s sides) { nic(s.guest, 0).Address.Function = 1 }, buses: reversed, says: "cannot place the NIC at 0000:02:00.1"},
	} {
		s := newSides(t)
		if c.edit != nil {
			c.edit(s)
		}
		m, err := Match(s.host, s.guest, strings.Fields(c.maps))
		said, buses := fmt.Sprint(err), ""
		if err == nil {
			said = strings.Join(m.Notes(), "\n")
		}
		for _, p := range m.pairs {
			buses += fmt.Sprint(" ", p.guest.Address.Bus)
		}
		if strings.TrimSpace(buses) != c.buses || !strings.Contains(said, c.says) {
			t.Errorf("%s: buses%s, want %q and %q in:\n%s", name, buses, c.buses, c.says, said)
		}
	}
}

func TestTheSerialNumbersOfARealServer(t *testing.T) {
	dell := lab.Corpus(t, "lspci/dell-8h100-8cx7.vvv.txt")
	// Each H100 has its own. The NICs' were all replaced with one word before the listing was published.
	read := func() *hostscan.Host { return must(dump.Read(bytes.NewReader(must(os.ReadFile(dell))))) }
	_, err := Match(read(), read(), nil)
	if said := fmt.Sprint(err); strings.Contains(said, "GPU") || strings.Count(said, "--map HOST=") != 12 {
		t.Error(said)
	}
}
