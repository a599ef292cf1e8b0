// Package statedir finds where vmtopo keeps a user's files.
package statedir

import (
	"os"
	"path/filepath"
)

// State returns the folder called name in vmtopo's part of the XDG state home.
func State(name string) (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "vmtopo", name), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(home, ".local/state/vmtopo", name), nil
}
