package explain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

// onHost prints text as pdsh would.
func onHost(host, text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		b.WriteString(host + ": " + line)
	}
	return b.String()
}

// results prints what all_reduce_perf would for one size on one host.
func results(host string, ranks int, busbw float64) string {
	text := ""
	for rank := range ranks {
		text += fmt.Sprintf("# Rank %d Group 0 Pid 100 on %s device %d\n", rank, host, rank)
	}
	half := fmt.Sprintf(" 5000 %.2f %.2f 0", busbw*float64(ranks)/float64(2*ranks-2), busbw)
	return text + "1073741824 268435456 float sum -1" + half + half + "\n# Avg bus bandwidth : 1\n"
}

// explainTexts returns the findings of files named a, b and so on.
func explainTexts(t *testing.T, texts ...string) finding.List {
	t.Helper()
	var files []File
	for i, text := range texts {
		file, err := Read(string(rune('a'+i)), strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	return Judge(files, nil).Findings
}

func subjects(list finding.List) []string {
	var all []string
	for _, f := range list {
		all = append(all, f.Subject)
	}
	return all
}

func TestSlowHostsComeSlowestFirst(t *testing.T) {
	on := func(host string, busbw float64) string { return onHost(host, results(host, 8, busbw)) }
	for name, c := range map[string]struct{ files, slow []string }{
		"most are slow":      {[]string{on("n1", 470) + on("n2", 101) + on("n3", 100)}, []string{"n3 in a", "n2 in a"}},
		"a file each":        {[]string{results("x", 8, 470), results("y", 8, 200), results("z", 8, 471)}, []string{"b"}},
		"all alike":          {[]string{on("n1", 470) + on("n2", 440)}, nil},
		"another rank count": {[]string{results("x", 8, 470), results("y", 2, 200)}, nil},
	} {
		list := explainTexts(t, c.files...).Of(finding.ExplainBandwidth)
		if got := subjects(list.With(finding.Warn)); !slices.Equal(got, c.slow) {
			t.Errorf("%s: slow are %q, want %q", name, got, c.slow)
		}
		if first := list.With(finding.Skip)[0].Subject; len(c.slow) > 0 && first != c.slow[0] {
			t.Errorf("%s: the uncompared results begin with %s", name, first)
		}
	}
}

func TestAHostThatGaveNothingIsNamed(t *testing.T) {
	sound := onHost("n1", topoMatrix(4, 4, every("NV18")))
	for said, want := range map[string]string{
		"n2: No devices were found\npdsh@head: n2: ssh exited with exit code 6\n": "fail n2: nvidia-smi found no GPU",
		"n2: NVIDIA-SMI has failed because it couldn't communicate\n":             "fail n2: nvidia-smi could not reach",
		"beta: bash: nvidia-smi: command not found\n":                             "warn a: beta gave nothing",
		"pdsh@head: n2: connect: No route to host\n":                              "warn a: n2 gave nothing",
		"Note: that was all\n":                                                    "",
	} {
		list := explainTexts(t, sound+said)
		got := ""
		for _, f := range slices.Concat(list.With(finding.Fail), list.With(finding.Warn)) {
			got += fmt.Sprintf("%s %s: %s\n", f.Status, f.Subject, f.Observed)
		}
		if !strings.HasPrefix(got, want) || strings.Count(got, "\n") != min(len(want), 1) {
			t.Errorf("after %q, want only %q, got:\n%s", said, want, got)
		}
	}
	job := strings.Replace(results("n1", 2, 40), "on n1 device 1", "on n2 device 0", 1)
	if warned := explainTexts(t, onHost("n1", job)+"n2: starting\n").With(finding.Warn); len(warned) > 0 {
		t.Errorf("only the first rank of a job prints results: %+v", warned)
	}
}

func TestResultsCutOnTheRightAreRefused(t *testing.T) {
	const row = "1073741824 268435456 float sum -1 11175 96.09 180.17\n"
	for _, prefix := range []string{"", "[   12.345678] "} {
		_, err := Read("got", strings.NewReader(prefix+row+prefix+row+prefix+"# Avg bus bandwidth : 180\n"))
		if err == nil || !strings.Contains(err.Error(), "cut off on the right") {
			t.Errorf("after %q: %v", prefix, err)
		}
	}
}
