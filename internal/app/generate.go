package app

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/hostprep"
	"github.com/vmtopo/vmtopo/internal/libvirt"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// Generated is a plan, ready to be written.
type Generated struct {
	Layout *guest.Layout
	// Files are what --out-dir holds, the domain first.
	Files   []atomicfile.File
	Notes   []string
	Summary string
}

// Generate plans a guest, or reports every problem with the request at once.
func Generate(ctx context.Context, req PlanRequest) (Generated, error) {
	in, err := gather(ctx, req)
	if err != nil {
		return Generated{}, err
	}
	domain, err := in.plan()
	if err != nil {
		return Generated{}, err
	}
	files, err := in.files(domain)
	return Generated{
		Layout:  domain.Layout,
		Files:   files,
		Notes:   slices.Concat(in.notesOn(domain), domain.Notes.Texts()),
		Summary: plan.Summary(in.host, domain.Layout),
	}, err
}

// files returns what --out-dir holds, the domain first.
func (in *planInputs) files(domain *libvirt.Domain) ([]atomicfile.File, error) {
	// A base can hold a password anywhere, as in a QEMU argument or a credential, so every base counts.
	domainMode := fs.FileMode(0o644)
	if in.Base != nil {
		domainMode = 0o600
	}
	hostSettings, err := hostprep.HostSettings(in.host, domain.Layout)
	return []atomicfile.File{
		{Name: "domain.xml", Data: domain.XML, Mode: domainMode},
		{Name: "nccl-topo.xml", Data: domain.NCCLFile, Mode: 0o644},
		{Name: "guest.env", Data: domain.EnvFile, Mode: 0o644},
		{Name: "host-settings.json", Data: hostSettings, Mode: 0o644},
	}, err
}

// holdsPlan reports whether dir holds what files gives.
func holdsPlan(dir string) bool {
	_, noDomain := os.Stat(filepath.Join(dir, "domain.xml"))
	_, noSettings := os.Stat(filepath.Join(dir, "host-settings.json"))
	return noDomain == nil && noSettings == nil
}
