package nccl_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/nccl"
	"github.com/vmtopo/vmtopo/internal/nccl/ncclxml"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

var (
	pathRow  = regexp.MustCompile(`GPU/(?:0-)?(\w+) :((?:\w+/[\w-]+ \([^)]*\) ?)+)`)
	pathCell = regexp.MustCompile(`GPU/(?:0-)?(\w+) \((\d+)/([\d.]+)/(PIX|PXB|PHB|SYS)\)`)
)

func fromCorpus(t *testing.T, name string) []byte {
	t.Helper()
	text, err := os.ReadFile(lab.Corpus(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestModelAgreesWithTheLogOfItsTopologyDump(t *testing.T) {
	h, err := ncclxml.Parse(fromCorpus(t, "nccl/epyc-4rtx4090-virtual-nics.xml"))
	if err != nil {
		t.Fatal(err)
	}
	gpus := map[string]hostscan.Address{}
	for _, gpu := range h.OfKind(hostscan.KindGPU) {
		gpus[fmt.Sprintf("%X000", gpu.Address.Bus)] = gpu.Address
	}
	log, compared := string(fromCorpus(t, "nccl-tests/debug-graph-4rtx4090.log")), 0
	for _, row := range pathRow.FindAllStringSubmatch(log, -1) {
		for _, cell := range pathCell.FindAllStringSubmatch(row[2], -1) {
			from, knownFrom := gpus[row[1]]
			to, knownTo := gpus[cell[1]]
			if !knownFrom || !knownTo {
				continue
			}
			compared++
			got := nccl.Model(h).Path(from, to)
			bandwidth, _ := strconv.ParseFloat(cell[3], 64)
			if fmt.Sprint(got.Hops) != cell[2] || got.Bandwidth != bandwidth || string(got.Type) != cell[4] {
				t.Errorf("from GPU/%s the log has %s, and the model %+v", row[1], cell[0], got)
			}
		}
	}
	if compared < 6 {
		t.Errorf("compared %d cells", compared)
	}
}
