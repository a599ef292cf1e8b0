// Package access groups all that reaches a machine or a daemon.
//
// Start at source, which opens whatever --from names, at shell, which runs a
// script here, over SSH or through a guest's agent, and at libvirtd.
package access
