package hostprep

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
	"github.com/vmtopo/vmtopo/internal/base/filelock"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/progress"
	"github.com/vmtopo/vmtopo/internal/base/stored"
)

// StateDir holds the records. It is in /run because a reboot undoes the changes too.
const StateDir = "/run/vmtopo/prepare"

// Store keeps records.
type Store interface {
	// Lock waits until no other run has the store.
	Lock(ctx context.Context, log *progress.Log) (unlock func(), err error)
	Load() (map[string][]byte, error)
	// Save replaces one record at once, or with nil removes it.
	Save(domain string, data []byte) error
}

// Dir is a Store in a folder.
type Dir string

// lockLimit leaves a unit that waits at boot the time to say so, before systemd ends it.
const lockLimit = 10 * time.Minute

// Lock implements Store.
func (d Dir) Lock(ctx context.Context, log *progress.Log) (func(), error) {
	return filelock.TakeForProcess(ctx, filepath.Join(string(d), "lock"), lockLimit, log, "another prepare to end")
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

func loadRecords(store Store) (records, error) {
	files, err := store.Load()
	if err != nil {
		return nil, fmt.Errorf("cannot read prepare's records: %w", err)
	}
	all := records{}
	for path, data := range files {
		r, err := stored.Decode[record](data, recordHeader)
		if errors.Is(err, stored.ErrNewer) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if err != nil || !list.All(r.Changes, func(c recorded) bool { return len(c.settings()) == 1 }) {
			return nil, fmt.Errorf("%s is damaged, so what was changed is not known; "+
				"a reboot undoes every change and clears it", path)
		}
		all[r.Domain] = &r
	}
	return all, nil
}

func (r *record) save(store Store) error {
	r.Header = recordHeader
	data, err := stored.Encode(r)
	if err == nil {
		err = store.Save(r.Domain, data)
	}
	if err != nil {
		return fmt.Errorf("cannot write the record of %s: %w", r.Domain, err)
	}
	return nil
}
