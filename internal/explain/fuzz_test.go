package explain

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

func FuzzLog(f *testing.F) {
	fuzz(f, "vm:1:1 [0] NCCL INFO NET/IB : GPU Direct RDMA Disabled for HCA 0 'mlx5_0' vm:1:1 [0] NCCL INFO + PCI[3.0] - PCI/18000 (104c8232)",
		"[1,0]<stdout>:vm:1:1 [0] NCCL INFO GPU/0-1a000 :NET/0-0 (3/48.0/PIX) NET/0-1 (6/10.0/SYS)\nvm:2:2 [1] NCCL INFO GPU/0-3d000 :NET/0-0 (6/10.0/SYS)\n",
		"vm:1:1 [0] NCCL INFO Channel 00/0 : 3[1] -> 0[0] [send] via NET/IB/0\nvm:1:1 [0] net.cc:1 NCCL WARN no route\n")
}

func FuzzResults(f *testing.F) {
	fuzz(f, "# Rank 0 Pid 1 on a\n# Rank 1 Pid 2 on b\n1073741824 268435456 float sum -1 5000 200.00 200.00 0 5000 200.00 200.00 0\n# Avg bus bandwidth : 200\n",
		"# size count type redop time algbw busbw error time algbw busbw error\n8 2 float sum 30.1 0.00 0.00 1e-07 30.2 0.00 0.00 N/A\n",
		"# NICs 1 2 3\nhost busbw: 40 80 120\nguest busbw: 40 80 60\n")
}

func FuzzMatrix(f *testing.F) {
	fuzz(f, "\tGPU0\tGPU1\tNIC0\tNIC1\tCPU Affinity\nGPU0 X NV18 SYS PIX 0-7\nGPU1 NV18 X PXB SYS 8-15\nNIC0 SYS PXB X SYS\n  NIC0: mlx5_0\n  NIC1: mlx5_1\n",
		"Machine (8GB total)\n HostBridge\n  PCI 26:00.0 (InfiniBand)\n   OpenFabrics \"mlx5_1\"\n  PCI 46:00.0 (InfiniBand)\n   OpenFabrics \"mlx5_0\"\n")
}

// fuzz holds any text against itself and against a seed.
func fuzz(f *testing.F, seeds ...string) {
	var known []File
	for _, seed := range seeds {
		file, err := Read("seed", strings.NewReader(seed))
		if err != nil {
			f.Fatal(err)
		}
		known = append(known, file)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Read("input", strings.NewReader(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "input") {
				t.Fatalf("the error does not name the file: %v", err)
			}
			return
		}
		files := []File{file}
		for _, list := range []finding.List{Judge(files, files).Findings, Judge(files, known).Findings, Judge(known, files).Findings} {
			for _, found := range list {
				if found.Observed == "" || isSuggestion(found) && found.Status == finding.Fail {
					t.Errorf("%+v", found)
				}
			}
		}
	})
}
