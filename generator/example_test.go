package generator_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
)

func exampleHost() *hostscan.Host {
	saved, err := os.ReadFile("../examples/h200-8gpu-4nic.json")
	if err != nil {
		log.Fatal(err)
	}
	host, err := dump.Parse(saved)
	if err != nil {
		log.Fatal(err)
	}
	return host
}

// Plan a guest for the machine that this runs on, and write its domain.
func Example() {
	host, err := hostscan.Scan()
	if err != nil {
		log.Fatal(err)
	}
	plan, err := generator.New(host, generator.Spec{Name: "trainer", GPUs: 2})
	if err != nil {
		log.Fatal(err)
	}
	if err := os.WriteFile("trainer.xml", plan.DomainXML(), 0o644); err != nil {
		log.Fatal(err)
	}
}

// Read a host from a file. dump.Read tells the formats apart: a saved scan, hwloc's XML,
// lspci's output, NCCL's topology file, a tarball of sysfs, or an sos report.
func Example_sources() {
	for _, path := range []string{
		"../examples/gb200-4gpu.json", "../testdata/cases/gpu-vf.hwloc.xml", "../testdata/cases/nic-vf.lspci.txt",
	} {
		file, err := os.Open(path)
		if err != nil {
			log.Fatal(err)
		}
		host, err := dump.Read(file)
		if err := errors.Join(err, file.Close()); err != nil {
			log.Fatal(err)
		}
		_, lacksHugepages := host.Lacks(hostscan.FactHugepages)
		fmt.Printf("GPUs: %d, hugepages known: %t\n", len(host.OfKind(hostscan.KindGPU)), !lacksHugepages)
	}
	// Output:
	// GPUs: 4, hugepages known: true
	// GPUs: 4, hugepages known: false
	// GPUs: 1, hugepages known: false
}

// List a plan's devices, cells and pins.
func ExamplePlan_Layout() {
	plan, err := generator.New(exampleHost(), generator.Spec{
		Devices: []string{"gpu0", "gpu1", "nearest-nics"},
		VCPUs:   2,
		Memory:  128 * hostscan.GiB,
	})
	if err != nil {
		log.Fatal(err)
	}
	layout := plan.Layout()
	for _, device := range layout.Devices {
		fmt.Println(device.Host, "becomes", device.Guest)
	}
	for _, cell := range layout.Cells {
		fmt.Println("cell", cell.ID, "has", cell.Memory, "on host nodes", cell.Nodes)
		for _, vcpu := range cell.VCPUs {
			fmt.Println("vCPU", vcpu, "runs on host CPUs", layout.Pins[vcpu])
		}
	}
	// Output:
	// 0000:0a:00.0 becomes 0000:fd:00.0
	// 0000:17:00.0 becomes 0000:fe:00.0
	// 0000:18:00.0 becomes 0000:ff:00.0
	// cell 0 has 128 GiB on host nodes [0]
	// vCPU 0 runs on host CPUs [1]
	// vCPU 1 runs on host CPUs [2]
}

// Tell errors apart by their kind and the setting concerned.
func ExampleNew_problems() {
	_, err := generator.New(exampleHost(), generator.Spec{GPUs: 9})
	var problem guest.Problem
	if errors.As(err, &problem) && problem.Kind == guest.NoCapacity {
		fmt.Println("try a host with more", problem.Setting)
	}

	_, err = generator.New(exampleHost(), generator.Spec{Name: "a b", Switches: "all"})
	for _, problem := range guest.Problems(err) {
		fmt.Println(problem.Kind, problem.Setting)
	}
	// Output:
	// try a host with more gpus
	// bad-setting name
	// bad-setting switches
}

// Plan beside other guests: one that libvirt has, and one that was just planned.
func ExampleNew_neighbours() {
	host := exampleHost()
	xml, err := os.ReadFile("../testdata/cases/tenant-2gpu.xml") // as from virsh dumpxml
	if err != nil {
		log.Fatal(err)
	}
	defined, err := generator.ReadDomain(xml)
	if err != nil {
		log.Fatal(err)
	}
	neighbours := []*guest.Layout{defined}
	for _, name := range []string{"first", "second"} {
		plan, err := generator.New(host, generator.Spec{Name: name, GPUs: 2}, neighbours...)
		if err != nil {
			log.Fatal(err)
		}
		neighbours = append(neighbours, plan.Layout())
		fmt.Println(name, plan.Layout().Addresses())
	}
	// Output:
	// first [0000:3c:00.0 0000:44:00.0 0000:45:00.0]
	// second [0000:87:00.0 0000:8f:00.0 0000:90:00.0]
}

// A plan on a base keeps its isolation, unless the spec turns that off.
func ExampleNew_isolation() {
	host := exampleHost()
	isolated, err := generator.New(host, generator.Spec{GPUs: 1, Isolate: guest.On})
	if err != nil {
		log.Fatal(err)
	}
	for _, isolate := range []guest.Toggle{"", guest.Off} {
		plan, err := generator.New(host, generator.Spec{Base: isolated.DomainXML(), Isolate: isolate})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%q: %t\n", isolate, plan.Layout().Isolated())
	}
	// Output:
	// "": true
	// "off": false
}
