// Package guestenv writes guest.env, which tells NCCL, NVSHMEM and MSCCL++
// which NIC serves which GPU, each by its own rules.
package guestenv

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Path is where the domain puts the file in its guest.
const Path = "/run/vmtopo/guest.env"

// Heading begins every such file that vmtopo wrote.
const Heading = "# Written by vmtopo."

const (
	maxNCCLEntries = 32
	maxMSCCLPPGPUs = 8 // its transports are IB0 to IB7
)

// Rails is a guest's NICs and their GPUs.
type Rails struct {
	// NICs are RDMA device names, in the order in which libibverbs lists them.
	NICs []string
	// ByGPU names each GPU's NIC, in the GPUs' address order.
	ByGPU []string
	// Mapping fixes each NVSHMEM process's NIC, where it would choose by distance.
	Mapping bool
}

// Name is what an RDMA device name must look like to go into a file that shells read.
var Name = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,62}$`)

// KernelNames predicts the names that Linux gives to ConnectX functions, which
// must be listed in the order in which it probes them. Other makers' devices get none.
func KernelNames(probed []hostscan.Device) map[hostscan.Address]string {
	names, next := map[hostscan.Address]string{}, map[string]int{}
	for _, d := range probed {
		kind := d.Kind()
		if d.ID.Vendor != hostscan.VendorMellanox || kind != hostscan.KindNIC && kind != hostscan.KindFabric {
			continue
		}
		driver := "mlx5"
		if id := d.ID.Device; id >= 0x1002 && id <= 0x1010 || id>>12 == 6 { // up to ConnectX-3
			driver = "mlx4"
		}
		names[d.Address] = fmt.Sprintf("%s_%d", driver, next[driver])
		next[driver]++
	}
	return names
}

// Variable is one setting, or with an empty Value the reason for its absence.
type Variable struct {
	Name, Value, Comment string
}

// Variables returns the settings for r.
func (r Rails) Variables() []Variable {
	if len(r.NICs) == 0 {
		return nil
	}
	variables := []Variable{r.nccl()}
	if len(r.ByGPU) == 0 {
		return variables
	}
	return append(append(variables, r.nvshmem()...), r.mscclpp())
}

func (r Rails) nccl() Variable {
	v := Variable{Name: "NCCL_IB_HCA"}
	if len(r.NICs) > maxNCCLEntries {
		v.Comment = fmt.Sprintf("NCCL_IB_HCA is not set: it takes %d names, and there are %d NICs.",
			maxNCCLEntries, len(r.NICs))
		return v
	}
	v.Comment = `NCCL. The second "=" asks for exact names; without it mlx5_1 also matches mlx5_10.`
	v.Value = "=" + strings.Join(r.NICs, ",")
	return v
}

// nvshmem leaves the choice to NVSHMEM unless a mapping is asked for. A mapping goes by a process's number
// on its node, so it puts jobs of one process a node, such as DeepEP's normal mode, all on the first NIC.
func (r Rails) nvshmem() []Variable {
	if !r.Mapping {
		const comment = "NVSHMEM. Each process takes the nearest of these to its GPU."
		return []Variable{{"NVSHMEM_HCA_LIST", strings.Join(r.NICs, ","), comment}}
	}
	// A mapping says only how many GPUs each NIC serves. NVSHMEM assigns the NICs in libibverbs order.
	var entries, assigned []string
	for _, nic := range r.NICs {
		served := list.Common(r.ByGPU, []string{nic})
		if len(served) > 0 {
			entries = append(entries, fmt.Sprintf("%s:1:%d", nic, len(served)))
			assigned = append(assigned, served...)
		}
	}
	if !slices.Equal(assigned, r.ByGPU) {
		const why = "NVSHMEM_HCA_PE_MAPPING is not set: the NICs are not in their GPUs' order, which no mapping\n" +
			"can express. NVSHMEM chooses by distance; or give each rank a one-entry NVSHMEM_HCA_LIST."
		return []Variable{{Name: "NVSHMEM_HCA_PE_MAPPING", Comment: why}}
	}
	return []Variable{
		{"NVSHMEM_ENABLE_NIC_PE_MAPPING", "1", "NVSHMEM. name:port:count, for one process a GPU, in GPU order."},
		{"NVSHMEM_HCA_PE_MAPPING", strings.Join(entries, ","), ""},
	}
}

func (r Rails) mscclpp() Variable {
	v := Variable{Name: "MSCCLPP_HCA_DEVICES", Comment: "MSCCL++. Entry n serves transport IBn, and so GPU n."}
	v.Value = strings.Join(r.ByGPU[:min(len(r.ByGPU), maxMSCCLPPGPUs)], ",")
	if len(r.ByGPU) > maxMSCCLPPGPUs {
		v.Comment += fmt.Sprintf(" It has %d transports, for %d GPUs here.", maxMSCCLPPGPUs, len(r.ByGPU))
	}
	return v
}

// File returns guest.env. It suits a shell, systemd's EnvironmentFile and a
// container's --env-file alike, so it has neither "export" nor quotes.
func (r Rails) File() []byte {
	var b strings.Builder
	b.WriteString(Heading + " In a shell: set -a; . " + Path + "; set +a\n")
	if len(r.NICs) == 0 {
		b.WriteString("# The guest has no RDMA NIC whose name is known, so there is nothing to set.\n")
	}
	for _, v := range r.Variables() {
		if v.Comment != "" {
			b.WriteString("\n# " + strings.ReplaceAll(v.Comment, "\n", "\n# ") + "\n")
		}
		if v.Value != "" {
			b.WriteString(v.Name + "=" + v.Value + "\n")
		}
	}
	return []byte(b.String())
}

// RailsOf arranges named NICs and their GPUs. All addresses are the guest's. It
// returns no rails unless every NIC has a usable name: a list with some left out
// would keep NCCL from the rest.
func RailsOf(
	nics []hostscan.Address, names map[hostscan.Address]string, nicOfGPU map[hostscan.Address]hostscan.Address,
) Rails {
	var r Rails
	for _, nic := range nics {
		if !Name.MatchString(names[nic]) {
			return Rails{}
		}
		r.NICs = append(r.NICs, names[nic])
	}
	for _, gpu := range slices.SortedFunc(maps.Keys(nicOfGPU), hostscan.Address.Compare) {
		if !slices.Contains(nics, nicOfGPU[gpu]) {
			return Rails{NICs: r.NICs}
		}
		r.ByGPU = append(r.ByGPU, names[nicOfGPU[gpu]])
	}
	return r
}
