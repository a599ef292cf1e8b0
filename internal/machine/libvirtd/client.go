// Package libvirtd is a libvirt client whose every call has a time limit and whose
// errors name the way out. Start with Connect.
package libvirtd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/digitalocean/go-libvirt"
)

// callLimit leaves room for a daemon that has just been socket-activated and
// must probe QEMU first, and for typing an SSH passphrase.
const callLimit = time.Minute

// Client is a connection to a libvirt daemon. It is safe for concurrent use.
// It outlasts a restart of a local daemon, though a call that is under way then fails.
type Client struct {
	target target
	link   *link
	rpc    *libvirt.Libvirt
	limit  time.Duration

	connecting sync.Mutex
	opened     bool // it has been connected once
}

// Connect opens uri, as virsh would. An empty uri means $LIBVIRT_DEFAULT_URI,
// or else qemu:///system. ctx bounds only the connecting.
func Connect(ctx context.Context, uri string) (*Client, error) {
	return connect(ctx, uri, callLimit)
}

func connect(ctx context.Context, uri string, limit time.Duration) (*Client, error) {
	t, err := parseTarget(orDefault(uri))
	if err != nil {
		return nil, err
	}
	c := &Client{target: t, link: &link{dial: t.dial}, limit: limit}
	c.rpc = libvirt.NewWithDialer(c.link)
	_, err = call(ctx, c, func() (struct{}, error) { return struct{}{}, nil }) // each call connects if need be
	if err != nil {
		_ = c.link.Close()
		return nil, fmt.Errorf("cannot connect to libvirt at %s: %w", c.URI(), withAdvice(err, t))
	}
	return c, nil
}

// open makes the first connection, or another where a local daemon has ended the last.
func (c *Client) open() error {
	c.connecting.Lock()
	defer c.connecting.Unlock()
	if c.opened && (c.rpc.IsConnected() || !c.Local()) {
		return nil
	}
	err := c.rpc.ConnectToURI(c.target.name)
	if err != nil && c.opened {
		return io.EOF // what matters is that the daemon went away
	}
	c.opened = err == nil
	return err
}

// Close drops the connection. Work that the daemon has begun, such as starting
// a domain, carries on.
func (c *Client) Close() error {
	// Without a goodbye the daemon logs an I/O error, but one that hangs must not hold us.
	if c.rpc.IsConnected() {
		_, _ = callWithin(context.Background(), c, time.Second, func() (struct{}, error) {
			return struct{}{}, c.rpc.ConnectClose()
		})
	}
	return c.link.Close()
}

// URI returns the URI in use, for messages.
func (c *Client) URI() string { return c.target.url.Redacted() }

// Local reports whether the daemon runs on this machine.
func (c *Client) Local() bool { return c.target.transport == "unix" }

func call[T any](ctx context.Context, c *Client, request func() (T, error)) (T, error) {
	return callWithin(ctx, c, c.limit, request)
}

// callWithin stops waiting for request when ctx or the limit ends. The protocol
// cannot cancel a call, so its goroutine stays until the answer or Close.
func callWithin[T any](ctx context.Context, c *Client, limit time.Duration, request func() (T, error)) (T, error) {
	var none T
	if ctx.Err() != nil {
		return none, context.Cause(ctx)
	}
	type reply struct {
		value T
		err   error
	}
	done := make(chan reply, 1)
	go func() {
		if err := c.open(); err != nil {
			done <- reply{err: err}
			return
		}
		value, err := request()
		done <- reply{value, err}
	}()
	select {
	case r := <-done:
		if disconnected(r.err) {
			return none, c.link.whyLost()
		}
		return r.value, r.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case <-time.After(limit):
		return none, timeoutError{limit}
	}
}

func disconnected(err error) bool {
	// EINVAL is what the library returns for a call on a closed connection.
	for _, sign := range []error{libvirt.ErrInterrupted, io.EOF, syscall.EINVAL, syscall.EPIPE, syscall.ECONNRESET} {
		if errors.Is(err, sign) {
			return true
		}
	}
	return false
}
