package plan_test

import (
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/plantest"
)

func TestWindow(t *testing.T) {
	window := func(h *hostscan.Host, spec guest.Spec) hostscan.Size {
		size := planOn(t, h, spec).guest.Window
		return size
	}
	example := hosttest.Example(t)
	if got := window(example, guest.Spec{}); got != 8*hostscan.TiB {
		t.Errorf("eight 256 GiB BARs get %s", got)
	}
	if got := window(example, guest.Spec{BARSize: 512 * hostscan.GiB}); got != 16*hostscan.TiB {
		t.Errorf("eight 512 GiB BARs get %s", got)
	}
	plantest.WantAll(t, refusal(t, example, guest.Spec{BARSize: hostscan.TiB}), "32 TiB, beyond OVMF's limit of 16 TiB")
	example.Processor.AddressBits = 43
	plantest.WantAll(t, refusal(t, example, guest.Spec{}), "address width of 44 bits, and the host's CPUs have 43")

	// A window of 512 GiB would start at 512 GiB, and cross the range that AMD reserves.
	one, amd := guest.Spec{Devices: []string{"gpu0"}, Memory: 64 * hostscan.GiB}, plantest.BigAMD(t)
	if intel, onAMD := window(hosttest.Server(t), one), window(amd, one); intel != 512*hostscan.GiB || onAMD != hostscan.TiB {
		t.Errorf("one GPU gets %s on Intel and %s on AMD", intel, onAMD)
	}
	plantest.WantAll(t, refusal(t, amd, guest.Spec{Machine: "pc-q35-6.2"}), "--machine q35, with QEMU 7.1 or later")
}

func TestTheNodeThatLimitsEveryCellIsNamed(t *testing.T) {
	h := hosttest.Example(t)
	h.Nodes[1].Cores = h.Nodes[1].Cores[:3]
	plantest.WantAll(t, planOn(t, h, guest.Spec{}).notes, "host node 1 offers this guest only 2 where another offers 23")
}

func TestGuestsWithDifferentGPUsGetDifferentCores(t *testing.T) {
	h, owner := hosttest.Server(t), map[hostscan.CPU]string{}
	for _, gpu := range []string{"gpu0", "gpu1", "gpu2", "gpu3"} {
		for _, cpus := range planOn(t, h, guest.Spec{Devices: []string{gpu}}).guest.Pins {
			if other, taken := owner[cpus[0]]; taken {
				t.Errorf("CPU %d goes to both %s and %s", cpus[0], other, gpu)
			}
			owner[cpus[0]] = gpu
		}
	}
	if len(owner) != 32 {
		t.Errorf("the guests get %d of the 32 CPUs that the host can spare", len(owner))
	}
}

func TestSummaryNamesEachGPUAndItsNIC(t *testing.T) {
	h := hosttest.Example(t)
	plantest.WantAll(t, plan.Summary(h, planOn(t, h, guest.Spec{}).guest), "8 GPUs, 4 NICs", "GPU7  0000:c2:00.0", "NIC3 (0000:c1:00.0)")
}

func TestNodesChoosesTheCells(t *testing.T) {
	for _, c := range []struct{ nodes, devices, want string }{
		{"", "gpus", "0-3"}, {"gpus", "gpus", "0,2"}, {"", "gpu0", "0"}, {"socket", "gpu0", "0-1"}, {"socket", "gpu7", "2-3"}, {"0,3", "gpu0", "0,3"},
	} {
		p := planOn(t, hosttest.Example(t), guest.Spec{Nodes: guest.Nodes(c.nodes), Devices: []string{c.devices}})
		if got := idset.Format(p.guest.HostNodes()); got != c.want {
			t.Errorf("--nodes %q with %s gives the nodes %s, want %s", c.nodes, c.devices, got, c.want)
		}
	}
	for nodes, want := range map[guest.Nodes]string{"1": "give --nodes 0-1", "0,9": "nodes 0-3", "near": "gpus, socket, or a list"} {
		plantest.WantAll(t, refusal(t, hosttest.Example(t), guest.Spec{Nodes: nodes, Devices: []string{"gpu0"}}), want)
	}
}

func TestGuestsOnOneSocketShareItsGPULessNode(t *testing.T) {
	owners := map[hostscan.CPU]string{}
	for _, gpus := range []string{"gpu0,gpu1", "gpu2", "gpu3"} {
		for _, cpus := range planOn(t, hosttest.Example(t), guest.Spec{Nodes: "socket", Devices: []string{gpus}}).guest.Pins {
			if other, taken := owners[cpus[0]]; taken {
				t.Fatalf("CPU %d goes to the guests of %s and %s", cpus[0], other, gpus)
			}
			owners[cpus[0]] = gpus
		}
	}
	if len(owners) != 40 {
		t.Errorf("the guests have %d of the socket's 48 cores", len(owners))
	}
}
