package cells

import (
	"math"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
	"github.com/vmtopo/vmtopo/internal/tenancy"
)

// NoRoom is the Shortfall of a guest that cannot be laid out at all.
const NoRoom = 101

// Shortfall returns the percentage of its vCPUs or of its memory, whichever is more,
// that req.Others cost the guest. The machine type's limits do not count.
func Shortfall(h *hostscan.Host, req Request) int {
	req.MaxVCPUs, req.NeedsIOMMU = math.MaxInt32, func(guest.Topology) bool { return false }
	log := &remark.Log{Tolerates: func(p remark.Problem) bool { return p.Kind == remark.UnknownSize }}
	got := Plan(h, req, log)
	if log.Err() != nil {
		return NoRoom
	}
	req.Others = tenancy.Promises{}
	alone := Plan(h, req, log)
	kept := min(float64(got.VCPUs())/float64(max(1, alone.VCPUs())), float64(got.Memory())/float64(max(1, alone.Memory())), 1)
	return int(100 * (1 - kept))
}
