package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/exit"
)

func TestBenchWithStandInProgramAndDriver(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs a stand-in for nccl-tests")
	}
	program, err := filepath.Abs("../../testdata/standin_perf")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv("XDG_STATE_HOME", dir)
	for name, text := range map[string]string{
		"nvidia-smi": "#!/bin/sh\necho 'GPU 0: Stand-in'; echo 'GPU 1: Stand-in'\n",
		"faster.log": "1073741824 268435456 float sum -1 2147 500.00 500.00 0 2147 500.00 500.00 0\n",
	} {
		if err := os.WriteFile(name, []byte(text), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args           string
		status         exit.Status
		stdout, stderr string
	}{
		{"-o host.json", exit.OK, "Verdict: one guest", "the baseline is in host.json"},
		{"--env FAKE_WRONG=1 -o host.json", exit.CheckFailed, "wrong values", "host.json was not written"},
		{"--baseline host.json --format json", exit.OK, `"observed": "100% of the baseline`, dir},
		{"--baseline faster.log", exit.CheckFailed, "400.0 of 500.0 GB/s at 1 GiB (80%)", "bench found 1 fault"},
		{"--baseline faster.log -o /proc/out", exit.CheckFailed, "(80%)", "/proc/out"},
		{"-o /proc/out", exit.CannotRun, "Verdict: one guest", "/proc/out"},
		{"--baseline faster.log --pass-mark 80", exit.OK, "80% of the baseline", ""},
		{"--baseline faster.log --format html", exit.CheckFailed, "<title>baseline: 500.00 GB/s at 1 GiB</title>", ""},
		{"--baseline host.json --collective all_gather", exit.BadInput, "", "not comparable"},
		{"--baseline host.json -o host.json", exit.BadInput, "", "would replace host.json"},
		{"--baseline host.json --pass-mark 0.95", exit.BadInput, "", "give a percentage"},
		{"--baseline absent", exit.BadInput, "", "no such file"},
		{"-o absent/host.json", exit.BadInput, "", "there is no folder"},
		{"--peer a,b", exit.BadInput, "", "give one DOMAIN@URI or [USER@]HOST"},
		{"--sizes 4G:1G", exit.BadInput, "", "MIN <= MAX"},
		{"--env NAME", exit.BadInput, "", "give NAME=VALUE"},
		{"--nccl-tests absent", exit.CannotRun, "", "neither a program nor a folder"},
	} {
		var stdout, stderr strings.Builder
		status := run(append([]string{"vmtopo", "bench", "--nccl-tests", program}, strings.Fields(c.args)...), nil, &stdout, &stderr)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || c.stdout == "" && stdout.Len() > 0 || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d, want %+v:\n%s%s", c.args, status, c, &stdout, &stderr)
		}
	}
}
