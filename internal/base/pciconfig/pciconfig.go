// Package pciconfig decodes PCI configuration space and vital product data. It reads only the
// registers that the capability lists lead to, since some devices misbehave when the rest is read.
package pciconfig

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
)

// ErrUnresponsive means that the device reads as all ones.
var ErrUnresponsive = errors.New("the device does not answer")

// Offset is a position in configuration space. A capability at 0 is absent.
type Offset int64

// Registers, relative to their capability.
const (
	ExpressFlags   Offset = 0x02
	DeviceControl  Offset = 0x08
	DeviceCaps2    Offset = 0x24
	ACSCapability  Offset = 0x04
	ACSControl     Offset = 0x06
	ATSControl     Offset = 0x06
	status         Offset = 0x06
	capabilityList Offset = 0x34
	extendedStart  Offset = 0x100
)

const (
	idExpress = 0x10
	idSerial  = 0x03
	idACS     = 0x0d
	idATS     = 0x0f

	statusHasCapabilities = 0x10
)

// Space is one function's configuration space, with its capabilities located.
type Space struct {
	Express, ACS, ATS Offset

	serial Offset
	r      io.ReaderAt
	err    error
	// Whatever reaches r.ReadAt lives on the heap, so all reads share one buffer.
	buffer [8]byte
}

// Open walks the capability lists in r.
func Open(r io.ReaderAt) (*Space, error) {
	s := &Space{r: r}
	flags := s.Word(status)
	if s.err == nil && flags == 0xffff {
		return nil, ErrUnresponsive
	}
	if flags&statusHasCapabilities != 0 {
		s.findExpress()
	}
	if s.Express != 0 {
		s.findExtended()
	}
	return s, s.err
}

// The loops are bounded by how many capabilities fit, for lists that are circular.

func (s *Space) findExpress() {
	at := Offset(s.Word(capabilityList) & 0xfc)
	for n := 0; at >= 0x40 && n < 48 && s.err == nil; n++ {
		header := s.Word(at)
		if header&0xff == idExpress {
			s.Express = at
			return
		}
		at = Offset(header >> 8 & 0xfc)
	}
}

func (s *Space) findExtended() {
	at := extendedStart
	for n := 0; at >= extendedStart && n < 960 && s.err == nil; n++ {
		header := s.read(at, 4)
		switch binary.LittleEndian.Uint16(header) {
		case 0xffff:
			return
		case idSerial:
			s.serial = at
		case idACS:
			s.ACS = at
		case idATS:
			s.ATS = at
		}
		at = Offset(binary.LittleEndian.Uint16(header[2:]) >> 4 & 0xffc)
	}
}

// Word reads a 16-bit register.
func (s *Space) Word(at Offset) uint16 {
	return binary.LittleEndian.Uint16(s.read(at, 2))
}

func (s *Space) read(at Offset, size int) []byte {
	register := s.buffer[:size]
	if n, _ := s.r.ReadAt(register, int64(at)); n < len(register) {
		s.err = errors.New("configuration space is cut short")
		clear(register)
	}
	return register
}

// Err is set once a read has failed. Linux shows only the first 64 bytes to users other than root.
func (s *Space) Err() error { return s.err }

// SerialDigest returns the [Digest] of the Device Serial Number, or "" if there is none or it cannot be read.
func (s *Space) SerialDigest() string {
	if s.serial == 0 {
		return ""
	}
	serial := binary.LittleEndian.Uint64(s.read(s.serial+4, 8))
	if s.err != nil {
		return ""
	}
	return Digest(fmt.Sprintf("%016x", serial))
}

// Digest stands for a serial number, however its digits are grouped. Its 32 bits tell one machine's cards
// apart, and are too few to give the number back. It is "" for all zeros or all ones, which name no card.
func Digest(serial string) string {
	serial = strings.ToLower(strings.ReplaceAll(strings.TrimSpace(serial), "-", ""))
	if strings.Trim(serial, "0") == "" || strings.Trim(serial, "f") == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(serial))
	return hex.EncodeToString(sum[:4])
}

// VPDKeyword returns a read-only field of vital product data, or "" if the data has none or is damaged before it.
func VPDKeyword(data []byte, keyword string) string {
	const largeTag, readOnlyTag, headerSize = 0x80, 0x90, 3
	for len(data) >= headerSize && data[0]&largeTag != 0 { // the only small tag is the one that ends the data
		end := min(headerSize+int(binary.LittleEndian.Uint16(data[1:])), len(data))
		if data[0] == readOnlyTag {
			return vpdField(data[headerSize:end], keyword)
		}
		data = data[end:]
	}
	return ""
}

func vpdField(fields []byte, keyword string) string {
	const headerSize = 3
	for len(fields) >= headerSize {
		end := headerSize + int(fields[2])
		if end > len(fields) {
			break
		}
		if string(fields[:2]) == keyword {
			return strings.Trim(string(fields[headerSize:end]), " \x00")
		}
		fields = fields[end:]
	}
	return ""
}
