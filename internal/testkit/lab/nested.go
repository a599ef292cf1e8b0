package lab

import (
	"bufio"
	_ "embed" // for the script that serves the test
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	outerBootTimeout = 10 * time.Minute
	// scriptTimeout has room for a script that waits for the inner guest to boot.
	scriptTimeout = 40 * time.Minute

	// outerShare is where the outer VM sees [Outer.dir].
	outerShare = "/lab/share"
	// OuterImages is libvirt's folder for disks in the outer VM.
	OuterImages = "/var/lib/libvirt/images"
)

//go:embed nested_serve.sh
var serveScript []byte

// outerSetUp does what a user does after installing the packages.
const outerSetUp = `install ` + outerShare + `/vmtopo /usr/local/bin/
(cd ` + outerShare + ` && cp vmlinux inner.cpio inner.qcow2 ` + OuterImages + `)
# The first question about QEMU makes libvirtd probe it, which is slow here.
virsh domcapabilities --virttype qemu --machine q35 >/dev/null`

// Outer is an emulated machine that plays a GPU server, on the hardware of [OuterNodes].
// It runs Debian 12 as installed: systemd, udev, enforcing AppArmor, and libvirt with the
// units and the configuration of its packages. Its disk outlasts a reboot, but not the test.
type Outer struct {
	dir      string
	system   string // the folder that scripts/stock-host.sh built
	sshDir   string // for keys and sockets
	requests io.Writer
	replies  <-chan string
	scripts  int
}

// StartOuter boots the machine, installs vmtopo in /usr/local/bin, and returns once libvirtd
// answers. The devices have the drivers that udev gave them, the NICs' links are down, and no
// hugepages are reserved. StartOuter skips under -short.
func StartOuter(t testing.TB) *Outer {
	t.Helper()
	Slow(t)
	Need(t, "qemu-system-x86_64", "qemu-img", "qemu-ga", "modprobe", "depmod")
	o := &Outer{dir: t.TempDir(), system: stockHost(t), sshDir: shortTempDir(t)}
	runProgram(t, "qemu-img", "create", "-f", "qcow2", "-F", "raw", "-b", filepath.Join(o.system, "disk.raw"), o.path("outer.qcow2"))
	runProgram(t, "cp", Binary(t), o.path("vmtopo"))
	writeFile(t, o.path("serve.sh"), serveScript)
	kernel := FindKernel(t)
	kernel.writeUncompressed(t, o.path("vmlinux"))
	innerInitramfs(t, kernel).Write(o.path("inner.cpio"))
	writeInnerDisk(t, o.path("inner.qcow2"), kernel, o.path("inner.cpio"))

	o.launch(t)
	o.awaitBoot(t)
	o.Expect(t, 0, outerSetUp)
	return o
}

// stockHost returns the folder with the outer VM's disk, kernel and initrd, or calls [Skip].
func stockHost(t testing.TB) string {
	t.Helper()
	folders, err := filepath.Glob(cached(t, "stock-host-*"))
	check(t, err)
	if len(folders) == 0 {
		Skip(t, "the stock host's disk is not built")
	}
	return folders[0]
}

// Reboot shuts the machine down as an operator would, and returns once it has booted again.
func (o *Outer) Reboot(t testing.TB) {
	t.Helper()
	// The delay lets the script's answer out first.
	o.Expect(t, 0, "systemd-run --on-active=2 --timer-property=AccuracySec=1 systemctl reboot")
	o.awaitBoot(t)
}

func (o *Outer) awaitBoot(t testing.TB) {
	t.Helper()
	start := time.Now()
	if reply := o.await(t, outerBootTimeout); reply != "ready" {
		t.Fatalf("the outer VM said %q instead of ready", reply)
	}
	t.Logf("the outer VM was ready in %s", time.Since(start).Round(time.Second))
}

func (o *Outer) path(name string) string { return filepath.Join(o.dir, name) }

// launch starts QEMU with the second serial port on its standard streams.
func (o *Outer) launch(t testing.TB) {
	t.Helper()
	log, err := os.Create(o.path("qemu.log"))
	check(t, err)
	qemu := exec.CommandContext(t.Context(), Program(t, "qemu-system-x86_64"), o.qemuArgs()...)
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	qemu.Stderr = log
	o.requests, err = qemu.StdinPipe()
	check(t, err)
	port, err := qemu.StdoutPipe()
	check(t, err)
	check(t, qemu.Start())
	check(t, log.Close())

	replies := make(chan string)
	o.replies = replies
	go func() {
		defer close(replies)
		for lines := bufio.NewScanner(port); lines.Scan(); {
			replies <- lines.Text()
		}
	}()
	t.Cleanup(func() {
		for reply := range replies {
			t.Logf("the outer VM's late reply: %q", reply)
		}
		_ = qemu.Wait() // the end of the test has killed it
		if t.Failed() {
			t.Logf("the outer QEMU's log:\n%s", tail(log.Name(), 6))
			t.Logf("the outer VM's console:\n%s", tail(o.path("outer.console"), 40))
			t.Logf("the inner guest's console:\n%s", tail(o.path("inner.console"), 40))
		}
	})
}

func (o *Outer) await(t testing.TB, limit time.Duration) string {
	t.Helper()
	select {
	case reply, running := <-o.replies:
		if !running {
			t.Fatal("the outer VM stopped")
		}
		return reply
	case <-time.After(limit):
		t.Fatalf("the outer VM did not answer within %s", limit)
		return ""
	}
}

// Run runs a script as root in /root under `sh -e`. Files and daemons
// last from one script to the next, which must not overlap.
func (o *Outer) Run(t testing.TB, script string) (stdout, stderr string, status int) {
	t.Helper()
	o.scripts++
	job := "script" + strconv.Itoa(o.scripts)
	writeFile(t, o.path(job), []byte(script))
	_, err := fmt.Fprintln(o.requests, job)
	check(t, err)

	reply := o.await(t, scriptTimeout)
	if status, err = strconv.Atoi(strings.TrimPrefix(reply, job+" ")); err != nil {
		t.Fatalf("the outer VM answered %q to %s", reply, job)
	}
	out, err := os.ReadFile(o.path(job + ".stdout"))
	check(t, err)
	log, err := os.ReadFile(o.path(job + ".stderr"))
	check(t, err)
	return string(out), string(log), status
}

// Expect is [Outer.Run] that fails the test unless the script exits with status.
func (o *Outer) Expect(t testing.TB, status int, script string) (stdout, stderr string) {
	t.Helper()
	stdout, stderr, got := o.Run(t, script)
	if got != status {
		t.Fatalf("%s\nexit status %d, want %d\n%.20000s\n%s", script, got, status, stdout, stderr)
	}
	return stdout, stderr
}

// WriteFile writes a file in the outer VM. A relative path starts at /root.
func (o *Outer) WriteFile(t testing.TB, path, text string) {
	t.Helper()
	writeFile(t, o.path("upload"), []byte(text))
	o.Expect(t, 0, fmt.Sprintf("cp %s/upload '%s'", outerShare, strings.ReplaceAll(path, "'", `'\''`)))
}
