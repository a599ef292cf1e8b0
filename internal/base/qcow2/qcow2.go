// Package qcow2 reads the header of QEMU's disk images.
package qcow2

import (
	"encoding/binary"
	"errors"
	"io"
)

// ErrOtherFormat is the error for a file that is no qcow2 image.
var ErrOtherFormat = errors.New("it lacks the header of qcow2")

// Header is the start of an image, as docs/interop/qcow2.rst in QEMU lays it out.
type Header struct {
	Magic         [4]byte
	Version       uint32
	BackingOffset int64
	BackingLength uint32
	_             [52]byte
	Incompatible  uint64 // feature bits, from version 3
}

// ReadHeader takes any fields that a short file lacks to be zero.
func ReadHeader(image io.ReaderAt) (h Header, err error) {
	data := make([]byte, binary.Size(h))
	if _, err := image.ReadAt(data, 0); err != nil && !errors.Is(err, io.EOF) {
		return h, err
	}
	if _, err := binary.Decode(data, binary.BigEndian, &h); err != nil || string(h.Magic[:]) != "QFI\xfb" {
		return Header{}, ErrOtherFormat
	}
	return h, nil
}

// RefersToOtherFiles reports whether the image has a backing file or an external data file.
func (h Header) RefersToOtherFiles() bool {
	const externalDataFile = 1 << 2
	return h.BackingOffset != 0 || h.Version >= 3 && h.Incompatible&externalDataFile != 0
}

// BackingFile returns the name that an image gives its backing file, or "" if it has none.
func BackingFile(image io.ReaderAt) (string, error) {
	const lengthEndsAt, longestName = 19, 1023
	if _, err := image.ReadAt([]byte{0}, lengthEndsAt); err != nil {
		return "", ErrOtherFormat
	}
	h, err := ReadHeader(image)
	if err != nil || h.BackingOffset == 0 {
		return "", err
	}
	name := make([]byte, min(h.BackingLength, longestName))
	if _, err := image.ReadAt(name, h.BackingOffset); err != nil {
		return "", ErrOtherFormat
	}
	return string(name), nil
}
