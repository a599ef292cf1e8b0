package runner

import (
	"os"
	"strings"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/runner/verbs"
)

func takeInventory(ncclPath string) messages.Inventory {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	inventory := messages.Inventory{Identity: strings.TrimSpace(string(boot)) + " " + network}
	gpus, err := listGPUs()
	inventory.GPUs, inventory.CUDAError = gpus, messages.ProblemOf(err)
	nccl, err := openNCCL(ncclPath)
	inventory.NCCLError = messages.ProblemOf(err)
	if err == nil {
		inventory.NCCLPath, inventory.NCCLVersion = nccl.path, nccl.version()
	}
	ports, err := verbs.Open()
	inventory.VerbsError = messages.ProblemOf(err)
	for _, port := range ports {
		inventory.Ports = append(inventory.Ports, port.Port)
	}
	return inventory
}

func listGPUs() ([]messages.GPU, error) {
	cuda, err := openCUDA()
	if err != nil {
		return nil, err
	}
	var count int32
	if err := cuda.check("cuDeviceGetCount", cuda.deviceCount(&count)); err != nil {
		return nil, err
	}
	gpus := make([]messages.GPU, count)
	for i := range gpus {
		if _, gpus[i].Address, err = cuda.find(messages.GPUNumber(i)); err != nil {
			return nil, err
		}
	}
	return gpus, nil
}
