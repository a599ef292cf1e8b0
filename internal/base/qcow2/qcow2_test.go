package qcow2_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/qcow2"
)

// image is a header with a backing file's name after it.
func image(version, features byte, backing string) string {
	header := make([]byte, 80)
	copy(header, "QFI\xfb")
	header[7], header[79] = version, features
	if backing != "" {
		header[15], header[19] = 80, byte(len(backing))
	}
	return string(header) + backing
}

func TestTheHeaderNamesOtherFiles(t *testing.T) {
	for name, c := range map[string]struct {
		image, backing string
		refers         bool
	}{
		"plain":                     {image(3, 0, ""), "", false},
		"an overlay":                {image(3, 0, "base"), "base", true},
		"an external data file":     {image(3, 4, ""), "", true},
		"version 2 has no features": {image(2, 4, ""), "", false},
	} {
		header, err := qcow2.ReadHeader(strings.NewReader(c.image))
		backing, backingErr := qcow2.BackingFile(strings.NewReader(c.image))
		if err != nil || backingErr != nil || backing != c.backing || header.RefersToOtherFiles() != c.refers {
			t.Errorf("%s: got %+v, %q, %v, %v", name, header, backing, err, backingErr)
		}
	}
}

func TestARawOrTruncatedFileIsOfAnotherFormat(t *testing.T) {
	for _, text := range []string{"", strings.Repeat("raw ", 30), "QFI\xfb", image(3, 0, "base")[:82]} {
		if _, err := qcow2.BackingFile(strings.NewReader(text)); !errors.Is(err, qcow2.ErrOtherFormat) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
