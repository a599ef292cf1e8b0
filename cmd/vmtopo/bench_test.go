package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/fault"
)

func TestBenchWithStandInProgramAndDriver(t *testing.T) {
	program, err := filepath.Abs("../../internal/bench/testdata/standin_perf")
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
		status         fault.Status
		stdout, stderr string
	}{
		{"-o host.json", fault.OK, "Verdict: one guest", "the baseline is in host.json"},
		{"--env FAKE_WRONG=1 -o host.json", fault.CheckFailed, "wrong values", "host.json was not written"},
		{"--baseline host.json --format json", fault.OK, `"observed": "100% of the baseline`, dir},
		{"--baseline faster.log", fault.CheckFailed, "400.0 of 500.0 GB/s at 1 GiB (80%)", "1 check failed"},
		{"--baseline faster.log --pass-mark 80", fault.OK, "80% of the baseline", ""},
		{"--baseline faster.log --format html", fault.CheckFailed, "<title>baseline: 500.00 GB/s at 1 GiB</title>", ""},
		{"--baseline host.json --collective all_gather", fault.BadInput, "", "not comparable"},
		{"--baseline host.json -o host.json", fault.BadInput, "", "would replace host.json"},
		{"--baseline host.json --pass-mark 0.95", fault.BadInput, "", "give a percentage"},
		{"--baseline absent", fault.BadInput, "", "no such file"},
		{"-o absent/host.json", fault.BadInput, "", "there is no folder"},
		{"--peer a,b", fault.BadInput, "", "give one [user@]host"},
		{"--sizes 4G:1G", fault.BadInput, "", "MIN <= MAX"},
		{"--env NAME", fault.BadInput, "", "give NAME=VALUE"},
		{"--nccl-tests absent", fault.CannotRun, "", "neither a program nor a folder"},
	} {
		var stdout, stderr strings.Builder
		status := run(append([]string{"vmtopo", "bench", "--nccl-tests", program}, strings.Fields(c.args)...), nil, &stdout, &stderr)
		if status != c.status || !strings.Contains(stdout.String(), c.stdout) || c.stdout == "" && stdout.Len() > 0 || !strings.Contains(stderr.String(), c.stderr) {
			t.Errorf("%s: status %d, want %+v:\n%s%s", c.args, status, c, &stdout, &stderr)
		}
	}
}
