// Package hostcheck says whether a host is ready for a domain. It only reads.
package hostcheck

import (
	"cmp"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/gpudirect"
	"github.com/vmtopo/vmtopo/internal/check/layoutcheck"
	"github.com/vmtopo/vmtopo/internal/libvirt/needs"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// ByPrepare is the remedy for what prepare mends.
const ByPrepare = "run 'vmtopo prepare --apply' with the same domain or flags"

const theHost = "the host"

type checker struct {
	*needs.Needs
	name  topo.Names
	stack Stack
}

// Run makes every check. A zero Stack skips those that need a daemon.
func Run(n *needs.Needs, stack Stack) finding.List {
	c := checker{n, topo.NamesOf(n.Host), stack}
	var changed finding.List
	if n.Plan != nil && !n.Drafted {
		changed = layoutcheck.Comparison{Host: n.Host, Plan: n.Plan}.Unchanged()
	}
	return slices.Concat(
		Listed(n), changed, c.present(), c.iommu(), c.remapping(), c.kernelArgs(), c.groups(),
		c.inUse(), c.holders(), c.drivers(), c.resets(), c.virtualFunctions(), c.guids(),
		gpudirect.CheckATS(n.Host, n.Devices, c.running()), gpudirect.CheckACS(n.Host, n.Devices, ByPrepare),
		c.links(), c.readRequests(), c.relaxedOrdering(), Fabric(n), c.peerToPeer(),
		c.memory(), c.hugepages(), c.hugepageMounts(), Window(n), c.addressWidth(),
		c.libvirtVersion(), c.qemuVersion(), c.firmwareVersion(), c.slowBoot(),
	)
}

// Listed says so where the source may have left devices out, which no other check would notice.
func Listed(n *needs.Needs) finding.List {
	if reason, lacks := n.Host.Lacks(hostscan.FactDevices); lacks {
		return skipped(finding.HostListed, "devices that the source may lack", reason)
	}
	return nil
}

// why returns the source's reason for lacking a fact.
func (c checker) why(f hostscan.Fact) string {
	reason, _ := c.Host.Lacks(f)
	return cmp.Or(reason, "the source does not record it")
}

func (c checker) lacks(f hostscan.Fact) bool {
	_, lacks := c.Host.Lacks(f)
	return lacks
}

// BeyondPrepare returns the findings that only the operator can mend: kernel
// arguments, firmware, and the hugetlbfs mount, which libvirt must restart to see.
func BeyondPrepare(n *needs.Needs) finding.List {
	c := checker{Needs: n, name: topo.NamesOf(n.Host)}
	return slices.Concat(c.iommu(), c.remapping(), c.kernelArgs(), gpudirect.CheckATS(n.Host, n.Devices, false), c.hugepageMounts())
}
