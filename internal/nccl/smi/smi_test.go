package smi_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/nccl/smi"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestParse(t *testing.T) {
	m, err := smi.Parse("$ nvidia-smi topo -m\n\t\x1b[4mGPU0\tGPU1\tNIC0\tCPU Affinity\x1b[0m\nGPU0\t X \tNV18\tPXB\t0-7\nNIC0  PXB PIX X\n\nNIC Legend:\n  NIC0: mlx5_4\n")
	if err != nil {
		t.Fatal(err)
	}
	if m.Cell("GPU1", "NIC0") != "PIX" || m.Cell("GPU0", "GPU1") != "NV18" || m.Name("NIC0") != "mlx5_4" || !slices.Equal(m.Missing, []string{"GPU1"}) {
		t.Errorf("%+v", m)
	}
	if _, err := smi.Parse("NVIDIA-SMI has failed"); err == nil {
		t.Error("an error message passes for a matrix")
	}
}

func TestEveryMatrixOfTheCorpusParses(t *testing.T) {
	files, _ := filepath.Glob(lab.Corpus(t, "smi") + "/*")
	if len(files) == 0 {
		t.Fatal("the corpus has no matrices")
	}
	for _, file := range files {
		text, _ := os.ReadFile(file)
		m, err := smi.Parse(string(text))
		if err != nil {
			t.Errorf("%s: %v", file, err)
		} else if cut := len(m.Missing) > 0; cut != strings.Contains(file, "truncated") || m.Cell("GPU0", "GPU0") != "X" {
			t.Errorf("%s: columns %v, missing rows %v", file, m.Labels, m.Missing)
		}
	}
}
