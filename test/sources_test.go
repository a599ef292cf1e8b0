package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/testkit/hosttest"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestAHintFileWithoutClassesSaysSo(t *testing.T) {
	out, log := newCLI(t).run(t, 0, "scan", "--from", lab.Corpus(t, "nccl/aws-g5.xml"))
	if !strings.Contains(out, "does not say what kind") || !strings.Contains(log, "cannot tell GPUs from NICs") {
		t.Errorf("%s\n%s", out, log)
	}
}

func TestMatricesOfDumpsEqualThePublishedOnes(t *testing.T) {
	for _, c := range []struct {
		dump, published     string
		equal, undetermined int
	}{
		// Of the 12 verbs devices, two pairs are each one function in the file.
		{"nccl/dgx-a100.xml", "smi/dgx-a100-mlx5.txt", 2*8*12 + 12*11, 0},
		// The tree has no NUMA nodes, so NODE could as well be SYS.
		{"lspci/wrx90-2gpu.tv.txt", "smi/wrx90-2gpu-phb.txt", 4, 8},
	} {
		host := open(t, lab.Corpus(t, c.dump))
		at := addressesByName(host)
		equal, undetermined := 0, 0
		for cell, want := range matrix(read(t, lab.Corpus(t, c.published))) {
			a, okA := at[cell[0]]
			b, okB := at[cell[1]]
			switch got := host.Path(a, b); {
			case want == "X" || strings.HasPrefix(want, "NV") || !okA || !okB:
			case string(got) == want:
				equal++
			case got == hostscan.PathUnknown && want == "NODE":
				undetermined++
			default:
				t.Errorf("%s: %v is %s, published as %s", c.dump, cell, got, want)
			}
		}
		if equal != c.equal || undetermined != c.undetermined {
			t.Errorf("%s: %d cells equal and %d undetermined, want %d and %d", c.dump, equal, undetermined, c.equal, c.undetermined)
		}
	}
}

// addressesByName knows devices by the names that head nvidia-smi's columns.
func addressesByName(host *hostscan.Host) map[string]hostscan.Address {
	at := map[string]hostscan.Address{}
	for i, d := range host.OfKind(hostscan.KindGPU) {
		at[fmt.Sprint("GPU", i)] = d.Address
	}
	for i, d := range host.OfKind(hostscan.KindNIC) {
		at[fmt.Sprint("NIC", i)] = d.Address
		if d.RDMA != nil {
			for name := range strings.SplitSeq(d.RDMA.Name+"+"+d.Name, "+") {
				at[name] = d.Address
			}
		}
	}
	return at
}

func TestLspciListingGeneratesAndIsChecked(t *testing.T) {
	vmtopo, dump := newCLI(t), lab.Corpus(t, "lspci/dell-8h100-8cx7.vvv.txt")
	domain, _ := vmtopo.run(t, 0, "generate", "--from", dump, "--vcpus", "64", "--memory", "512G")
	dom := hosttest.DomainXML(t, []byte(domain))
	host, passed := open(t, dump), map[string]int{}
	for _, dev := range dom.Devices.Hostdevs {
		a := dev.SubsysPCI.Source.Address
		passed[host.Device(hostscan.Address{Bus: uint8(*a.Bus), Slot: uint8(*a.Slot), Function: uint8(*a.Function)}).ID.String()]++
	}
	if want := map[string]int{"10de:2330": 8, "15b3:1021": 8, "10de:22a3": 4}; !maps.Equal(passed, want) {
		t.Errorf("the domain has %v, want %v", passed, want)
	}

	out, _ := vmtopo.run(t, 1, "check", tempFile(t, domain), "--from", dump, "--format", "json")
	var report struct {
		Findings []struct{ ID, Status, Observed string }
	}
	if err := json.Unmarshal([]byte(out), &report); err != nil {
		t.Fatal(err)
	}
	ats := map[string]int{}
	for _, f := range report.Findings {
		if f.ID == "host.ats" {
			ats[f.Status+": "+f.Observed]++
		}
	}
	if want := map[string]int{"fail: it shows no ATS capability": 8}; !maps.Equal(ats, want) {
		t.Errorf("check reports %v, want %v", ats, want)
	}
}

func TestATarballOnStdin(t *testing.T) {
	vmtopo, path := newCLI(t), lab.Corpus(t, "sysfs/hwloc-nec-8ve-2ib.tar.bz2")
	want, _ := vmtopo.run(t, 0, "scan", "--from", path, "--format", "json")
	cmd := exec.CommandContext(t.Context(), string(vmtopo), "scan", "--from", "-", "--format", "json")
	cmd.Stdin = strings.NewReader(read(t, path))
	if got, err := cmd.Output(); err != nil || string(got) != want {
		t.Errorf("it reads otherwise than the file: %v", err)
	}
}

func TestScanOverSSHGivesThisMachinesDevices(t *testing.T) {
	vmtopo, sshd := newCLI(t), lab.StartSSHD(t)
	addresses := func(args ...string) (all []string) {
		out, _ := vmtopo.run(t, 0, append([]string{"scan", "--format", "json"}, args...)...)
		for _, d := range open(t, tempFile(t, out)).Devices {
			all = append(all, d.Address.String()+" "+d.ID.String()+" "+d.Driver)
		}
		return all
	}
	if here, there := addresses(), addresses("--from", "ssh://"+sshd.Host); strings.Join(here, "\n") != strings.Join(there, "\n") {
		t.Errorf("here %v, and by SSH %v", here, there)
	}
}

func TestABaseInLatin2KeepsItsDiskPath(t *testing.T) {
	domain, _ := newCLI(t).run(t, 0, "generate", "--from", hosttest.ExamplePath("h200-8gpu-4nic.json"), "--base", "../testdata/latin2.xml")
	if !strings.Contains(domain, "/images/łódź.qcow2") {
		t.Errorf("the disk has another path:\n%s", domain)
	}
}

func TestScanShowsMakerProductAndBIOSAndNoSerialNumber(t *testing.T) {
	f := hosttest.Sysfs(tinyHost(t))
	for file, text := range map[string]string{
		"sys_vendor": "Acme\x1b[2J", "bios_vendor": "Firmly", "bios_version": "2.1", "bios_date": "01/31/2025",
		"product_serial": "SECRET-1", "product_uuid": "SECRET-2", "board_serial": "SECRET-3",
	} {
		f.Put("sys/devices/virtual/dmi/id/"+file, "%s", text)
	}
	vmtopo, folder := newCLI(t), f.Write(t)
	tree, log := vmtopo.run(t, 0, "scan", "--from", folder)
	if !strings.HasPrefix(tree, "Acme, Invented,") || !strings.Contains(tree, "\nBIOS: Firmly 2.1 01/31/2025\n") || log != "" {
		t.Errorf("scan shows:\n%s\n%s", tree, log)
	}
	saved, _ := vmtopo.run(t, 0, "scan", "--from", folder, "--format", "json")
	if strings.Contains(tree+saved, "SECRET") {
		t.Errorf("a serial number shows:\n%s\n%s", tree, saved)
	}
}
