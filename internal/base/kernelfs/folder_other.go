//go:build !linux

package kernelfs

import (
	"errors"
	"io/fs"
	"os"
)

func confiningTop(*os.Root) *os.File { return nil }

func (*Folder) openConfined(string) (fs.File, error) { return nil, errors.ErrUnsupported }

func (*Folder) enterConfined(string) (fs.FS, []string, func(), error) {
	return nil, nil, nil, errors.ErrUnsupported
}

func (*Folder) readLinkConfined(string) (string, error) { return "", errors.ErrUnsupported }
