package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/fleet/shape"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
)

// fleet compares n servers, after change has had each.
func fleet(t *testing.T, n int, change func(i int, h *hostscan.Host)) Result {
	var pool shape.Pool
	hosts := make([]Host, n)
	for i := range hosts {
		h := hosttest.Server(t)
		h.Maker, h.Product, h.Processor.Model, h.BIOS = "Acme", "G8", "Xeon", hostscan.BIOS{Vendor: "Acme", Version: "1"}
		h.Nodes[0].Memory = new(*h.Nodes[0].Memory - hostscan.Size(i)*hostscan.MiB)
		change(i, h)
		hosts[i] = Host{Name: fmt.Sprint("host", i), shape: pool.Of(h)}
	}
	return compare(hosts)
}

func loseNIC(h *hostscan.Host) {
	nic := hosttest.Nth(h, hostscan.KindNIC, 2).Address
	h.Devices = slices.DeleteFunc(h.Devices, func(d hostscan.Device) bool { return d.Address == nic })
}

func TestAnswers(t *testing.T) {
	for name, c := range map[string]struct {
		hosts  int
		change func(int, *hostscan.Host)
		status exit.Status
		begins string
	}{
		"alike": {50, func(int, *hostscan.Host) {}, exit.OK, "The 50 hosts are alike.\n"},
		"the first is odd": {50, func(i int, h *hostscan.Host) {
			if i == 0 {
				loseNIC(h)
			}
		}, exit.CheckFailed, "49 of 50 hosts are alike. The reference is host1.\nhost0 differs: it lacks a NIC [15b3:1021]: the reference's NIC2"},
		"two lost a DIMM": {5, func(i int, h *hostscan.Host) {
			if i > 2 {
				*h.Nodes[0].Memory -= 32*hostscan.GiB + hostscan.Size(i)*200*hostscan.MiB
			}
		}, exit.CheckFailed, "3 of 5 hosts are alike. The reference is host0.\n2 hosts (host3, host4) each differ: node 0 has 479.4 GiB"},
		"prepared": {3, func(i int, h *hostscan.Host) { h.Nodes[0].Hugepages[0].Total = i / 2 }, exit.CheckFailed,
			"2 of 3 hosts are alike. The reference is host0.\n" +
				"host2 differs in settings, not hardware: node 0 has 1 hugepage of 1 GiB, where the reference has none (set by prepare).\n"},
		"halves": {4, func(i int, h *hostscan.Host) { h.BIOS.Version = fmt.Sprint(i % 2) }, exit.CheckFailed,
			"There is no majority: at most 2 of 4 hosts are alike. The reference is one of those, host0.\n2 hosts (host1, host3) each differ"},
		"unknown is not equal": {2, func(i int, h *hostscan.Host) { h.BIOS.Version = []string{"", "1"}[i] }, exit.OK,
			"The 2 hosts are alike in what was compared.\nNot compared, or only in part, for host0 (bios): the source names no BIOS version.\n"},
		"a product without its maker": {2, func(_ int, h *hostscan.Host) { h.Maker, h.BIOS.Vendor = "", "" }, exit.OK,
			"The 2 hosts are alike in what was compared.\nNot compared, or only in part, for all hosts (product, bios): the source names no maker, no BIOS vendor.\n"},
		"the reference does not show it": {3, func(i int, h *hostscan.Host) {
			if h.BIOS.Version = []string{"", "1", "2"}[i]; i > 0 {
				h.Kernel = nil
			}
		}, exit.CheckFailed, "2 of 3 hosts are alike in what was compared. The reference is host0.\nhost2 differs from host1: its BIOS version is 2, not 1.\n"},
	} {
		t.Run(name, func(t *testing.T) {
			r := fleet(t, c.hosts, c.change)
			if status := exit.StatusOf(r.Err()); status != c.status || !strings.HasPrefix(r.Text(), c.begins) {
				t.Errorf("status %d:\n%s", status, r.Text())
			}
		})
	}
}

func TestTextStaysShortAndKeepsTheLostDevice(t *testing.T) {
	r := fleet(t, 200, func(i int, h *hostscan.Host) {
		h.BIOS.Version = fmt.Sprint(i)
		if i == 199 {
			loseNIC(h)
		}
	})
	text := r.Text()
	if len(r.Groups) != 200 || strings.Count(text, "\n") > 20 || !strings.Contains(text, "host199 differs:\n  it lacks a NIC") {
		t.Errorf("%d groups:\n%s", len(r.Groups), text)
	}
}

func TestNames(t *testing.T) {
	var got []string
	for _, h := range named([]string{"scans/a.json", "old/b.json", "new/b.json.gz", "ssh://root@c:22", "-", "ssh://u:secret@d", "ssh://d"}) {
		got = append(got, h.Name)
	}
	if want := []string{"a", "old/b.json", "new/b.json.gz", "c:22", "standard input", "ssh://u@d", "ssh://d"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
