package lab

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// The default key exchange, sntrup761, takes most of a login's time.
const sshdConf = `HostKey %[1]s/host_key
AuthorizedKeysFile %[1]s/user_key.pub
AuthenticationMethods publickey
StrictModes no
UsePAM no
PermitUserRC no
KexAlgorithms curve25519-sha256
SetEnv HOME=%[1]s XDG_RUNTIME_DIR=%[1]s/run LIBVIRT_AUTOSTART=0
`

const sshConf = `Host %[2]s
	HostName 127.0.0.1
	%[3]s
	HostKeyAlias %[2]s
	IdentityFile %[1]s/user_key
	IdentitiesOnly yes
	IdentityAgent none
	UserKnownHostsFile %[1]s/known_hosts
	BatchMode yes
`

// SSHD is a real OpenSSH server on loopback that belongs to one test.
type SSHD struct {
	// Host is the name under which ssh logs in to it as the current user.
	Host string
	// RunDir is its sessions' XDG_RUNTIME_DIR, and for root their /run as well.
	RunDir string
}

// StartSSHD starts a server with fresh keys, whose sessions have a home of
// their own. For the rest of the test, "ssh" on the PATH is the real
// client with a configuration that knows this server alone.
func StartSSHD(t testing.TB) *SSHD {
	t.Helper()
	Slow(t)
	Need(t, "sshd", "ssh", "ssh-keygen")
	dir := shortTempDir(t)
	server := &SSHD{Host: "lab-sshd", RunDir: filepath.Join(dir, "run")}
	check(t, os.MkdirAll(filepath.Join(server.RunDir, "sshd"), 0o755))
	makeKeys(t, dir)
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	writeFile(t, filepath.Join(dir, "sshd_config"), fmt.Appendf(nil, sshdConf, dir))
	configureSSH(t, dir, server.Host, fmt.Sprintf("Port %d", listener.Addr().(*net.TCPAddr).Port))

	server.serve(t, listener, []string{Program(t, "sshd"), "-i", "-E", filepath.Join(dir, "sshd.log"), "-f", filepath.Join(dir, "sshd_config")})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("sshd's log:\n%s", tail(filepath.Join(dir, "sshd.log"), 20))
		}
	})
	return server
}

// shortTempDir is t.TempDir with a path that is short enough for sockets.
func shortTempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "lab")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

// makeKeys writes host_key and user_key, each with its .pub, into dir.
func makeKeys(t testing.TB, dir string) {
	t.Helper()
	for _, key := range []string{"host_key", "user_key"} {
		check(t, exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(dir, key)).Run())
	}
}

// configureSSH puts an ssh on the PATH that knows host by the keys in dir. route is
// the line of ssh_config that leads there.
func configureSSH(t testing.TB, dir, host, route string) {
	t.Helper()
	trustHostKey(t, dir, host)
	t.Setenv("PATH", wrapSSH(t, dir, fmt.Sprintf(sshConf, dir, host, route))+":"+os.Getenv("PATH"))
}

// trustHostKey writes a known_hosts into dir that has dir's host key under the name host.
func trustHostKey(t testing.TB, dir, host string) {
	t.Helper()
	hostKey, err := os.ReadFile(filepath.Join(dir, "host_key.pub"))
	check(t, err)
	writeFile(t, filepath.Join(dir, "known_hosts"), fmt.Appendf(nil, "%s %s", host, hostKey))
}

// wrapSSH returns a folder under dir whose "ssh" is the real client with the given configuration.
func wrapSSH(t testing.TB, dir, config string) string {
	t.Helper()
	writeFile(t, filepath.Join(dir, "ssh_config"), []byte(config))

	// ssh finds its configuration through the password file, not through HOME.
	wrapper := filepath.Join(dir, "bin/ssh")
	writeFile(t, wrapper, fmt.Appendf(nil, "#!/bin/sh\nexec '%s' -F '%s/ssh_config' \"$@\"\n", Program(t, "ssh"), dir))
	check(t, os.Chmod(wrapper, 0o755))
	return filepath.Dir(wrapper)
}

// serve runs an sshd for each connection, as inetd does. So no port has to be
// guessed, and no server can outlive the test.
func (s *SSHD) serve(t testing.TB, listener *net.TCPListener, sshd []string) {
	var running sync.WaitGroup
	running.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			running.Go(func() {
				if err := s.answer(t, conn, sshd); err != nil {
					t.Logf("sshd: %v", err) // a client that hangs up is one cause
				}
			})
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
}

func (s *SSHD) answer(t testing.TB, conn *net.TCPConn, sshd []string) error {
	defer func() { _ = conn.Close() }()
	socket, err := conn.File()
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	cmd := exec.CommandContext(t.Context(), sshd[0], sshd[1:]...)
	if os.Geteuid() == 0 {
		// Root's sshd needs /run/sshd. A private /run also hides the machine's own daemons.
		const script = `mount -n --bind "$0" /run && exec "$@"`
		cmd = exec.CommandContext(t.Context(), "sh", append([]string{"-c", script, s.RunDir}, sshd...)...)
		cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	}
	cmd.Stdin, cmd.Stdout = socket, socket
	return cmd.Run()
}
