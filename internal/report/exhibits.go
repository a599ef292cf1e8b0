package report

import (
	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/plan"
)

// Predicted is the GuestOrigin of a guest that was worked out from its domain.
const Predicted = "as predicted from its domain"

// Exhibits are what the HTML page draws beside the findings. Each part is optional, but Guest needs Host.
type Exhibits struct {
	Host, Guest *hostscan.Host
	// GuestOrigin ends the guest's caption, such as Predicted.
	GuestOrigin string
	// Passed says which of the guest's functions is which of the host's.
	Passed []guest.Device
	// Switches is the guest's mode, so that a class which it gives up by design is not marked as a fault.
	Switches guest.SwitchMode
	// Matrices stand in where there are path classes but no trees: none, one, or a host's and a guest's.
	Matrices []Matrix
	Charts   []Chart
	Plots    []Plot
}

// Predict returns the exhibits for a guest that has not been looked into. It leaves out one whose tree is not sound.
func Predict(h *hostscan.Host, g *guest.Layout) Exhibits {
	seen, err := plan.Predict(h, g)
	if err != nil {
		return Exhibits{Host: h}
	}
	return Exhibits{Host: h, Guest: seen, GuestOrigin: Predicted, Passed: g.Devices, Switches: plan.SwitchesOf(h, g)}
}

// Matrix is a table of path classes.
type Matrix struct {
	Title  string
	Labels []string
	Cells  [][]hostscan.PathClass // by row and column, in the order of Labels

	notes []string // what else each row stands for; nil if nothing is folded
}

// Plot is bus bandwidth against message size.
type Plot struct {
	Title  string
	Series []Series
}

// Series is one line of a plot.
type Series struct {
	Name   string
	Points []Point // in any order
}

// Point is the result at one size.
type Point struct {
	Size  hostscan.Size
	BusBW float64 // GB/s
}
