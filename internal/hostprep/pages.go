package hostprep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/topo"
)

type pool struct {
	Node     hostscan.NodeID `json:"node"`
	PageSize hostscan.Size   `json:"page_size"`
}

func (p pool) file() string { return hostcheck.PoolFile(p.Node, p.PageSize) }

type claim struct {
	pool
	Count int `json:"count"`
}

// claimsOf leaves out memory that is bound to no single node.
func claimsOf(h *hostscan.Host, g *guest.Layout) (claims []claim, hasUnbound bool) {
	for _, m := range g.Claims(h) {
		switch {
		case m.PageSize == 0:
		case m.Node == nil:
			hasUnbound = true
		default:
			claims = append(claims, claim{pool{*m.Node, m.PageSize}, m.Pages()})
		}
	}
	return claims, hasUnbound
}

func (r requirements) claimed(at pool) (pages int) {
	for _, c := range r.Claims {
		if c.pool == at {
			pages += c.Count
		}
	}
	return pages
}

// planPages leaves enough free for this guest and for every other prepared one that has yet to start.
func (p *planner) planPages() {
	claims, hasUnbound := claimsOf(p.host, p.guest)
	if hasUnbound {
		p.notef("hugepages are left alone for memory that the domain binds to no single node")
	}
	p.needs.Claims = claims
	// Linux takes one list of nodes for each page size, and ignores a second.
	counts := map[hostscan.Size][]string{}
	var raised []*pagesChange
	for _, c := range claims {
		total, change := p.planPool(c)
		counts[c.PageSize] = append(counts[c.PageSize], fmt.Sprintf("%d:%d", c.Node, max(c.Count, total)))
		if change != nil {
			raised = append(raised, change)
		}
	}
	for _, c := range raised {
		nodes := strings.Join(counts[c.PageSize], ",")
		c.bootArguments = fmt.Sprintf("hugepagesz=%dM hugepages=%s", c.PageSize/hostscan.MiB, nodes)
		p.add(recorded{Pages: c})
	}
}

// planPool returns how many pages the pool is to have, and the change if that is more than it has.
func (p *planner) planPool(c claim) (total int, raise *pagesChange) {
	node, subject := p.host.Node(c.Node), fmt.Sprint("node ", c.Node)
	has, exists := topo.Pool(node, c.PageSize)
	if reason, lacks := p.host.Lacks(hostscan.FactHugepages); lacks || exists && has.Free == nil {
		p.unknownf("%s needs %d free hugepages of %s, and how many it has is not known. %s",
			subject, c.Count, c.PageSize, reason)
		return has.Total, nil
	}
	if !exists {
		p.refuse(finding.HugepagesFree, subject, "it offers no hugepages of "+c.PageSize.String(),
			finding.Advise("generate with other --hugepages"))
		return has.Total, nil
	}
	after := has.Total + p.pagesWanted(c) - *has.Free
	if after <= has.Total {
		return has.Total, nil
	}
	if node.Memory != nil && hostscan.Size(after)*c.PageSize > topo.RoomInPages(*node, c.PageSize) {
		observed := fmt.Sprintf("%d hugepages of %s, with those of other guests and other sizes, "+
			"would leave the host almost none of node %d's %s", after, c.PageSize, c.Node, *node.Memory)
		p.refuse(finding.HugepagesFree, subject, observed,
			finding.Advise("generate with less --memory, or revert another domain"))
		return has.Total, nil
	}
	return after, &pagesChange{pool: c.pool, Before: has.Total, After: after}
}

func (p *planner) pagesWanted(own claim) int {
	pages := own.Count
	if p.opts.Stopping != nil {
		held, _ := claimsOf(p.host, p.opts.Stopping)
		pages -= requirements{Claims: held}.claimed(own.pool)
	} else if p.running(p.guest.Name) {
		return 0
	}
	for _, other := range p.records.besides(p.guest.Name) {
		if !other.excludes(p.host, p.guest.Addresses()) && !p.running(other.Domain) {
			pages += other.claimed(own.pool)
		}
	}
	return pages
}

type pagesChange struct {
	pool
	Before int `json:"before"`
	After  int `json:"after"`

	bootArguments string // reserve all of the guest's pools of this page size
}

func (c pagesChange) String() string {
	return fmt.Sprintf("node %d: hugepages of %s from %d to %d", c.Node, c.PageSize, c.Before, c.After)
}

func (c pagesChange) apply(s sysfs) error {
	got, err := s.setPages(c.pool, c.After)
	if err == nil && got < c.After && s.defragment() == nil {
		got, err = s.setPages(c.pool, c.After)
	}
	if err == nil && got < c.After {
		err = fmt.Errorf("the kernel found only %d, since memory is in use or fragmented; "+
			"reboot and run this again, or from Linux 5.16 boot with the arguments %s", got, c.bootArguments)
	}
	return err
}

func (c pagesChange) undo(s sysfs) error {
	got, err := s.setPages(c.pool, c.Before)
	if err == nil && got > c.Before {
		err = fmt.Errorf("%d remain, since they are in use; stop what uses them", got)
	}
	return err
}

func (s sysfs) pages(at pool) (int, error) {
	n, ok := s.Tree().Int(at.file())
	if !ok {
		return 0, fmt.Errorf("cannot read /%s", at.file())
	}
	return n, nil
}

// setPages returns how many pages the pool has afterwards. The kernel reports no
// error when it finds fewer than were asked for. It also stops, just as silently,
// at any signal (set_max_huge_pages in mm/hugetlb.c), and so at the time limit.
// So only a write that gains nothing shows that there are no more.
func (s sysfs) setPages(at pool, count int) (int, error) {
	last := -1
	for {
		writeErr := s.put(at.file(), fmt.Sprint(count))
		if writeErr != nil && !errors.Is(writeErr, ErrTimedOut) {
			return 0, writeErr
		}
		got, err := s.pages(at)
		if err != nil || got == count {
			return got, err
		}
		if got > count || got <= last {
			return got, writeErr
		}
		last = got
	}
}

func (s sysfs) defragment() error {
	if err := s.put("proc/sys/vm/drop_caches", "3"); err != nil {
		return err
	}
	return s.put("proc/sys/vm/compact_memory", "1")
}
