package layoutcheck

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// order checks that GPUs and NICs keep the host's order by address, by which
// nvidia-smi and NCCL count, and in the order in which Linux finds and names them.
func (c *comparison) order() finding.List {
	hostAddress := func(d guest.Device) hostscan.Address { return d.Host }
	byGuest := func(a, b guest.Device) int { return a.Guest.Compare(b.Guest) }
	byAddress := list.Map(slices.SortedFunc(slices.Values(c.guest.Devices), byGuest), hostAddress)
	byScan := list.Map(c.guest.InScanOrder(), hostAddress)
	check := finding.Check{ID: finding.DeviceOrder}
	var ordered []string
	judge := func(subject string, members []hostscan.Address) {
		const out = "they are out of the host's order: "
		switch numbered, found := list.Common(byAddress, members), list.Common(byScan, members); {
		case len(members) < 2:
		case !slices.Equal(numbered, members):
			check.Fail(subject, "", out+"by guest address they come as "+c.name.ShortList(numbered), finding.Regenerate)
		case !slices.Equal(found, members):
			observed := out + "Linux scans the last expander first, and so finds them as " + c.name.ShortList(found)
			check.Fail(subject, "", observed, finding.Regenerate)
		default:
			ordered = append(ordered, subject)
		}
	}
	judge("the GPUs", topo.Addresses(c.gpus))
	judge("the NICs", topo.Addresses(c.nics))
	if len(ordered) > 0 {
		check.Pass(strings.Join(ordered, " and "), "they are in the host's order")
	}
	return check.Findings()
}

func (c *comparison) nicNames() finding.Outcome {
	numberedName := regexp.MustCompile(`^mlx[45]_(\d+)$`)
	var names []string
	var numbers []int
	for _, nic := range c.nics {
		seen := c.inGuest(nic.Address)
		if seen == nil || seen.RDMA == nil {
			continue
		}
		if match := numberedName.FindStringSubmatch(seen.RDMA.Name); match != nil {
			n, _ := strconv.Atoi(match[1]) // they are digits
			names, numbers = append(names, match[0]), append(numbers, n)
		}
	}
	switch {
	case len(names) < 2:
		return finding.Outcome{}
	case slices.IsSorted(numbers):
		return finding.Met
	}
	return finding.Warn.As("in the host's order, their names in the guest are %s",
		strings.Join(names, ", ")).
		Advise("NVSHMEM and NCCL before 2.29.7 go by this order; " +
			"if device.order passes, the guest's driver probes in parallel")
}
