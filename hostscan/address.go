package hostscan

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Address locates a PCI function.
type Address struct {
	Domain   uint32
	Bus      uint8
	Slot     uint8
	Function uint8
}

// ParseAddress reads "0000:17:00.0". The domain may be left out or have up to
// eight digits, as nvidia-smi prints it; case and "0x" do not matter.
func ParseAddress(s string) (Address, error) {
	rest, function, _ := strings.Cut(strings.TrimSpace(s), ".")
	fields := strings.Split(rest, ":")
	if len(fields) == 2 {
		fields = []string{"0", fields[0], fields[1]}
	}
	if len(fields) == 3 {
		domain, okDomain := parseHex(fields[0], 32)
		bus, okBus := parseHex(fields[1], 8)
		slot, okSlot := parseHex(fields[2], 5)
		fn, okFunction := parseHex(function, 3)
		if okDomain && okBus && okSlot && okFunction {
			return Address{uint32(domain), uint8(bus), uint8(slot), uint8(fn)}, nil
		}
	}
	return Address{}, fmt.Errorf("%.40q is not a PCI address such as 0000:17:00.0", s)
}

func parseHex(s string, bits int) (uint64, bool) {
	n, err := strconv.ParseUint(strings.TrimPrefix(strings.ToLower(s), "0x"), 16, bits)
	return n, err == nil
}

// String spells the address as sysfs does.
func (a Address) String() string {
	return fmt.Sprintf("%04x:%02x:%02x.%x", a.Domain, a.Bus, a.Slot, a.Function)
}

// Compare orders addresses as lspci lists them.
func (a Address) Compare(b Address) int { return cmp.Compare(a.ordinal(), b.ordinal()) }

func (a Address) ordinal() uint64 {
	return uint64(a.Domain)<<24 | uint64(a.Bus)<<16 | uint64(a.Slot)<<8 | uint64(a.Function)
}

// MadeUp reports whether a stands for a port that the source implies but does
// not name. Such addresses are in domain ffffffff, which Linux never gives out.
func (a Address) MadeUp() bool { return a.Domain == math.MaxUint32 }

// SameSlot reports whether a and b differ in nothing but their function.
func (a Address) SameSlot(b Address) bool { return slotOf(a) == slotOf(b) }

// MarshalText implements [encoding.TextMarshaler].
func (a Address) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (a *Address) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAddress(string(text))
	return err
}

// Bus is a PCI bus.
type Bus struct {
	Domain uint32
	Number uint8
}

// String gives "0000:17".
func (b Bus) String() string { return fmt.Sprintf("%04x:%02x", b.Domain, b.Number) }

// ID is a vendor and device id. The zero ID means none, or unknown.
type ID struct {
	Vendor uint16
	Device uint16
}

// String gives "10de:2335".
func (id ID) String() string { return fmt.Sprintf("%04x:%04x", id.Vendor, id.Device) }

// MarshalText implements [encoding.TextMarshaler].
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *ID) UnmarshalText(text []byte) error {
	v, d, _ := strings.Cut(string(text), ":")
	vendor, okVendor := parseHex(v, 16)
	device, okDevice := parseHex(d, 16)
	if !okVendor || !okDevice {
		return fmt.Errorf("%.40q is not a PCI id such as 10de:2335", text)
	}
	*id = ID{uint16(vendor), uint16(device)}
	return nil
}

// Class is a PCI base class and subclass. Zero means unclassified, or unknown.
type Class uint16

// String gives "0302".
func (c Class) String() string { return fmt.Sprintf("%04x", uint16(c)) }

// MarshalText implements [encoding.TextMarshaler].
func (c Class) MarshalText() ([]byte, error) { return []byte(c.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *Class) UnmarshalText(text []byte) error {
	n, ok := parseHex(string(text), 16)
	if !ok {
		return fmt.Errorf("%.40q is not a PCI class such as 0302", text)
	}
	*c = Class(n)
	return nil
}
