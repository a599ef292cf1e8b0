package dump_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestTheCorpusReadsWithItsGPUCounts(t *testing.T) {
	if testing.Short() {
		t.Skip("it reads some forty large files")
	}
	count := 0
	for line := range strings.Lines(file(t, lab.Corpus(t, "SOURCES.tsv"))) {
		fields := strings.Split(line, "\t")
		kind := path.Dir(fields[0])
		if !slices.Contains([]string{"hwloc", "nccl", "sysfs", "lspci"}, kind) {
			continue
		}
		count++
		name, want := fields[0], fields[6]
		data := file(t, lab.Corpus(t, name))
		h := read(t, data)
		reason, _ := h.Lacks(hostscan.FactClasses)
		if got := fmt.Sprint(len(h.OfKind(hostscan.KindGPU))); got != want && !strings.Contains(reason, "cannot tell") {
			t.Errorf("%s: %s GPUs, want %s", name, got, want)
		}
		if kind == "nccl" || kind == "lspci" {
			if diff := cmp.Diff(h, read(t, pasted(data))); diff != "" {
				t.Errorf("%s, pasted: %s", name, diff)
			}
		}
	}
	if count == 0 {
		t.Error("the corpus lists no dump")
	}
}

func TestHalfOfABzip2TarballIsRefused(t *testing.T) {
	data := file(t, lab.Corpus(t, "sysfs/hwloc-nec-8ve-2ib.tar.bz2"))
	if _, err := dump.Read(strings.NewReader(data[:len(data)/2])); err == nil || !strings.Contains(err.Error(), "cut off") {
		t.Errorf("got %v", err)
	}
}
