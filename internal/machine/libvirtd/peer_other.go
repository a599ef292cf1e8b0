//go:build !linux

package libvirtd

func (*link) peerPID() (pid int, ok bool) { return 0, false }
