package pciconfig

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"
)

// SerialDigest returns the [Digest] of the Device Serial Number, or "" if there is none or it cannot be read.
func (s *Space) SerialDigest() string {
	if s.serial == 0 {
		return ""
	}
	low := binary.LittleEndian.Uint32(s.read(s.serial+4, 4))
	high := binary.LittleEndian.Uint32(s.read(s.serial+8, 4))
	if s.err != nil {
		return ""
	}
	return Digest(fmt.Sprintf("%08x%08x", high, low))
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
