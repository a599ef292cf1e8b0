package layoutcheck

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// order checks that GPUs and NICs keep the host's order by address, by which
// nvidia-smi and NCCL count, and in the order in which Linux finds and names them.
func (c comparison) order() finding.List {
	check := finding.Check{ID: finding.DeviceOrder, Expected: "the host's order"}
	devices, name := c.passed(), topo.NamesOf(c.host)
	byAddress := slices.SortedFunc(slices.Values(c.guest.Devices), func(a, b guest.Device) int { return a.Guest.Compare(b.Guest) })
	var ordered []string
	for _, kind := range []struct {
		subject string
		members []hostscan.Address
	}{{"the GPUs", topo.Addresses(topo.GPUs(devices))}, {"the NICs", topo.Addresses(topo.NICs(devices))}} {
		in := func(order []guest.Device) (hosts []hostscan.Address) {
			for _, p := range order {
				if slices.Contains(kind.members, p.Host) {
					hosts = append(hosts, p.Host)
				}
			}
			return hosts
		}
		switch {
		case len(kind.members) < 2:
		case !slices.Equal(in(byAddress), kind.members):
			check.Fail(kind.subject, "",
				"they are out of the host's order: by guest address they come as "+name.ShortList(in(byAddress)), finding.Regenerate)
		case !slices.Equal(in(c.guest.InScanOrder()), kind.members):
			check.Fail(kind.subject, "",
				"they are out of the host's order: Linux scans the last expander first, and so finds them as "+name.ShortList(in(c.guest.InScanOrder())),
				finding.Regenerate)
		default:
			ordered = append(ordered, kind.subject)
		}
	}
	if len(ordered) > 0 {
		check.Pass(strings.Join(ordered, " and "), "they are in the host's order")
	}
	return check.Findings()
}

var numberedName = regexp.MustCompile(`^mlx[45]_(\d+)$`)

// nicNames checks that a running guest's mlx5_N ascend in the host's order.
func (c comparison) nicNames() finding.List {
	check := finding.Check{ID: finding.NICNames, Expected: "mlx5_N ascending in the host's order"}
	var names []string
	for _, nic := range topo.NICs(c.passed()) {
		if d := c.inGuest(nic.Address); d != nil && d.RDMA != nil && numberedName.MatchString(d.RDMA.Name) {
			names = append(names, d.RDMA.Name)
		}
	}
	number := func(name string) int {
		n, _ := strconv.Atoi(numberedName.FindStringSubmatch(name)[1])
		return n
	}
	switch {
	case len(names) < 2:
	case slices.IsSortedFunc(names, func(a, b string) int { return cmp.Compare(number(a), number(b)) }):
		check.Pass("the NICs", "their names in the guest follow the host's order: "+strings.Join(names, ", "))
	default:
		check.Warn("the NICs", "",
			"their names in the guest do not follow the host's order, in which they are "+strings.Join(names, ", "),
			finding.Advise("NVSHMEM and NCCL before 2.29.7 go by this order; if device.order passes, the guest's driver probes in parallel"))
	}
	return check.Findings()
}
