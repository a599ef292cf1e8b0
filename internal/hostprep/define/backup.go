package define

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/statedir"
)

// SystemBackupDir is where root keeps the definitions that it has replaced.
const SystemBackupDir = "/var/lib/vmtopo/backups"

// writeBackup saves a definition in a new file that only its owner can read,
// since it may hold passwords, and returns the path.
func writeBackup(dir, name, definition string, now time.Time) (path string, err error) {
	if dir == "" && os.Geteuid() == 0 {
		dir = SystemBackupDir
	}
	if dir == "" {
		if dir, err = statedir.State("backups"); err != nil {
			return "", err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	stem := filepath.Join(dir, backupPrefix(name)+now.UTC().Format("-20060102T150405Z"))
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

// backupPrefix escapes a name, which comes from a daemon that may be remote, and must not lead out of a folder.
func backupPrefix(name string) string {
	escaped := url.PathEscape(name)
	return escaped[:min(len(escaped), 200)]
}

// Backups lists the backups of a domain in dir. A user who may not read dir, as in a preview, gets none.
func Backups(dir, name string) (paths []string, err error) {
	files, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	own := regexp.MustCompile("^" + regexp.QuoteMeta(backupPrefix(name)) + `-\d{8}T\d{6}Z(_\d+)?\.xml$`)
	for _, file := range files {
		if own.MatchString(file.Name()) {
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, err
}
