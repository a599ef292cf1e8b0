package libvirtd

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestSettingsOfARealDaemon(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	c := open(t, daemon.URI)
	t.Run("security", func(t *testing.T) {
		got := must(c.Security(t.Context()))(t)
		// The lab's system daemon runs QEMU as root, and a session daemon names no account.
		if got.AppArmor || (got.QEMU != nil) != (os.Geteuid() == 0) || got.QEMU != nil && *got.QEMU != (Account{}) {
			t.Errorf("got %+v with the account %+v", got, got.QEMU)
		}
	})
	t.Run("autostart", func(t *testing.T) {
		if must(c.Autostart(t.Context(), "a"))(t) {
			t.Error("a domain that is not defined starts with the host")
		}
		wantError(t, c.SetAutostart(t.Context(), "a", true), exit.CannotRun, "cannot set whether a starts")
		const domain = "<domain type='qemu'><name>a</name><memory>32768</memory><os><type arch='x86_64'>hvm</type></os></domain>"
		if err := c.Define(t.Context(), domain); err != nil {
			t.Fatal(err)
		}
		for _, on := range []bool{true, false} {
			err := c.SetAutostart(t.Context(), "a", on)
			listed := daemon.Virsh(t, "list", "--all", "--autostart", "--name") == "a"
			if got := must(c.Autostart(t.Context(), "a"))(t); err != nil || got != on || listed != on {
				t.Errorf("set to %t: %v; it is %t, and to virsh %t", on, err, got, listed)
			}
		}
	})
}

// libvirt's test driver keeps fake networks, which need no bridge.
func TestNetworksOfARealDaemon(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	uri := "test+unix:///default?socket=" + daemon.Socket
	c := open(t, uri)
	for _, step := range []struct {
		command, name string
		want          Network
	}{
		{"net-list", "absent", Network{}},
		{"net-autostart --disable default", "default", Network{Exists: true, Active: true}},
		{"net-autostart default", "default", Network{Exists: true, Active: true, Autostart: true}},
		{"net-destroy default", "default", Network{Exists: true, Autostart: true}},
	} {
		daemon.Virsh(t, "connect '"+uri+"'; "+step.command)
		if got := must(c.Network(t.Context(), step.name))(t); got != step.want {
			t.Errorf("after %s: %+v, want %+v", step.command, got, step.want)
		}
	}
}

// A relay that hangs up stands in for a daemon that restarts.
func TestOnlyALocalDaemonIsConnectedToAgain(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	clients := make(chan net.Conn, 4)
	relay := func(client net.Conn) {
		clients <- client
		if server, err := net.Dial("unix", daemon.Socket); err == nil {
			go func() { _, _ = io.Copy(client, server) }()
			_, _ = io.Copy(server, client)
			_ = server.Close()
		}
	}
	afterHangUp := func(c *Client) error {
		// The library orders its connecting before a hang-up only by way of a call.
		must(c.Version(t.Context()))(t)
		lost := c.rpc.Disconnected()
		_ = (<-clients).Close()
		<-lost
		_, err := c.Version(t.Context())
		return err
	}

	socket := filepath.Join(socketDir(t), "sock")
	local := open(t, strings.Replace(daemon.URI, daemon.Socket, serve(t, "unix", socket, relay), 1))
	if err := afterHangUp(local); err != nil {
		t.Fatalf("after a restart: %v", err)
	}
	must(0, os.Remove(socket))(t)
	wantError(t, afterHangUp(local), exit.CannotRun, "closed the connection")
	serve(t, "unix", socket, relay)
	must(local.Version(t.Context()))(t)
	<-clients

	mode := must(parseTarget(daemon.URI))(t).url.Path
	remote := open(t, "qemu+tcp://"+serve(t, "tcp", "127.0.0.1:0", relay)+mode)
	wantError(t, afterHangUp(remote), exit.CannotRun, "closed the connection")
}
