package lspci

import (
	"fmt"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
)

func virtualFunctions(h *hostscan.Host) (lines []string) {
	for _, d := range h.Devices {
		if d.PF != nil {
			lines = append(lines, fmt.Sprint(d.Address, " ", d.Kind(), " ", d.PF))
		}
	}
	return lines
}

func TestVirtualRegionsTellVirtualFunctions(t *testing.T) {
	const invented = `00:01.0 PCI bridge: Intel Corporation Device 352a
	Flags: fast devsel
	Bus: primary=00, secondary=01, subordinate=01, sec-latency=0

01:00.0 Non-Volatile memory controller: Samsung Electronics Co Ltd NVMe SSD Controller PM173X
	Flags: fast devsel
	Memory at c0000000 (64-bit, non-prefetchable) [size=32K]
	Expansion ROM at c0100000 [virtual] [disabled] [size=64K]

01:00.1 Non-Volatile memory controller: Samsung Electronics Co Ltd NVMe SSD Controller PM173X
	Flags: fast devsel
	%s

`
	virtual := []string{"0000:01:00.1 nvme 0000:01:00.0"}
	for region, want := range map[string][]string{
		"Memory at c0008000 (64-bit, non-prefetchable) [virtual] [size=32K]": virtual,
		"[virtual] Memory at c0008000 (64-bit, non-prefetchable) [size=32K]": virtual, // as an older lspci has it
		"Memory at c0008000 (64-bit, non-prefetchable) [size=32K]":           nil,
	} {
		equal(t, want, virtualFunctions(parse(t, fmt.Sprintf(invented, region))))
	}
}

func TestVirtualFunctionsInATree(t *testing.T) {
	const invented = `-[0000:00]-+-01.0-[01]--+-00.0  NVIDIA Corporation GA102GL [RTX A5000]
           |            +-00.1  NVIDIA Corporation GA102 High Definition Audio Controller
           |            +-00.4  NVIDIA Corporation GA102GL [RTX A5000]
           |            \-01.0  NVIDIA Corporation GA102GL [RTX A5000]
           +-02.0-[02]--+-00.0  Advanced Micro Devices, Inc. [AMD/ATI] Device 74a1
           |            +-02.0  Advanced Micro Devices, Inc. [AMD/ATI] Device 74b5
           |            \-02.1  Advanced Micro Devices, Inc. [AMD/ATI] Device 74b5
           \-03.0-[03]--+-00.0  Mellanox Technologies MT2910 Family [ConnectX-7]
                        +-00.1  Mellanox Technologies MT2910 Family [ConnectX-7]
                        \-00.2  Mellanox Technologies ConnectX Family mlx5Gen Virtual Function
`
	equal(t, []string{
		"0000:01:00.4 gpu 0000:01:00.0", "0000:01:01.0 gpu 0000:01:00.0",
		"0000:02:02.0 gpu 0000:02:00.0", "0000:02:02.1 gpu 0000:02:00.0",
		"0000:03:00.2 nic 0000:03:00.0",
	}, virtualFunctions(parse(t, invented)))
}
