package hostprep

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/kernelfs"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/check/hostcheck"
	"github.com/vmtopo/vmtopo/internal/machine/holders"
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
	for _, c := range claims {
		p.planPool(c)
	}
}

func (p *planner) planPool(c claim) {
	node, subject := p.host.Node(c.Node), fmt.Sprint("node ", c.Node)
	has, exists := topo.Pool(node, c.PageSize)
	if reason, lacks := p.host.Lacks(hostscan.FactHugepages); lacks || exists && has.Free == nil {
		p.unknownf("%s needs %d free hugepages of %s, and how many it has is not known. %s",
			subject, c.Count, c.PageSize, reason)
		return
	}
	if !exists {
		p.refuse(finding.HugepagesFree, subject, "it offers no hugepages of "+c.PageSize.String(),
			finding.Advise("generate with other --hugepages"))
		return
	}
	after := has.Total + p.pagesWanted(c) - *has.Free
	if after <= has.Total {
		return
	}
	if node.Memory != nil && hostscan.Size(after)*c.PageSize > topo.RoomInPages(*node, c.PageSize) {
		observed := fmt.Sprintf("%d hugepages of %s, with those of other guests and other sizes, "+
			"would leave the host almost none of node %d's %s", after, c.PageSize, c.Node, *node.Memory)
		p.refuse(finding.HugepagesFree, subject, observed,
			finding.Advise("generate with less --memory, or revert another domain"))
		return
	}
	p.add(recorded{Pages: &pagesChange{c.pool, has.Total, after}})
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
			"reboot and run this again, or reserve them with the kernel arguments hugepagesz and hugepages", got)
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

// With this setting in qemu.conf, libvirt uses only the mounts that it lists.
var listedMounts = regexp.MustCompile(`(?m)^\s*hugetlbfs_mount\s*=`)

func whyLibvirtMissesMounts(tree kernelfs.FS) string {
	switch settings, _ := tree.Text("etc/libvirt/qemu.conf"); {
	case listedMounts.MatchString(settings):
		return "/etc/libvirt/qemu.conf sets hugetlbfs_mount"
	case len(holders.LibvirtDaemons(tree)) > 0 && !tree.Exists("run/systemd/system"):
		return "without systemd libvirt cannot be restarted to find it"
	}
	return ""
}

func (p *planner) planMounts() {
	if p.guest.Backing.Memfd {
		return
	}
	p.needs.Mounts = p.guest.PageSizes(p.host)
	for _, size := range p.needs.Mounts {
		k := p.host.Kernel
		if k == nil || k.HugepageMounts == nil {
			p.unknownf("the guest needs a hugetlbfs mount for pages of %s, and the mounts are not known", size)
			continue
		}
		if slices.Contains(k.HugepageMounts, size) {
			continue
		}
		mount := &mountChange{PageSize: size, Point: fmt.Sprintf("/dev/hugepages-%dM", size/hostscan.MiB)}
		if p.local == nil || p.local.missesMounts == "" {
			p.add(recorded{Mount: mount})
			continue
		}
		advice := fmt.Sprintf("add 'hugetlbfs %s hugetlbfs %s 0 0' to /etc/fstab, run 'mount %[1]s', "+
			"list it in hugetlbfs_mount if that is set, and restart libvirt", mount.Point, mount.options())
		p.refuse(finding.HugepagesMount, "the hugetlbfs mount for pages of "+size.String(),
			"it is missing, and "+p.local.missesMounts, finding.Advise(advice))
	}
}

// mountChange mounts hugetlbfs for one page size. libvirt looks for mounts only
// at its start, so its daemon is restarted after each change. Guests keep running.
type mountChange struct {
	PageSize hostscan.Size `json:"page_size"`
	Point    string        `json:"point"`
}

func (c mountChange) String() string {
	return fmt.Sprintf("hugetlbfs: a mount for pages of %s at %s, with a restart of libvirt's daemon",
		c.PageSize, c.Point)
}

func (c mountChange) options() string {
	return fmt.Sprintf("pagesize=%dM,nosuid,nodev,X-mount.mkdir", c.PageSize/hostscan.MiB)
}

func (c mountChange) apply(s sysfs) error {
	if err := s.Run("mount", "-t", "hugetlbfs", "-o", c.options(), "hugetlbfs", c.Point); err != nil {
		return err
	}
	return s.restartLibvirt()
}

func (c mountChange) undo(s sysfs) error {
	mounts, _ := s.Tree().Mounts()
	if slices.ContainsFunc(mounts, func(m kernelfs.Mount) bool { return m.Point == c.Point }) {
		if err := s.Run("umount", c.Point); err != nil {
			return err
		}
	}
	_ = s.Run("rmdir", c.Point) // an empty folder in /dev harms nothing
	// Otherwise libvirt would take the bare folder for the mount, and give a guest small pages.
	return s.restartLibvirt()
}

func (s sysfs) restartLibvirt() error {
	for _, daemon := range slices.Sorted(maps.Keys(holders.LibvirtDaemons(s.Tree()))) {
		// The daemon is ordered after the unit in which this may be running, and must not wait for it.
		// Nor may the restart spread to libvirt-guests.service, which would stop the guests.
		if err := s.Run("systemctl", "restart", "--job-mode=ignore-dependencies", daemon+".service"); err != nil {
			return err
		}
	}
	return nil
}
