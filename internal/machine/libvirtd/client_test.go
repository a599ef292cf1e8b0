package libvirtd

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func open(t *testing.T, uri string) *Client {
	t.Helper()
	c := must(Connect(t.Context(), uri))(t)
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return c
}

func wantError(t *testing.T, err error, status exit.Status, text string) {
	t.Helper()
	if err == nil || exit.StatusOf(err) != status || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (status %d), want status %d and %q", err, exit.StatusOf(err), status, text)
	}
}

// socketDir is short, as the paths of sockets must be.
func socketDir(t *testing.T) string {
	dir := must(os.MkdirTemp("/tmp", "virt"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// serve hands each connection to handle, and returns the address.
func serve(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener := must(net.Listen(network, address))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				handle(conn)
				_ = conn.Close()
			}()
		}
	}()
	return listener.Addr().String()
}

// linkSocket puts the daemon's socket into a runtime folder, which it returns.
func linkSocket(t *testing.T, daemon *lab.Libvirtd, dir, name string) string {
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "libvirt"), 0o700), os.Symlink(daemon.Socket, filepath.Join(dir, "libvirt", name))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestRealDaemon(t *testing.T) {
	daemon := lab.StartLibvirtd(t)
	version := daemon.Virsh(t, "--version")
	mode := strings.TrimPrefix(must(parseTarget(daemon.URI))(t).url.Path, "/")
	reaches := func(t *testing.T, uri string, local bool) {
		t.Helper()
		c := open(t, uri)
		if got := must(c.Version(t.Context()))(t).String(); got != version || c.Local() != local {
			t.Errorf("version %s, local %t; want %s, %t", got, c.Local(), version, local)
		}
	}

	t.Run("default URI", func(t *testing.T) {
		t.Setenv("LIBVIRT_DEFAULT_URI", daemon.URI)
		reaches(t, "", true)
	})
	for _, socket := range []string{"libvirt-sock", "virtqemud-sock"} {
		t.Run(socket, func(t *testing.T) {
			t.Setenv("XDG_RUNTIME_DIR", linkSocket(t, daemon, socketDir(t), socket))
			reaches(t, "qemu:///session", true)
		})
	}
	t.Run("tcp", func(t *testing.T) {
		relay := serve(t, "tcp", "127.0.0.1:0", func(client net.Conn) {
			if server, err := net.Dial("unix", daemon.Socket); err == nil {
				go func() { _, _ = io.Copy(client, server) }()
				_, _ = io.Copy(server, client)
				_ = server.Close()
			}
		})
		reaches(t, "qemu+tcp://"+relay+"/"+mode, false)
	})
	t.Run("ssh with virt-ssh-helper", func(t *testing.T) {
		lab.Need(t, "virt-ssh-helper")
		sshd := lab.StartSSHD(t)
		linkSocket(t, daemon, sshd.RunDir, "libvirt-sock")
		reaches(t, "qemu+ssh://"+sshd.Host+"/"+mode, false)
	})
	t.Run("ssh with nc", func(t *testing.T) {
		lab.Need(t, "nc")
		uri := "qemu+ssh://" + lab.StartSSHD(t).Host + "/" + mode + "?socket="
		reaches(t, uri+daemon.Socket, false)
		_, err := Connect(t.Context(), uri+socketDir(t)+"/it's+absent")
		wantError(t, err, exit.CannotRun, "it's absent: No such file")
	})
	t.Run("q35", func(t *testing.T) {
		machine := must(open(t, daemon.URI).Machine(t.Context(), "x86_64", "q35"))(t)
		if !strings.HasPrefix(machine.Name, "pc-q35-") || machine.MaxVCPUs < 255 {
			t.Errorf("got %+v", machine)
		}
	})
	t.Run("domains", func(t *testing.T) {
		c := open(t, daemon.URI)
		for _, name := range []string{"b", "a"} {
			if err := c.Define(t.Context(), "<domain type='qemu'><name>"+name+"</name><memory>32768</memory><os><type arch='x86_64'>hvm</type></os></domain>"); err != nil {
				t.Fatal(err)
			}
		}
		daemon.Virsh(t, "start", "--paused", "b")
		got := must(c.Domains(t.Context()))(t)
		if len(got) != 2 || got[0].UUID != daemon.Virsh(t, "domuuid", "a") || got[0].Running || got[0].Live != "" ||
			!strings.Contains(got[0].Config, "<name>a<") || !got[1].Running || !strings.Contains(got[1].Live, " id=") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestPeerThatIsNotADaemon(t *testing.T) {
	silent := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	says := func(text string) func(net.Conn) {
		return func(conn net.Conn) {
			_, _ = io.WriteString(conn, text)
			silent(conn)
		}
	}
	for name, test := range map[string]struct {
		peer func(net.Conn)
		want string
	}{
		"never answers": {silent, "gave no answer in 1s"},
		"hangs up":      {func(net.Conn) {}, "closed the connection"},
		"login banner":  {says("Welcome to gpu7\n"), `begins "Welcome to gpu7\n"`},
		"zeros":         {says(strings.Repeat("\x00", 64)), "not libvirt's protocol"},
	} {
		t.Run(name, func(t *testing.T) {
			socket := serve(t, "unix", socketDir(t)+"/sock", test.peer)
			_, err := connect(t.Context(), "qemu:///system?socket="+socket, time.Second)
			wantError(t, err, exit.CannotRun, test.want)
		})
	}
	t.Run("context ends first", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		socket := serve(t, "unix", socketDir(t)+"/sock", func(conn net.Conn) { cancel(); silent(conn) })
		if _, err := Connect(ctx, "qemu:///system?socket="+socket); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("never answers behind ssh", func(t *testing.T) {
		lab.Need(t, "nc")
		socket := serve(t, "unix", socketDir(t)+"/sock", func(net.Conn) { <-t.Context().Done() })
		_, err := connect(t.Context(), "qemu+ssh://"+lab.StartSSHD(t).Host+"/system?socket="+socket, 2*time.Second)
		wantError(t, err, exit.CannotRun, "gave no answer in 2s")
	})
	t.Run("no socket", func(t *testing.T) {
		_, err := Connect(t.Context(), "qemu:///system?socket="+socketDir(t)+"/sock")
		wantError(t, err, exit.CannotRun, "systemctl start libvirtd")
	})
}

func TestBadURI(t *testing.T) {
	for uri, want := range map[string]string{
		"gpu7":                      "not a libvirt URI",
		"qemu://system":             "write it like qemu:///system",
		"qemu+libssh://gpu7/system": "use ssh, tls, tcp or unix",
		"qemu+ssh:///system":        "names no host",
		"qemu+ssh://-V/system":      "names no host",
		"qemu+unix://gpu7/system":   "has no host",
		"qemu:///system?mode=fast":  "auto, direct or legacy",
	} {
		_, err := parseTarget(uri)
		wantError(t, err, exit.BadInput, want)
	}
}
