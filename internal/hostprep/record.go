package hostprep

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/filelock"
	"github.com/vmtopo/vmtopo/internal/topo"
)

// StateDir holds the records. It is in /run because a reboot undoes the changes too.
const StateDir = "/run/vmtopo/prepare"

const (
	recordFormat  = "vmtopo-prepare"
	recordVersion = 1
)

// record is what was changed for one domain, and what that domain counts on.
type record struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Domain  string `json:"domain"`
	// Devices, Ports, Claims and Mounts are what the domain needs, whoever set it up. They keep
	// another domain's run from counting, or undoing, the same thing.
	Devices  []hostscan.Address `json:"devices"`
	Ports    []hostscan.Address `json:"ports"`              // with Direct Translated; every port above a device needs isolation
	Isolated bool               `json:"isolated,omitempty"` // no port above a device may have Direct Translated
	Claims   []claim            `json:"hugepages"`
	Mounts   []hostscan.Size    `json:"hugetlbfs,omitempty"` // the page sizes for which it needs a mount
	Changes  []change           `json:"changes"`
}

type claim struct {
	pool
	Count int `json:"count"`
}

// Store keeps records.
type Store interface {
	// Lock waits until no other run has the store.
	Lock(ctx context.Context, notes io.Writer) (unlock func(), err error)
	Load() (map[string][]byte, error)
	// Save replaces one record at once, or with nil removes it.
	Save(domain string, data []byte) error
}

// Dir is a Store in a folder.
type Dir string

// lockLimit leaves a unit that waits at boot the time to say so, before systemd ends it.
const lockLimit = 10 * time.Minute

// Lock implements Store.
func (d Dir) Lock(ctx context.Context, notes io.Writer) (func(), error) {
	return filelock.TakeForProcess(ctx, filepath.Join(string(d), "lock"), lockLimit, notes, "another run of prepare to end")
}

// Load implements Store.
func (d Dir) Load() (map[string][]byte, error) {
	paths, err := filepath.Glob(filepath.Join(string(d), "*.json"))
	files := map[string][]byte{}
	for _, path := range paths {
		if files[path], err = os.ReadFile(path); err != nil {
			break
		}
	}
	return files, err
}

// Save implements Store.
func (d Dir) Save(domain string, data []byte) error {
	path := filepath.Join(string(d), url.PathEscape(domain)+".json")
	if data == nil {
		return os.Remove(path)
	}
	return atomicfile.Write(path, data, 0o644)
}

func loadRecords(store Store) (map[string]*record, error) {
	files, err := store.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read prepare's records: %w", err)
	}
	records := map[string]*record{}
	for path, data := range files {
		var r record
		err := json.Unmarshal(data, &r)
		if r.Format == recordFormat && r.Version > recordVersion {
			return nil, fmt.Errorf("%s has format version %d, and this vmtopo reads version %d; upgrade vmtopo", path, r.Version, recordVersion)
		}
		sound := err == nil && r.Format == recordFormat && r.Version == recordVersion
		for _, c := range r.Changes {
			sound = sound && c.valid()
		}
		if !sound {
			return nil, fmt.Errorf("%s is damaged, so what was changed is not known; a reboot undoes every change and clears it", path)
		}
		records[r.Domain] = &r
	}
	return records, nil
}

func (r *record) save(store Store) error {
	r.Format, r.Version = recordFormat, recordVersion
	data, err := json.MarshalIndent(r, "", "  ")
	if err == nil {
		err = store.Save(r.Domain, append(data, '\n'))
	}
	if err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", r.Domain, err)
	}
	return nil
}

// takeNeeds notes what the domain needs. The plan of one part knows only some of its devices, and so only adds.
func (r *record) takeNeeds(wanted record, only Part) {
	r.Isolated = wanted.Isolated
	if only == "" {
		r.Devices, r.Ports, r.Claims, r.Mounts = wanted.Devices, wanted.Ports, wanted.Claims, wanted.Mounts
		return
	}
	for _, device := range wanted.Devices {
		if !slices.Contains(r.Devices, device) {
			r.Devices = append(r.Devices, device)
		}
	}
}

// countsOn returns the ACS controls of a port that the domain needs to stay as they are.
func (r *record) countsOn(h *hostscan.Host, port hostscan.Address) hostscan.ACSFlags {
	below := func(device hostscan.Address) bool {
		return slices.ContainsFunc(h.Bridges(device), func(bridge *hostscan.Device) bool { return bridge.Address == port })
	}
	above := slices.ContainsFunc(r.Devices, below)
	switch {
	case slices.Contains(r.Ports, port), above && r.Isolated:
		return topo.IsolatingACS | hostscan.ACSDirectTranslated
	case above:
		return topo.IsolatingACS
	}
	return 0
}

// untunable reports whether an earlier run found that a device does not take its tuning.
func (r *record) untunable(device hostscan.Address) bool {
	return r != nil && slices.ContainsFunc(r.Changes, func(c change) bool {
		return c.Driver != nil && c.Driver.Device == device && c.Driver.Untunable
	})
}

// unsettled reports whether a run for this domain ended in the middle of a change.
func (r *record) unsettled() bool {
	for _, c := range r.Changes {
		if !c.Settled {
			return true
		}
	}
	return false
}
