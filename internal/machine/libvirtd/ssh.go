package libvirtd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// sshConn is a connection through the system's ssh, so that the user's keys,
// jump hosts and known_hosts apply as they do for virsh.
type sshConn struct {
	net.Conn
	stop   context.CancelFunc
	exited chan struct{}
	stderr bytes.Buffer // read only once exited is closed
}

func dialSSH(t target) (net.Conn, error) {
	near, far := net.Pipe()
	ctx, stop := context.WithCancel(context.Background())
	conn := &sshConn{Conn: near, stop: stop, exited: make(chan struct{})}
	cmd := exec.CommandContext(ctx, cmp.Or(t.option("command"), "ssh"), sshArgs(t)...)
	cmd.Stdout, cmd.Stderr = far, &conn.stderr
	// SIGKILL at a password prompt would leave the terminal without echo.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second // a ControlPersist master keeps stderr open
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, fmt.Errorf("%w; install the OpenSSH client", err)
	}
	go func() { _, _ = io.Copy(stdin, far) }()
	go func() {
		_ = cmd.Wait() // stderr says more than the exit status
		_ = far.Close()
		close(conn.exited)
	}()
	return conn, nil
}

func (c *sshConn) Close() error {
	err := c.Conn.Close()
	c.stop()
	<-c.exited
	return err
}

// lastWords returns what ssh and the remote command wrote to stderr before they ended.
func (c *sshConn) lastWords() string {
	select {
	case <-c.exited:
		return strings.TrimSuffix(termtext.Line(c.stderr.String()), ".")
	case <-time.After(2 * time.Second):
		return ""
	}
}

func sshArgs(t target) []string {
	args := []string{"-T", "-e", "none"}
	options := [][2]string{{"-p", t.url.Port()}, {"-l", t.url.User.Username()}, {"-i", t.option("keyfile")}}
	for _, option := range options {
		if option[1] != "" {
			args = append(args, option[:]...)
		}
	}
	if t.enabled("no_tty") {
		args = append(args, "-o", "BatchMode=yes")
	}
	if t.enabled("no_verify") {
		args = append(args, "-o", "StrictHostKeyChecking=no")
	}
	// The login shell need not be a Bourne shell.
	return append(args, "--", t.url.Hostname(), "sh -c "+shellword.Quote(proxyScript(t)))
}

// proxyScript joins its stdin and stdout to the daemon's socket on the remote host.
func proxyScript(t target) string {
	native := "exec virt-ssh-helper " + shellword.Quote(string(t.name))
	socket := shellword.Quote(cmp.Or(t.option("socket"), systemSocketDir+"/libvirt-sock"))
	if t.session() && t.option("socket") == "" {
		socket = `"${XDG_RUNTIME_DIR:-$HOME/.cache}/libvirt/libvirt-sock"`
	}
	netcat := "exec " + shellword.Quote(cmp.Or(t.option("netcat"), "nc")) + " -U " + socket
	switch proxy := t.option("proxy"); {
	case proxy == "native":
		return native
	case proxy == "netcat", t.option("socket") != "", t.option("netcat") != "":
		return netcat // virt-ssh-helper cannot be told a socket
	}
	return "if command -v virt-ssh-helper >/dev/null; then " + native + "; else " + netcat + "; fi"
}
