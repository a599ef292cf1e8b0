package dump_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
)

// Read a topology that NCCL dumped. Any other of the formats would do as well.
func ExampleRead() {
	host, err := dump.Read(strings.NewReader(`
		<system version="1">
		  <cpu numaid="0">
		    <pci busid="0000:16:00.0" class="0x060400">
		      <pci busid="0000:18:00.0" class="0x030200" vendor="0x10de" device="0x2330"/>
		      <pci busid="0000:19:00.0" class="0x020700" vendor="0x15b3" device="0x1021"/>
		    </pci>
		  </cpu>
		</system>`))
	if err != nil {
		log.Fatal(err)
	}
	gpu, nic := host.OfKind(hostscan.KindGPU)[0], host.OfKind(hostscan.KindNIC)[0]
	fmt.Println(gpu.Address, "to", nic.Address, "is", host.Path(gpu.Address, nic.Address))
	if reason, lacks := host.Lacks(hostscan.FactMemory); lacks {
		fmt.Println("memory:", reason)
	}
	// Output:
	// 0000:18:00.0 to 0000:19:00.0 is PIX
	// memory: an NCCL topology does not record it
}
