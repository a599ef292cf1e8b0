package settings

import (
	"errors"
	"fmt"
	"net"
	"slices"
)

// ParseMAC returns an interface's MAC address as libvirt spells it.
func ParseMAC(text string) (string, error) {
	address, err := net.ParseMAC(text)
	switch {
	case err != nil || len(address) != 6:
		return "", errors.New("give six bytes, such as 52:54:00:12:34:56")
	case address[0]&1 != 0:
		return "", errors.New("that is a multicast address; make its first byte even, as in 52:54:00:12:34:56")
	case slices.Max(address) == 0:
		return "", errors.New("no interface can have that address; give one such as 52:54:00:12:34:56")
	}
	return address.String(), nil
}

// setMAC stores one spelling of the address, so that up does not take another spelling for a new request.
func (o *Options) setMAC(address string) (err error) {
	if o.MAC, err = ParseMAC(address); err != nil {
		return fmt.Errorf("%q: %w", address, err)
	}
	return nil
}
