package verbs

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// settings are those of NCCL's variables that decide whether and how a fabric carries its traffic.
type settings struct {
	gidIndex     int          // negative to search
	ipv6         bool         // search for IPv6 alone
	addressRange netip.Prefix // search only within this, if it is valid
	trafficClass uint8
	serviceLevel uint8
	pkeyIndex    uint16
}

func readSettings() (settings, error) {
	var failures []error
	refuse := func(name, wanted string) {
		err := fmt.Errorf("%s is %q", name, os.Getenv(name))
		failures = append(failures, messages.Advise(err, "give "+wanted+", or unset it"))
	}
	number := func(name string, most int64) int {
		text := strings.TrimSpace(os.Getenv(name))
		if text == "" {
			return -1
		}
		value, err := strconv.ParseInt(text, 0, 64)
		if err != nil || value < -1 || value > most {
			refuse(name, fmt.Sprint("a number from 0 to ", most))
		}
		return int(value)
	}
	s := settings{
		gidIndex:     number("NCCL_IB_GID_INDEX", 255),
		ipv6:         os.Getenv("NCCL_IB_ADDR_FAMILY") == "AF_INET6",
		trafficClass: uint8(max(0, number("NCCL_IB_TC", 255))),
		serviceLevel: uint8(max(0, number("NCCL_IB_SL", 15))),
		pkeyIndex:    uint16(max(0, number("NCCL_IB_PKEY", 0xffff))),
	}
	if text := os.Getenv("NCCL_IB_ADDR_RANGE"); text != "" {
		var err error
		s.addressRange, err = netip.ParsePrefix(text)
		if err != nil {
			refuse("NCCL_IB_ADDR_RANGE", "a range such as 10.0.0.0/8")
		}
	}
	return s, errors.Join(failures...)
}
