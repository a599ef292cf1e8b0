//go:build !linux

package virt

func (*link) peerPID() (pid int, ok bool) { return 0, false }
