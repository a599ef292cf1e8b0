package libvirtd

import (
	"net"
	"syscall"
)

// peerPID returns the process that listens on the other end of a unix socket.
func (l *link) peerPID() (pid int, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	conn, ok := l.conn.(*net.UnixConn)
	if !ok {
		return 0, false
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	err = raw.Control(func(fd uintptr) {
		if peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
		}
	})
	return pid, err == nil && pid > 0
}
