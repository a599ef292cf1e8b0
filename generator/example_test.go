package generator_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"github.com/vmtopo/vmtopo/generator"
	"github.com/vmtopo/vmtopo/hostscan"
)

// Plan a guest with two GPUs and their NIC, and see where it will find them.
func ExampleNew() {
	saved, err := os.ReadFile("../examples/h200-8gpu-4nic.json")
	if err != nil {
		log.Fatal(err)
	}
	host, err := hostscan.ReadJSON(bytes.NewReader(saved))
	if err != nil {
		log.Fatal(err)
	}
	plan, err := generator.New(host, generator.Spec{
		Name:    "trainer",
		Devices: []string{"gpu0", "gpu1", "nearest-nics"},
		Memory:  128 * hostscan.GiB,
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, device := range host.Devices {
		if address, passed := plan.GuestAddress(device.Address); passed {
			fmt.Println(device.Kind(), device.Address, "becomes", address)
		}
	}
	fmt.Println(bytes.Count(plan.DomainXML(), []byte("<hostdev ")), "hostdevs")
	// Output:
	// gpu 0000:0a:00.0 becomes 0000:fd:00.0
	// nic 0000:17:00.0 becomes 0000:fe:00.0
	// gpu 0000:18:00.0 becomes 0000:ff:00.0
	// 3 hostdevs
}
