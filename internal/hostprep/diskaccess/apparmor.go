package diskaccess

import (
	"context"
	"os/exec"
	"strings"

	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/libvirt"
)

// profileHelpers are the places of the program with which libvirt writes each guest's AppArmor profile.
var profileHelpers = []string{"/usr/lib/libvirt/virt-aa-helper", "/usr/libexec/virt-aa-helper"}

// CheckAppArmor says so if libvirt would refuse to put a file into a guest's profile.
func CheckAppArmor(ctx context.Context, file libvirt.File) finding.List {
	for _, helper := range profileHelpers {
		// A helper that fails without the file too, or is not there, says nothing about it.
		if !accepts(ctx, helper, file) && accepts(ctx, helper) {
			const observed = "AppArmor keeps guests from it: " +
				"libvirt allows no file in a system folder, and no path with a double quote"
			remedy := finding.Advise("move it to " + imagesDir + " under a plain name, and name it there")
			return finding.List{finding.DiskAccess.Refusal("the guest's file "+file.Path, observed, remedy)}
		}
	}
	return nil
}

func accepts(ctx context.Context, helper string, files ...libvirt.File) bool {
	const uuid = "00000000-0000-4000-8000-000000000001"
	dryRun := exec.CommandContext(ctx, helper, "--dryrun", "--create", "--uuid", "libvirt-"+uuid)
	dryRun.Stdin = strings.NewReader(libvirt.DomainWithOnly(uuid, files))
	return dryRun.Run() == nil
}
