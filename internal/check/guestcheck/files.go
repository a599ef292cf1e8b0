package guestcheck

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl/guestenv"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// NCCLFile returns the topology file that NCCL would read on the machine.
func (m *Machine) NCCLFile() (text string, exists bool) {
	text, exists = m.sections["nccl-file"]
	return text, exists
}

// GuestEnv returns the machine's guest.env.
func (m *Machine) GuestEnv() (text string, exists bool) {
	text, exists = m.sections["guest-env"]
	return text, exists
}

// Rails arranges the NICs under the names that the machine really gives them.
// nicOfGPU is by the machine's own addresses.
func (m *Machine) Rails(nicOfGPU map[hostscan.Address]hostscan.Address) guestenv.Rails {
	names := map[hostscan.Address]string{}
	for _, nic := range m.nics {
		if nic.RDMA != nil {
			names[nic.Address] = nic.RDMA.Name
		}
	}
	// ibv_devices shows libibverbs' order. Without it, mlx5_2 comes before mlx5_10,
	// and names of any other form follow their addresses.
	verbs, nics := strings.Fields(m.sections["verbs"]), topo.Addresses(m.nics)
	slices.SortFunc(nics, func(a, b hostscan.Address) int {
		order := cmp.Compare(slices.Index(verbs, names[a]), slices.Index(verbs, names[b]))
		if order == 0 && strings.HasPrefix(names[a], "mlx") && strings.HasPrefix(names[b], "mlx") {
			order = cmp.Or(cmp.Compare(len(names[a]), len(names[b])), cmp.Compare(names[a], names[b]))
		}
		return cmp.Or(order, a.Compare(b))
	})
	return guestenv.RailsOf(nics, names, nicOfGPU)
}
