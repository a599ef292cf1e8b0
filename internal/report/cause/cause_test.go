package cause_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/report/cause"
)

func failure(id finding.ID, subject, observed string, remedy finding.Remedy) finding.Finding {
	return finding.Finding{ID: id, Status: finding.Fail, Subject: subject, Observed: observed, Remedy: remedy}
}

// about gives a finding the GPUs or NICs of some numbers.
func about(f finding.Finding, kind hostscan.Kind, numbers ...int) finding.Finding {
	for _, n := range numbers {
		f.Devices = append(f.Devices, finding.Device{Name: fmt.Sprint(strings.ToUpper(string(kind)), n), Kind: kind, Number: n})
	}
	return f
}

func TestFindingsFoldByCommandWorstFirst(t *testing.T) {
	regenerate := finding.Run("write it anew", "vmtopo generate --base 'a: ls b.xml'")
	got := cause.Of(finding.List{
		{ID: "new.check", Status: finding.Warn, Subject: "node2", Observed: "it is slow", Remedy: finding.Run("look", "dmesg")},
		{ID: finding.TreeSound, Status: finding.Pass},
		{ID: finding.CellPins, Status: finding.Warn, Subject: "cell 0", Observed: "not pinned", Remedy: regenerate.Because("a reason")},
		about(failure(finding.PathClass, "GPU10 (0000:0b:00.0) and GPU2 (0000:0a:00.0)", "PHB", regenerate), hostscan.KindGPU, 10, 2),
	}, true)
	want := []cause.Cause{{
		Status: finding.Fail, IDs: []finding.ID{finding.PathClass, finding.CellPins}, Findings: []int{2, 3},
		Summary: "The guest is flat: its GPUs and NICs all sit on one root bus, so it cannot tell which are near each other.",
		Devices: []string{"GPU2", "GPU10"}, DeviceRanges: "GPU2, GPU10",
		Evidence: []string{"GPU10 (0000:0b:00.0) and GPU2 (0000:0a:00.0): PHB", "also, cell 0: not pinned"},
		Advice:   []string{"a reason", "write it anew"}, Command: "vmtopo generate --base 'a: ls b.xml'",
	}, {
		Status: finding.Warn, IDs: []finding.ID{"new.check"}, Findings: []int{0},
		Summary: "node2: it is slow", Evidence: []string{}, Advice: []string{"look"}, Command: "dmesg",
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestFlatTakesBothTheTreeAndAWrongPath(t *testing.T) {
	for id, flat := range map[finding.ID]bool{finding.CellPins: true, finding.PathClass: false} {
		if got := cause.Of(finding.List{failure(id, "it", "wrong", finding.Remedy{})}, flat); strings.Contains(got[0].Summary, "flat") {
			t.Errorf("%s: %s", id, got[0].Summary)
		}
	}
}

func TestNoRemedyOrFactIsFoldedAway(t *testing.T) {
	exposes := func(devices ...string) finding.Remedy {
		r := finding.Run("fix it", "vmtopo prepare").Because("it exposes ")
		r.Lead.Devices, r.Lead.End = devices, " to the guest"
		return r
	}
	findings := finding.List{
		failure(finding.HostACS, "port 1", "off", exposes("0000:01:00.0")),
		failure(finding.HostACS, "port 2", "off", exposes("NIC1 (0000:02:00.0)", "0000:03:00.0")),
		failure(finding.HostACS, "port 3", "off", finding.Advise("move the card")),
		failure(finding.DeviceInUse, "NIC0", "used", finding.Advise("move it").Besides("write to /sys/0000:04:00.0/a")),
		failure(finding.DeviceInUse, "NIC1", "used", finding.Advise("move it").Besides("write to /sys/0000:05:00.0/a")),
	}
	want := []string{
		"exposes 0000:01:00.0, NIC1 (0000:02:00.0), 0000:03:00.0 to the guest", "move the card",
		"/sys/0000:04:00.0/a", "/sys/0000:05:00.0/a",
	}
	for i := range 5 {
		findings = append(findings, failure(finding.BenchCounters, fmt.Sprint("node", i), fmt.Sprint("counter", i, " rose"), finding.Advise("check the cable")))
		want = append(want, fmt.Sprintf("node%d: counter%[1]d rose", i))
	}
	got := fmt.Sprint(cause.Of(findings, false))
	for _, part := range want {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %s", part, got)
		}
	}
}

func TestOneCommandServesEveryDevice(t *testing.T) {
	var findings finding.List
	for _, n := range []int{0, 1, 2, 5} {
		address := fmt.Sprintf("0000:0%d:00.0", n)
		f := failure(finding.HostATS, "a NIC", "off", finding.RunOn("turn it on", "echo /", address, "/on"))
		findings = append(findings, about(f, hostscan.KindNIC, n))
	}
	got := cause.Of(findings, false)
	out, err := exec.CommandContext(t.Context(), "sh", "-c", got[0].Command).Output()
	if err != nil || string(out) != "/0000:00:00.0/on\n/0000:01:00.0/on\n/0000:02:00.0/on\n/0000:05:00.0/on\n" {
		t.Errorf("%s printed %q, %v", got[0].Command, out, err)
	}
	if ranges := got[0].DeviceRanges; ranges != "NIC0 to NIC2, NIC5" {
		t.Errorf("the devices are %s", ranges)
	}
}
