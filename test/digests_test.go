package test

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
)

var update = flag.Bool("update", false, "rewrite the pinned digests")

// The digests catch a change of behaviour that was not meant. After one that was,
// compare the old binary's output with the new one's, and run these tests with -update.
func TestTheExampleKeepsItsDigests(t *testing.T) {
	wantDigests(t, "testdata/digests-example.txt", []corpusFile{{name: filepath.Base(example), path: example}})
}

func TestTheCorpusKeepsItsDigests(t *testing.T) {
	machines := slices.DeleteFunc(corpusFiles(t, "hwloc", "nccl", "lspci", "sysfs"), func(file corpusFile) bool {
		host := open(t, file.path)
		return len(host.OfKind(hostscan.KindGPU)) == 0 || host.Arch != "" && host.Arch != "x86_64"
	})
	wantDigests(t, "testdata/digests-corpus.txt", machines)
}

func wantDigests(t *testing.T, path string, machines []corpusFile) {
	t.Helper()
	vmtopo := newCLI(t)
	var got strings.Builder
	for _, machine := range machines {
		for _, mode := range []string{"auto", "mirror", "none"} {
			fmt.Fprintln(&got, machine.name, mode, vmtopo.digests(t, machine.path, mode))
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(strings.Split(read(t, path), "\n"), strings.Split(got.String(), "\n")); diff != "" {
		t.Errorf("%s (-pinned +now):\n%s", path, diff)
	}
}

// digests covers generate's files, and the ids and statuses that audit and check report.
func (c cli) digests(t *testing.T, source, mode string) string {
	t.Helper()
	dir, host := t.TempDir(), open(t, source)
	generate := []string{"generate", "--from", source, "--switches", mode, "--out-dir", dir}
	if _, lacks := host.Lacks(hostscan.FactCores); lacks {
		generate = append(generate, "--vcpus", "16")
	}
	if _, lacks := host.Lacks(hostscan.FactMemory); lacks {
		generate = append(generate, "--memory", "64G")
	}
	c.run(t, 0, generate...)

	var digests []string
	add := func(name, text string) {
		sum := sha256.Sum256([]byte(text))
		digests = append(digests, fmt.Sprintf("%s=%x", name, sum[:6]))
	}
	for _, name := range []string{"domain.xml", "nccl-topo.xml", "guest.env", "host-settings.json"} {
		add(name, read(t, dir, name))
	}
	domain := filepath.Join(dir, "domain.xml")
	add("audit", c.statuses(t, "audit", domain, "--from", source))
	add("check", c.statuses(t, "check", domain, "--from", source))
	add("check-without-domain", c.statuses(t, "check", "--from", source, "--switches", mode))
	return strings.Join(digests, " ")
}

func (c cli) statuses(t *testing.T, args ...string) string {
	t.Helper()
	var lines strings.Builder
	for _, f := range c.findings(t, passedOrFailed, args...) {
		fmt.Fprintln(&lines, f.ID, f.Status)
	}
	return lines.String()
}
