package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestExampleMatrixEqualsThePublishedOne(t *testing.T) {
	published := matrix(read(t, lab.Corpus(t, "issue380/host-smi.txt")))
	out, _ := newCLI(t).run(t, 0, "scan", "--from", example, "--format", "matrix")
	ours, rename := matrix(out), strings.NewReplacer("NIC2", "NIC0", "NIC3", "NIC1", "NIC4", "NIC2", "NIC5", "NIC3")
	compared := 0
	for cell, want := range published {
		if strings.HasPrefix(cell[0], "NIC") || strings.HasPrefix(cell[1], "NIC") {
			compared++
			if got := ours[[2]string{rename.Replace(cell[0]), rename.Replace(cell[1])}]; got != want {
				t.Errorf("%v is %q, published as %s", cell, got, want)
			}
		}
	}
	if compared != 80 {
		t.Errorf("compared %d cells, want 80", compared)
	}
}

// libvirt refuses a KVM domain where there is no KVM, so that one attribute is changed.
func TestCorpusGeneratesAndLibvirtDefinesIt(t *testing.T) {
	files := corpusFiles(t, "hwloc")
	vmtopo, daemon := newCLI(t), lab.StartLibvirtd(t)
	for i, file := range files {
		t.Run(file.name, func(t *testing.T) {
			host, args := open(t, file.path), []string{"generate", "--from", file.path}
			if foreign := host.Arch != "" && host.Arch != "x86_64"; foreign || file.gpus == "0" {
				if _, log := vmtopo.run(t, 2, args...); !strings.Contains(log, map[bool]string{true: host.Arch, false: "no compute GPU"}[foreign]) {
					t.Errorf("refused with %s", log)
				}
				return
			}
			if _, lacks := host.Lacks(hostscan.FactCores); lacks {
				args = append(args, "--vcpus", "16")
			}
			for _, mode := range []string{"auto", "mirror", "none"} {
				name := fmt.Sprint(mode, i)
				domain, _ := vmtopo.run(t, 0, append(args, "--switches", mode, "--name", name, "--disk", "/images/os.qcow2", "--cdrom", "/images/seed.iso")...)
				daemon.Virsh(t, "define", "--validate", tempFile(t, lab.Emulated(domain)))
				wantSameTree(t, domain, daemon.Virsh(t, "dumpxml", name))
				daemon.Virsh(t, "undefine", name)
			}
		})
	}
}

// wantSameTree checks that libvirt found the ports that it needed, and added none.
func wantSameTree(t *testing.T, generated, defined string) {
	t.Helper()
	if ours, theirs := strings.Count(generated, `<controller type="pci"`), strings.Count(defined, "<controller type='pci'"); ours != theirs {
		t.Errorf("%d PCI controllers became %d", ours, theirs)
	}
}
