package measure

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/check/finding"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
)

func buildStandInVerbs(t *testing.T, dir string) {
	t.Helper()
	build := exec.CommandContext(t.Context(), "gcc", "-shared", "-fPIC", "-o", dir+"/libibverbs.so.1", "testdata/standin_verbs.c")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestASavedBaselineHoldsTheRungsOfStandInLibraries(t *testing.T) {
	dir, opts := standIns(t)
	buildStandInVerbs(t, dir)
	machine := fakeMachine(t, 1)
	gpu, port := "STANDIN_GPUS="+judge.OwnGPUs(machine)[0].Address.String(), "STANDIN_PORTS=mlx5_2,address="+judge.NearestNICs(machine)[0].Address.String()
	opts.Env = append(opts.Env, gpu, port)
	first, err := judged(t.Context(), shell.Local{}, machine, opts)
	must(t, err)
	text, err := first.Baseline()
	must(t, err)
	if runs, err := judge.Saved(text); err != nil || len(runs) != 1 {
		t.Errorf("explain would read %v, %v", runs, err)
	}

	opts.Baseline, opts.Env = baselineOf(t, first), append(opts.Env, port+",gpu_rate=0.05")
	second, err := judged(t.Context(), shell.Local{}, machine, opts)
	must(t, err)
	wantFinding(t, second.Findings, finding.BenchAdjacency, finding.Fail, "mlx5_2")
	if len(opts.Baseline.Ladder.Figures) == 0 || len(second.Rates) == 0 {
		t.Errorf("the baseline has no rungs, or they are not drawn:\n%s", text)
	}
}

func TestTheLowerRungsRunWithoutNCCLOnStandInLibraries(t *testing.T) {
	dir, opts := standIns(t)
	buildStandInVerbs(t, dir)
	machine := fakeMachine(t, 1)
	opts.NCCLLib = dir + "/absent"
	opts.Env = append(opts.Env, "STANDIN_GPUS="+judge.OwnGPUs(machine)[0].Address.String(),
		"STANDIN_PORTS=mlx5_2,fault=no_gpu,address="+judge.NearestNICs(machine)[0].Address.String())
	out, err := judged(t.Context(), shell.Local{}, machine, opts)
	if err == nil || out.Verdict != judge.TopologyOnly || !strings.Contains(out.Conclusion, "Only the rungs below NCCL") {
		t.Errorf("%v, %s: %s", err, out.Verdict, out.Conclusion)
	}
	wantFinding(t, out.Findings, finding.BenchCopy, finding.Pass, "dma-buf works")
	if !out.Findings.Of(finding.BenchAdjacency).Failed() || !strings.Contains(out.Conclusion, "The lowest rung that falls short") {
		t.Errorf("%s\n%+v", out.Conclusion, out.Findings)
	}
}
