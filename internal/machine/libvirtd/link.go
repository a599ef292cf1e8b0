package libvirtd

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"sync"
)

// The bounds of one packet of libvirt's protocol, with its length word.
const (
	minPacket = 28
	maxPacket = 32<<20 + 4
)

// link is the RPC library's dialer. It keeps hold of the connection, because
// the library can neither abandon one that hangs nor say why one ended.
type link struct {
	dial func() (net.Conn, error)

	mu       sync.Mutex
	conn     net.Conn
	closed   bool
	greeting []byte // the start of an answer that was not libvirt's
}

func (l *link) Dial() (net.Conn, error) {
	conn, err := l.dial()
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errors.Join(net.ErrClosed, conn.Close())
	}
	if l.conn != nil {
		_ = l.conn.Close() // the daemon has ended it
	}
	l.conn = conn
	return &vettedConn{Conn: conn, link: l, reader: bufio.NewReader(conn)}, nil
}

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	if l.conn == nil {
		return nil
	}
	if err := l.conn.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

func (l *link) whyLost() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.greeting != nil {
		return fmt.Errorf("the answer begins %q, which is not libvirt's protocol; "+
			"check the URI, and that a remote shell prints nothing at login", l.greeting)
	}
	if tunnel, ok := l.conn.(*sshConn); ok {
		if said := tunnel.lastWords(); said != "" {
			return fmt.Errorf("ssh ended: %s; check that ssh reaches the host and that libvirt runs there", said)
		}
	}
	return errors.New("the daemon closed the connection; " + journalHint)
}

// vettedConn checks the first packet's length. The library trusts it, and so
// panics or allocates gigabytes when something other than libvirt answers.
type vettedConn struct {
	net.Conn
	link   *link
	reader *bufio.Reader
	vetted bool
}

func (c *vettedConn) Read(p []byte) (int, error) {
	if !c.vetted {
		word, err := c.reader.Peek(4)
		if err != nil {
			return 0, err
		}
		if length := binary.BigEndian.Uint32(word); length < minPacket || length > maxPacket {
			c.link.mu.Lock()
			defer c.link.mu.Unlock()
			c.link.greeting, _ = c.reader.Peek(min(c.reader.Buffered(), 40))
			return 0, errors.New("not libvirt's protocol")
		}
		c.vetted = true
	}
	return c.reader.Read(p)
}
