// Package pcie is a guest's PCI tree. [Build] makes one that follows the host's,
// and [Enumerate] numbers any tree as the guest's firmware will.
package pcie

// MaxIndex is libvirt's limit for a controller's index.
const MaxIndex = 255
