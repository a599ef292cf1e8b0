package lab

import (
	"bytes"
	"context"
	_ "embed" // for the supervisor script
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// daemonTimeout bounds a start or a virsh call, on a machine that may be busy
// emulating other guests.
const daemonTimeout = 3 * time.Minute

//go:embed libvirtd.sh
var supervisor []byte

const daemonConf = `auth_unix_rw = "none"
auth_unix_ro = "none"
log_outputs = "3:stderr"
`

const qemuConf = `security_driver = "none"
stdio_handler = "file"
`

const systemQEMUConf = qemuConf + `user = "root"
group = "root"
cgroup_controllers = []
namespaces = []
remember_owner = 0
`

// Libvirtd is a real libvirtd that belongs to one test.
type Libvirtd struct {
	// URI connects to the daemon, from virsh or any other client.
	URI string
	// Socket is the path of the daemon's read-write socket.
	Socket string
	// LogDir holds the daemon's NAME.log for each domain that was started.
	LogDir string

	dir    string
	system bool
	virsh  string
	pid    int // the supervisor's

	guestSystem func(testing.TB) guestSystem
}

// StartLibvirtd starts a daemon without domains or networks: for root a system
// daemon in namespaces of its own, for others a session daemon with its own XDG
// folders. The daemon and its guests end with the test, or with the test process.
//
// hooks are programs for hooks/qemu.d, which only a system daemon runs.
func StartLibvirtd(t testing.TB, hooks ...string) *Libvirtd {
	t.Helper()
	Slow(t)
	if len(hooks) > 0 && os.Geteuid() != 0 {
		announceSkip(t, "libvirt runs hooks only for root")
	}
	Need(t, "libvirtd", "virsh", "qemu-system-x86_64")
	d := startLibvirtd(t, hooks, Program(t, "libvirtd"), "")
	d.guestSystem = x86System
	return d
}

// startLibvirtd runs program, which sees the folder usr as /usr unless that is empty.
func startLibvirtd(t testing.TB, hooks []string, program, usr string) *Libvirtd {
	t.Helper()
	// Paths from t.TempDir can be too long for the sockets below them.
	dir, err := os.MkdirTemp("/tmp", "lab")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })

	d := &Libvirtd{
		Socket: filepath.Join(dir, "run/libvirt/libvirt-sock"),
		dir:    dir,
		system: os.Geteuid() == 0,
		virsh:  Program(t, "virsh"),
	}
	d.URI = fmt.Sprintf("qemu+unix:///%s?socket=%s", d.mode(), d.Socket)
	d.LogDir = filepath.Join(dir, "var/cache/libvirt/qemu/log")
	conf := qemuConf
	if d.system {
		d.LogDir = filepath.Join(dir, "var/log/libvirt/qemu")
		conf = systemQEMUConf
	}
	writeFile(t, filepath.Join(dir, "etc/libvirt/libvirtd.conf"), []byte(daemonConf))
	writeFile(t, filepath.Join(dir, "etc/libvirt/qemu.conf"), []byte(conf))
	for _, hook := range hooks {
		text, err := os.ReadFile(hook)
		check(t, err)
		installed := filepath.Join(dir, "etc/libvirt/hooks/qemu.d", filepath.Base(hook))
		writeFile(t, installed, text)
		check(t, os.Chmod(installed, 0o755))
	}
	d.launch(t, program, usr)
	d.awaitSocket(t)
	return d
}

func (d *Libvirtd) mode() string {
	if d.system {
		return "system"
	}
	return "session"
}

func (d *Libvirtd) environ() []string {
	return []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin",
		"LC_ALL=C",
		"HOME=" + d.dir,
		"XDG_CONFIG_HOME=" + filepath.Join(d.dir, "etc"),
		"XDG_CACHE_HOME=" + filepath.Join(d.dir, "var/cache"),
		"XDG_RUNTIME_DIR=" + filepath.Join(d.dir, "run"),
	}
}

func (d *Libvirtd) launch(t testing.TB, program, usr string) {
	t.Helper()
	log, err := os.Create(filepath.Join(d.dir, "libvirtd.log"))
	check(t, err)
	script := filepath.Join(d.dir, "libvirtd.sh")
	writeFile(t, script, supervisor)
	cmd := exec.Command("sh", script, d.mode(), d.dir, program, usr)
	cmd.Env = d.environ()
	cmd.Stdout, cmd.Stderr = log, log
	// In a group of its own, the supervisor outlives a Ctrl-C and cleans up.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if d.system {
		cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWNET
		// Go also makes every mount private, but only for Unshareflags.
		cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	lifeline, err := cmd.StdinPipe()
	check(t, err)
	err = cmd.Start()
	check(t, log.Close())
	if os.IsPermission(err) {
		skip(t, fmt.Sprintf("root may not make namespaces here (%v); run the tests as another user", err))
	}
	check(t, err)
	d.pid = cmd.Process.Pid
	t.Cleanup(func() {
		check(t, lifeline.Close())
		if err := cmd.Wait(); err != nil {
			t.Errorf("libvirtd's supervisor: %v", err)
		}
		if t.Failed() {
			t.Logf("libvirtd's log:\n%s", tail(log.Name(), 8))
		}
	})
}

func (d *Libvirtd) awaitSocket(t testing.TB) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		conn, err := net.Dial("unix", d.Socket)
		if err == nil {
			check(t, conn.Close())
			return
		}
		if time.Since(start) > daemonTimeout {
			t.Fatalf("libvirtd did not start: %v", err)
		}
	}
}

// Virsh runs virsh against the daemon and returns its standard output, trimmed.
// It fails the test if virsh fails.
func (d *Libvirtd) Virsh(t testing.TB, args ...string) string {
	t.Helper()
	out, err := d.TryVirsh(args...)
	check(t, err)
	return out
}

// TryVirsh is [Libvirtd.Virsh] for calls that may fail. The error holds
// libvirt's message.
func (d *Libvirtd) TryVirsh(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), daemonTimeout)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, d.virsh, append([]string{"--connect", d.URI}, args...)...)
	cmd.Env = d.environ()
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("virsh %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

func writeFile(t testing.TB, path string, data []byte) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, data, 0o644))
}

// tail returns the last n lines of a log, or why it cannot be read.
func tail(path string, n int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(string(data), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}
