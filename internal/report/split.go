package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/plan"
	"github.com/vmtopo/vmtopo/internal/plan/devices"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// Split is a host's guests, once their folders are written.
type Split struct {
	Host       *hostscan.Host
	Guests     []*guest.Layout
	Partitions []guest.Partition // Fabric Manager's list, if it decided the guests' GPUs
	OutDir     string
	Changed    bool // a file is new or differs
	Notes      []string
}

func (s Split) gpusOf(g *guest.Layout) []hostscan.Address {
	return topo.Addresses(topo.GPUs(g.HostDevices(s.Host)))
}

// Text gives a line for each guest, the GPUs that lack their nearest NIC, and the partitions to activate.
func (s Split) Text() string {
	var rows [][]string
	var withoutNIC []hostscan.Address
	name, nics := topo.NamesOf(s.Host), s.Host.OfKind(hostscan.KindNIC)
	// A list has no spaces, so that a row splits into its columns.
	column := func(devices []hostscan.Address) string {
		return cmp.Or(strings.ReplaceAll(name.ShortList(devices), " ", ""), "none")
	}
	for _, g := range s.Guests {
		rows = append(rows, []string{
			g.Name, column(s.gpusOf(g)), column(topo.Addresses(topo.NICs(g.HostDevices(s.Host)))),
			fmt.Sprint(g.CPU.Count), g.Memory().String(), cmp.Or(idset.Format(g.HostNodes()), "unbound"),
		})
		for _, gpu := range s.gpusOf(g) {
			if len(nics) > 0 && !slices.ContainsFunc(topo.Addresses(topo.Nearest(s.Host, gpu, nics)), g.Passes) {
				withoutNIC = append(withoutNIC, gpu)
			}
		}
	}
	text := aligned("GUEST\tGPUS\tNICS\tVCPUS\tMEMORY\tNODES", rows)
	if unused := plan.UnusedNodes(s.Host, s.Guests...); unused != "" {
		text += "\n" + unused
	}
	if len(withoutNIC) > 0 {
		text += "\nWithout their nearest NIC: " + name.List(withoutNIC) +
			".\nGuests can share a NIC once it has SR-IOV virtual functions.\n"
	}
	return text + s.nvlinkSteps()
}

func (s Split) nvlinkSteps() (text string) {
	if s.Partitions == nil {
		if len(s.Guests) == 1 || len(s.Host.OfKind(hostscan.KindFabric)) == 0 {
			return ""
		}
		return "\nWithout a partition, a guest's NVIDIA driver needs NVreg_NvLinkDisable=1, " +
			"or CUDA fails with error 802.\n"
	}
	var blockers []int
	for _, g := range s.Guests {
		blockers = append(blockers, devices.Blockers(s.Partitions, s.gpusOf(g))...)
	}
	if len(blockers) > 0 {
		text = "\nActive partitions overlap those of the guests. Deactivate them first, once no guest uses them:\n"
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(blockers))) {
		text += fmt.Sprintf("  fmpm -d %d\n", id)
	}
	text += "\nWith Fabric Manager in FABRIC_MODE=1 on the host, activate each guest's partition before it starts,\n" +
		"and again after each boot of the host:\n"
	for _, g := range s.Guests {
		if p := devices.PartitionOf(s.Partitions, s.gpusOf(g)); p != nil {
			text += fmt.Sprintf("  fmpm -a %d    # %s\n", p.ID, g.Name)
		}
	}
	return text
}

// SplitJSON is what split writes as JSON.
type SplitJSON struct {
	Header
	Changed bool         `json:"changed"`
	Guests  []splitGuest `json:"guests"`
	Notes   []string     `json:"notes"`
}

type splitGuest struct {
	Name      string         `json:"name"`
	Folder    string         `json:"folder"`
	Partition *int           `json:"partition,omitempty"`
	Devices   []splitDevice  `json:"devices"`
	VCPUs     int            `json:"vcpus"`
	Cores     int            `json:"cores"`
	CPUs      []hostscan.CPU `json:"cpus,omitempty"`
	Memory    uint64         `json:"memory"`
	Cells     []splitCell    `json:"cells"`
}

type splitDevice struct {
	Kind  hostscan.Kind    `json:"kind"`
	Host  hostscan.Address `json:"host"`
	Guest hostscan.Address `json:"guest"`
}

type splitCell struct {
	Node     *hostscan.NodeID `json:"node,omitempty"`
	Memory   uint64           `json:"memory"`
	PageSize uint64           `json:"page_size,omitempty"`
}

// JSON describes the guests for a program.
func (s Split) JSON() SplitJSON {
	var guests []splitGuest
	for _, g := range s.Guests {
		entry := splitGuest{
			Name: g.Name, Folder: filepath.Join(s.OutDir, g.Name),
			VCPUs: g.CPU.Count, Cores: g.Sockets * g.Cores, CPUs: g.HeldCPUs(), Memory: uint64(g.Memory()),
		}
		if p := devices.PartitionOf(s.Partitions, s.gpusOf(g)); p != nil {
			entry.Partition = &p.ID
		}
		for _, d := range g.Record.Devices {
			entry.Devices = append(entry.Devices, splitDevice{d.Kind, d.Host, d.Guest})
		}
		for _, claim := range g.Claims(s.Host) {
			entry.Cells = append(entry.Cells, splitCell{claim.Node, uint64(claim.Size), uint64(claim.PageSize)})
		}
		guests = append(guests, entry)
	}
	return SplitJSON{HeaderFor("split"), s.Changed, guests, append([]string{}, s.Notes...)}
}
