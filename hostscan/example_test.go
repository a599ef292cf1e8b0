package hostscan_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/vmtopo/vmtopo/hostscan"
)

// Find the NIC that shares a switch with each GPU of a saved scan.
func ExampleHost_Path() {
	saved, err := os.ReadFile("../examples/h200-8gpu-4nic.json")
	if err != nil {
		log.Fatal(err)
	}
	host, err := hostscan.ReadJSON(bytes.NewReader(saved))
	if err != nil {
		log.Fatal(err)
	}
	for i, gpu := range host.OfKind(hostscan.KindGPU) {
		for j, nic := range host.OfKind(hostscan.KindNIC) {
			if class := host.Path(gpu.Address, nic.Address); class == hostscan.PIX || class == hostscan.PXB {
				fmt.Printf("GPU%d NIC%d %s\n", i, j, class)
			}
		}
	}
	// Output:
	// GPU0 NIC0 PXB
	// GPU1 NIC0 PIX
	// GPU2 NIC1 PXB
	// GPU3 NIC1 PIX
	// GPU4 NIC2 PXB
	// GPU5 NIC2 PIX
	// GPU6 NIC3 PXB
	// GPU7 NIC3 PIX
}

func ExampleParseAddress() {
	address, err := hostscan.ParseAddress("00000000:1B:00.0") // as nvidia-smi prints it
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(address)
	// Output: 0000:1b:00.0
}

func ExampleParseSize() {
	size, err := hostscan.ParseSize("1.5T")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(size)
	// Output: 1536 GiB
}
