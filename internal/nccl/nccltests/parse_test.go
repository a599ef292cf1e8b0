package nccltests

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// summary gives each run's rows, and the collectives and rank counts that fit it.
func summary(text string) string {
	var runs []string
	for _, run := range Parse(text) {
		s := fmt.Sprintf("%d rows", len(run.Rows))
		for _, c := range Collectives {
			if least, most, ok := run.RanksAs(c); ok && least == most {
				s += fmt.Sprintf(" %s/%d", c, least)
			} else if ok {
				s += fmt.Sprintf(" %s/%d+", c, least)
			}
		}
		if len(run.Unread) > 0 {
			s += " unread"
		}
		if run.Wrong() {
			s += " wrong"
		}
		runs = append(runs, s)
	}
	return strings.Join(runs, "; ")
}

func TestEveryRecordedLog(t *testing.T) {
	want := map[string]string{
		"debug-graph-4rtx4090.log":      "",
		"nccl2.13-gdr-off-one-line.log": "",
		"nccl2.28-1h200-flat-vm.log":    "",
		"nccl2.12-3090-debug.log":       "1 rows all_reduce/32 reduce_scatter/32 sendrecv/32; 1 rows all_reduce/32 reduce_scatter/32 sendrecv/32",
		"old-allreduce-8a100.log":       "34 rows all_reduce/8",
		"old-alltoall-8a100.log":        "34 rows all_gather/8 alltoall/8",
		"v2.17-h100-2node.log":          "10 rows alltoall/16; 10 rows sendrecv/16",
	}
	paths, err := filepath.Glob(lab.Corpus(t, "nccl-tests") + "/*")
	if err != nil || len(paths) < len(want) {
		t.Fatal(paths, err)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got := summary(string(text))
		if expected, known := want[filepath.Base(path)]; known && got != expected || strings.Contains(got, "unread") {
			t.Errorf("%s: %q, want %q", path, got, expected)
		}
	}
}

func TestLayouts(t *testing.T) {
	const (
		columns = "#  size  count  type  redop  root  time  algbw  busbw  #wrong  time  algbw  busbw  #wrong\n"
		start   = "  1073741824  268435456  float  sum  -1"
		half    = "  5368.7  200.00  350.00  0"
		row     = start + half + half + "\n"
		info    = "gpu-1:7:9 [0] NCCL INFO Connected all rings\n"
		one     = "1 rows all_reduce/8"
	)
	for name, c := range map[string]struct{ text, want string }{
		"no header":          {row, one},
		"no root":            {strings.Replace(row, "-1", "", 1), one},
		"exponents":          {columns + strings.ReplaceAll(row, "5368.7", "5.4e+03"), one},
		"timestamp":          {columns + start + half + half + "  2026-01-02 03:04:05\n", one},
		"per iteration":      {strings.ReplaceAll(columns, "#wrong", "#wrong i_min i_max i_p99 i_cv%") + start + strings.Repeat(half+" 1 2 2 0.1", 2), one},
		"cut by NCCL":        {info + columns + start + info + half + info + half + "\n", one},
		"cut by a warning":   {columns + start + half + "\n[2026-01-02 03:04:05] gpu-1:7:9 [0] a.cc:1 NCCL WARN b\n" + half + "\n", one},
		"tagged by mpirun":   {"[1,0]<stdout>:" + start + "[1,0]<stdout>:" + half + half + "\n", one},
		"tagged by srun":     {" 0: " + columns + " 0: " + row, one},
		"line ends lost":     {strings.ReplaceAll(columns+row+row+"# Out of bounds values : 0 OK\n", "\n", " "), "2 rows all_reduce/8"},
		"abridged rank list": {"# Rank 0 Pid 1 on a device 0\n...\n# Rank 7 Pid 1 on a device 7\n" + row, one},
		"one rank":           {strings.ReplaceAll(row, "350.00", "0.00"), "1 rows all_reduce/1 reduce_scatter/1"},
		"two ranks or any":   {strings.ReplaceAll(row, "350.00", "200.00"), "1 rows all_reduce/2 reduce_scatter/19961+ sendrecv/1+"},
		"many ranks":         {strings.ReplaceAll(row, "350.00", "399.22"), "1 rows all_reduce/504+"},
		"wrong in a row":     {start + half + strings.TrimSuffix(half, "0") + "1e+06\n", one + " wrong"},
		"wrong in a footer":  {row + "# Out of bounds values : 2 FAILED\n", one + " wrong"},
		"cut short":          {columns + row + start + half, one + " unread"},
	} {
		if got := summary(c.text); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
		if runs := Parse(c.text); len(runs) == 1 && slices.ContainsFunc(runs[0].Rows, func(r Row) bool { return r.Bytes != 1<<30 || r.InPlace.AlgBW != 200 }) {
			t.Errorf("%s: misread as %+v", name, runs[0].Rows)
		}
	}
}
