package define

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/statedir"
)

// SystemBackupDir is where root keeps the definitions that it has replaced.
const SystemBackupDir = "/var/lib/vmtopo/backups"

func defaultBackupDir() (string, error) {
	if os.Geteuid() == 0 {
		return SystemBackupDir, nil
	}
	return statedir.State("backups")
}

// writeBackup saves a definition in a new file that only its owner can read,
// since it may hold passwords, and returns the path.
func writeBackup(dir, name, definition string, now time.Time) (path string, err error) {
	if dir == "" {
		if dir, err = defaultBackupDir(); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// The name comes from a daemon, which may be remote, and must not lead out of dir.
	stem := url.PathEscape(name)
	stem = filepath.Join(dir, stem[:min(len(stem), 200)]+now.UTC().Format("-20060102T150405Z"))
	path = stem + ".xml"
	for n := 2; ; n++ {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			path = fmt.Sprintf("%s_%d.xml", stem, n)
			continue
		}
		if err != nil {
			return "", err
		}
		_, err = f.WriteString(definition)
		if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
			return "", errors.Join(err, os.Remove(path))
		}
		return path, nil
	}
}
