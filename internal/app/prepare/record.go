package prepare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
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
	// Devices, Ports and Claims are what the domain needs, whoever set it up. They keep
	// another domain's run from counting, or undoing, the same thing.
	Devices []hostscan.Address `json:"devices"`
	Ports   []hostscan.Address `json:"ports"`
	Claims  []claim            `json:"hugepages"`
	Changes []change           `json:"changes"`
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

// Lock implements Store. The kernel drops the lock when a run is killed.
func (d Dir) Lock(ctx context.Context, notes io.Writer) (func(), error) {
	if err := os.MkdirAll(string(d), 0o755); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(string(d), "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	for told := false; ; told = true {
		err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return func() { _ = f.Close() }, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, errors.Join(err, f.Close())
		}
		if !told {
			fmt.Fprintln(notes, "waiting for another run of prepare to end")
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), f.Close())
		case <-time.After(100 * time.Millisecond):
		}
	}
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

// unsettled reports whether a run for this domain ended in the middle of a change.
func (r *record) unsettled() bool {
	for _, c := range r.Changes {
		if !c.Settled {
			return true
		}
	}
	return false
}
