// Package mmio sizes the 64-bit window in which firmware places a guest's BARs.
package mmio

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/vmtopo/vmtopo/hostscan"
)

const (
	// MaxWindow is the most that OVMF accepts. It ignores a larger request.
	MaxWindow = 16 * hostscan.TiB
	// DefaultWindow is the least that OVMF gives unasked.
	DefaultWindow = 32 * hostscan.GiB
	// AssumedGPUBAR stands in for a size that the source lacks. It is an H200's.
	AssumedGPUBAR = 256 * hostscan.GiB
	// AssumedAddressBits stands in for a width that the source lacks. Servers have 46 or more.
	AssumedAddressBits = 46

	assumedOtherBAR = 128 * hostscan.MiB

	// AMD's IOMMU reserves the 12 GiB below 1 TiB, and no DMA reaches a BAR or a page there.
	amdHoleStart = 1012 * hostscan.GiB
	amdHoleEnd   = hostscan.TiB
)

// Request describes the guest.
type Request struct {
	Devices []hostscan.Device
	// GPUBAR is the user's figure for each GPU's largest BAR, or 0. It never shrinks a known one.
	GPUBAR hostscan.Size
	Memory hostscan.Size
}

// Window is the result.
type Window struct {
	Size        hostscan.Size
	AddressBits int // that the window's end needs
	// MovesRAM is set when QEMU must move the guest's memory above AMD's
	// reserved range, which machine types do from 7.1.
	MovesRAM bool
	Notes    []string
}

// Need is the space that the devices' BARs take. A bridge's window holds a big
// BAR and some small ones and is aligned to the big one, so each device takes
// twice its largest BAR.
func Need(devices []hostscan.Device, gpuBAR hostscan.Size) (need, largest hostscan.Size) {
	for _, d := range devices {
		var biggest, sum hostscan.Size
		for _, bar := range d.BARs {
			if bar.Is64Bit {
				biggest, sum = max(biggest, bar.Size), sum+bar.Size
			}
		}
		switch isGPU := d.Kind() == hostscan.KindGPU; {
		case isGPU && gpuBAR > 0:
			biggest = max(biggest, gpuBAR)
		case isGPU && d.BARs == nil:
			biggest = AssumedGPUBAR
		case d.BARs == nil:
			biggest = assumedOtherBAR
		}
		need, largest = need+max(2*biggest, ceilPow2(sum)), max(largest, biggest)
	}
	return need, largest
}

// Plan sizes the window and holds it against the host's address width.
func Plan(h *hostscan.Host, req Request) (Window, error) {
	need, largest := Need(req.Devices, req.GPUBAR)
	// Bus 0 comes first in the window. OVMF pads each of its hot-pluggable ports
	// with 1/256 of the window, and the next BAR is aligned after that.
	w := Window{Size: max(DefaultWindow, ceilPow2(need+max(largest, need/16)))}
	top := 4*hostscan.GiB + req.Memory
	// An unknown vendor may be AMD.
	if vendor := h.Processor.Vendor; vendor == "" || vendor == "AuthenticAMD" || vendor == "HygonGenuine" {
		if ReachesAMDHole(req.Memory) {
			w.MovesRAM, top = vendor != "", amdHoleEnd+req.Memory
		}
		if start := Start(top, w.Size); start < amdHoleEnd && start+w.Size > amdHoleStart {
			w.Size = amdHoleEnd
		}
	}
	w.AddressBits = AddressBits(top, w.Size)
	w.Notes = assumptions(req)

	width, wording := h.Processor.AddressBits, "the host's CPUs have"
	if width == 0 {
		width, wording = AssumedAddressBits, "the host's CPUs are assumed to have"
		w.Notes = append(w.Notes, fmt.Sprintf("the host's address width is not known: assuming %d bits, of which the guest needs %d", width, w.AddressBits))
	}
	var problems []error
	const wayOut = "pass fewer GPUs, or shrink their resizable BARs or --bar-size"
	if w.Size > MaxWindow {
		problems = append(problems, fmt.Errorf("BARs of up to %s need a 64-bit window of %s, beyond OVMF's limit of %s; %s", largest, w.Size, MaxWindow, wayOut))
	}
	if w.AddressBits > width {
		problems = append(problems, fmt.Errorf("a 64-bit window of %s above %s of memory needs an address width of %d bits, and %s %d; %s",
			w.Size, req.Memory, w.AddressBits, wording, width, wayOut))
	}
	return w, errors.Join(problems...)
}

// ReachesAMDHole reports whether a guest's memory, with the room that QEMU keeps
// above it, runs into the range that AMD's IOMMU reserves.
func ReachesAMDHole(memory hostscan.Size) bool {
	return 4*hostscan.GiB+memory+DefaultWindow >= amdHoleStart
}

func assumptions(req Request) []string {
	for _, d := range req.Devices {
		if d.Kind() != hostscan.KindGPU {
			continue
		}
		if d.BARs == nil && req.GPUBAR == 0 {
			return []string{fmt.Sprintf("the source does not give BAR sizes: assuming %s for each GPU; --bar-size overrides that", AssumedGPUBAR)}
		}
		if _, largest := Need([]hostscan.Device{d}, 0); d.BARs != nil && req.GPUBAR > 0 && largest > req.GPUBAR {
			return []string{fmt.Sprintf("--bar-size %s is less than the %s that the scan shows for %s: the scan's size is used", req.GPUBAR, largest, d.Address)}
		}
	}
	return nil
}

// Start is where OVMF puts a window above memory that ends at top: aligned to
// the window's size, rounded down to a power of two.
func Start(top, window hostscan.Size) hostscan.Size {
	align := hostscan.Size(1) << (bits.Len64(uint64(max(1, window))) - 1)
	return (top + align - 1) / align * align
}

// AddressBits is the width that reaches the end of such a window.
func AddressBits(top, window hostscan.Size) int {
	return bits.Len64(uint64(Start(top, window) + window - 1))
}

func ceilPow2(s hostscan.Size) hostscan.Size {
	if s == 0 {
		return 0
	}
	return 1 << min(62, bits.Len64(uint64(s-1)))
}
