package explain

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestReadsADamagedMatrixAsTheCleanOne(t *testing.T) {
	const cases = "../../testdata/cases/"
	for _, file := range []string{"smi-pdsh.txt", "smi-slack.txt", "smi-wrapped-80.txt"} {
		list := explained(t, false, cases+file, "--baseline", cases+"smi.txt")
		wantExplained(t, list, finding.ExplainClasses, finding.Pass, 1, "no GPU is farther")
		if warned := list.With(finding.Warn); len(warned) > 0 {
			t.Errorf("%s: %+v", file, warned)
		}
	}
	wantExplained(t, explained(t, false, cases+"glued-header.txt"), finding.ExplainDistance, finding.Pass, 1, "PIX")
}

// The report is put together here, in the layout that 'sos report' writes, and packed by the real tar and xz.
func TestASosReportReadsAsItsListing(t *testing.T) {
	listing := lab.Corpus(t, "lspci/dell-8h100-8cx7.vvv.txt")
	lab.Program(t, "xz")
	const lspci, dmesg = "sos_commands/pci/lspci_-nnvv", "sos_commands/kernel/dmesg"
	const xid = "[  900.100000] NVRM: Xid (PCI:0000:18:00): 79, pid=1234, GPU has fallen off the bus.\n"
	members := map[string][]byte{lspci: content(t, listing), dmesg: []byte(xid)}
	pack := func(names ...string) string {
		dir := t.TempDir()
		for _, name := range names {
			file := filepath.Join(dir, "sosreport-host-2026-01-01-abcdefg", name)
			if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(file, members[name], 0o644); err != nil {
				t.Fatal(err)
			}
		}
		tarball := filepath.Join(t.TempDir(), "report.tar.xz")
		out, err := exec.CommandContext(t.Context(), "tar", "-C", dir, "-cJf", tarball, "sosreport-host-2026-01-01-abcdefg").CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return tarball
	}
	report := pack(lspci)
	open := func(path string) *hostscan.Host {
		h, err := dump.Read(bytes.NewReader(content(t, path)))
		if err != nil {
			t.Fatal(err)
		}
		return h
	}
	if diff := cmp.Diff(open(listing), open(report)); diff != "" {
		t.Errorf("-listing +report:\n%s", diff)
	}
	wantExplained(t, explained(t, false, report, "--baseline", listing), finding.ExplainClasses, finding.Pass, 1, "no GPU is farther")
	wantExplained(t, explained(t, false, report), finding.ExplainInput, finding.Warn, 1, "kernel log was not searched")
	for _, tarball := range []string{pack(lspci, dmesg), pack(dmesg)} {
		wantExplained(t, explained(t, true, tarball), finding.FailureKernel, finding.Fail, 1, "fallen off the bus")
	}
	_, err := Read("report", bytes.NewReader(content(t, pack("var/log/messages"))))
	if err == nil || !strings.Contains(err.Error(), "install pciutils") {
		t.Errorf("a report without the listing: %v", err)
	}
}
