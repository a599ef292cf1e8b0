package hostscan

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Link is a PCIe link's speed and width. The zero Link is unknown.
type Link struct {
	Speed float64 `json:"speed"` // GT/s a lane
	Width int     `json:"width"` // lanes
}

// ParseLink reads a speed such as "32.0 GT/s PCIe" and a width such as "16". It returns the zero Link for anything
// else: a function without a link of its own reports "Unknown", and 0 or 255 lanes.
func ParseLink(speed, width string) Link {
	number, _, _ := strings.Cut(speed, "GT/s")
	rate, _ := strconv.ParseFloat(strings.TrimSpace(number), 64)
	lanes, _ := strconv.Atoi(strings.TrimSpace(width))
	if rate > 0 && rate < 1024 && lanes > 0 && lanes <= 32 {
		return Link{rate, lanes}
	}
	return Link{}
}

// Bandwidth is the link's rate in GB/s each way, after line coding.
func (l Link) Bandwidth() float64 {
	coding := 128.0 / 130
	if l.Speed < 8 {
		coding = 8.0 / 10
	}
	return l.Speed * coding * float64(l.Width) / 8
}

// String gives "32 GT/s x16".
func (l Link) String() string {
	if l == (Link{}) {
		return "unknown"
	}
	return fmt.Sprintf("%g GT/s x%d", l.Speed, l.Width)
}

// linkOfBandwidth returns the widest link that has the given rate, for sources
// that record only the product of speed and width.
func linkOfBandwidth(rate float64) Link {
	for width := 16; width > 0; width /= 2 {
		for _, speed := range []float64{2.5, 5, 8, 16, 32, 64} {
			if l := (Link{speed, width}); math.Abs(l.Bandwidth()-rate) < rate/200 {
				return l
			}
		}
	}
	return Link{}
}
