package libvirt

import (
	"github.com/vmtopo/vmtopo/hostscan"
)

// Passed lists the host functions that a domain passes through, even if the rest of it is damaged.
func Passed(text string) []hostscan.Address {
	g, _ := Read(text)
	return g.Addresses()
}

// HasSecureBoot is [Domain.HasSecureBoot] for text.
func HasSecureBoot(text []byte) bool {
	d, _ := Parse(text)
	return d.HasSecureBoot()
}

// SurroundingsOf is [Domain.Surroundings] for text.
func SurroundingsOf(text []byte, seed string) (Surroundings, error) {
	d, err := parse(text)
	return (&Domain{doc: d}).Surroundings(seed), err
}

// Exclusives is [Domain.Exclusives] for text.
func Exclusives(text []byte) []Exclusive {
	d, _ := Parse(text)
	return d.Exclusives()
}
