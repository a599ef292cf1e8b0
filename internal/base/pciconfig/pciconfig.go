// Package pciconfig decodes PCI configuration space. It reads only the
// registers that the capability lists lead to, since some devices misbehave
// when the rest is read.
package pciconfig

import (
	"encoding/binary"
	"errors"
	"io"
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
	buffer [4]byte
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
