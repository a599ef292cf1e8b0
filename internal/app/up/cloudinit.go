package up

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/hostprep/seed"
	"github.com/vmtopo/vmtopo/internal/libvirt"
)

// The seed's files in the guest's folder. The digest of its inputs is secret too, since they may hold a short password.
const (
	seedImage  = "seed.iso"
	seedDigest = "seed.digest"
)

func (a *ascent) seedPath() string { return a.dir.Path(seedImage) }

func (a *ascent) readSeed() error {
	if len(a.Seed.SSHKeys) == 0 && a.Seed.UserData == "" && a.Seed.NetworkConfig == "" {
		return nil
	}
	if a.file.XML != nil {
		return exit.Inputf("a domain's file is taken as it is, so no seed can be added to it; give the file as --base")
	}
	read, err := seed.Read(a.Seed)
	a.seed = &read
	return err
}

// checkSeedMACs refuses a network config that waits for a virtual interface which the guest does not have.
// An address without QEMU's prefix may be that of a passed NIC.
func (a *ascent) checkSeedMACs(planned libvirt.Surroundings) {
	if a.seed == nil {
		return
	}
	defined, _ := libvirt.SurroundingsOf(a.Plan.DefaultBase, "") // a new guest has none
	a.refuseFor(a.seed.CheckMACs(slices.Concat(planned.MACs, defined.MACs)))
}

func (a *ascent) seedDigest() atomicfile.File {
	return atomicfile.File{Name: seedDigest, Data: []byte(a.seed.Digest() + "\n"), Mode: 0o600}
}

// seedIsStale reports whether a seed is asked for, and the guest's folder has none from the same inputs.
func (a *ascent) seedIsStale() bool {
	if a.seed == nil {
		return false
	}
	_, missing := os.Stat(a.seedPath())
	return !a.here() || missing != nil || !a.dir.Holds([]atomicfile.File{a.seedDigest()})
}

// writeSeed keeps a seed whose inputs are the same, so that cloud-init does not set the guest up again.
func (a *ascent) writeSeed(_ context.Context, apply bool) (result, error) {
	stale, r := a.seedIsStale(), idle()
	if stale {
		r = changing("write the cloud-init seed " + a.seedPath() + ", with which the guest sets itself up at its next start")
	}
	if !apply {
		return r, nil
	}
	if stale {
		image, err := a.seed.Image(a.guest.name, "vmtopo-"+strings.ToLower(rand.Text()))
		if err != nil {
			return result{}, err
		}
		// Until the new digest is there, the old one must not vouch for the image.
		if err := os.RemoveAll(a.dir.Path(seedDigest)); err != nil {
			return result{}, err
		}
		files := []atomicfile.File{{Name: seedImage, Data: image, Mode: 0o600}, a.seedDigest()}
		if err := atomicfile.WriteAll(string(a.dir), files); err != nil {
			return result{}, err
		}
	}
	return r, a.giveSeedToQEMU()
}

// giveSeedToQEMU lets QEMU's user, and no other, read the seed, whatever root's umask and libvirt's settings are.
func (a *ascent) giveSeedToQEMU() error {
	if a.security.QEMU == nil {
		return nil
	}
	const search = 0o011
	guests := filepath.Dir(string(a.dir))
	for _, dir := range []string{filepath.Dir(guests), guests, string(a.dir)} {
		info, err := os.Stat(dir)
		if err == nil {
			err = os.Chmod(dir, info.Mode()|search)
		}
		if err != nil {
			return err
		}
	}
	return os.Chown(a.seedPath(), int(a.security.QEMU.UID), -1)
}
