package lab_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func domainFile(t *testing.T, xml string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "domain.xml")
	if err := os.WriteFile(path, []byte(xml), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLibvirtdKeepsItsDomainsToItself(t *testing.T) {
	one, other := lab.StartLibvirtd(t), lab.StartLibvirtd(t)
	one.Virsh(t, "define", "--validate", domainFile(t, lab.Emulated(twoCells(t))))

	if got := one.Virsh(t, "list", "--all", "--name"); got != "two-cells" {
		t.Errorf("the daemon lists %q, want two-cells alone", got)
	}
	if got := other.Virsh(t, "list", "--all", "--name"); got != "" {
		t.Errorf("another daemon lists %q, want nothing", got)
	}
	if _, err := os.Stat("/etc/libvirt/qemu/two-cells.xml"); err == nil {
		t.Error("the domain reached the machine's /etc/libvirt")
	}
}

func TestEmulatedDomainIsStillChecked(t *testing.T) {
	clash := strings.Replace(twoCells(t), "bus='4' slot='1'", "bus='4' slot='0'", 1)
	_, err := lab.StartLibvirtd(t).TryVirsh("define", "--validate", domainFile(t, lab.Emulated(clash)))
	if err == nil || !strings.Contains(err.Error(), "double use of PCI Address") {
		t.Errorf("defining two ports at one address: got %v, want libvirt's refusal", err)
	}
}

// The test runs itself as a child, which starts a guest and is then killed.
func TestNothingOutlivesAKilledTest(t *testing.T) {
	if os.Getenv("VMTOPO_LAB_CHILD") != "" {
		d := lab.StartLibvirtd(t)
		d.Virsh(t, "create", "--paused", domainFile(t, lab.Idle("idle")))
		fmt.Fprintln(os.Stdout, strings.TrimSuffix(d.Socket, "/run/libvirt/libvirt-sock"))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	lab.StartLibvirtd(t) // skips wherever the child would

	child, dir := startChild(t)
	running := strings.Join(processesUsing(dir), "\n")
	if err := child.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	_ = child.Wait()
	if !strings.Contains(running, "libvirtd.conf") || !strings.Contains(running, "guest=idle") {
		t.Fatalf("want libvirtd and QEMU among the processes using %q, got:\n%s", dir, running)
	}
	for start := time.Now(); len(processesUsing(dir)) > 0; time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatalf("still running: %q", processesUsing(dir))
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Error(err)
	}
}

// startChild returns once the child's guest exists, with its daemon's folder.
func startChild(t *testing.T) (child *exec.Cmd, dir string) {
	t.Helper()
	child = exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "VMTOPO_LAB_CHILD=1", "TMPDIR="+t.TempDir())
	if _, err := child.StdinPipe(); err != nil {
		t.Fatal(err)
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	lines := bufio.NewReader(stdout)
	line, _ := lines.ReadString('\n')
	if !strings.HasPrefix(line, "/tmp/lab") {
		rest, _ := io.ReadAll(lines)
		t.Fatalf("the child failed:\n%s%s", line, rest)
	}
	return child, strings.TrimSpace(line)
}

// processesUsing returns the command lines of the processes that have dir in
// their arguments or, in a system daemon's namespace, among their mounts.
func processesUsing(dir string) []string {
	var found []string
	procs, _ := filepath.Glob("/proc/[0-9]*")
	for _, proc := range procs {
		cmdline, _ := os.ReadFile(proc + "/cmdline")
		mounts, _ := os.ReadFile(proc + "/mountinfo")
		if strings.Contains(string(cmdline)+string(mounts), dir+"/") {
			found = append(found, strings.ReplaceAll(string(cmdline), "\x00", " "))
		}
	}
	return found
}
