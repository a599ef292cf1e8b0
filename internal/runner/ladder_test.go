package runner

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

func onHost(machine int, device string) messages.End {
	return messages.End{Machine: machine, Port: messages.PortName{Device: device, Number: 1}}
}

func onGPU(machine int, device string, gpu messages.GPUNumber) messages.End {
	end := onHost(machine, device)
	end.GPU = &gpu
	return end
}

// checkRate allows for a busy machine, which can only lower a stand-in's rate.
func checkRate(t *testing.T, what string, got, set float64) {
	t.Helper()
	if got > set*1.001 || got < set/4 {
		t.Errorf("%s: %g GB/s, and the stand-in was set to %g", what, got, set)
	}
}

func TestTheInventoryListsPorts(t *testing.T) {
	with := standIns(t)
	ports := "STANDIN_PORTS='fast,address=0000:05:00.0,gbps=800 down,address=0000:06:00.0,state=DOWN soft,state=INIT'"
	got := runOn(t, messages.Job{}, with(ports)).replies[0].Inventory
	want := []messages.Port{
		{PortName: messages.PortName{Device: "fast", Number: 1}, Address: "0000:05:00.0", State: "ACTIVE", Gbps: 800},
		{PortName: messages.PortName{Device: "down", Number: 1}, Address: "0000:06:00.0", State: "DOWN"},
		{PortName: messages.PortName{Device: "soft", Number: 1}, State: "INIT"},
	}
	if diff := cmp.Diff(want, got.Ports); diff != "" || got.VerbsError != nil {
		t.Errorf("%v\n%s", got.VerbsError, diff)
	}
}

func TestCopiesOnStandIns(t *testing.T) {
	with := standIns(t)
	job := messages.Job{Copies: []messages.GPUNumber{1, 7, 0}}
	got := runOn(t, job, with("STANDIN_GPUS='0000:03:00.0,rate=4 0000:04:00.0,rate=0.9'")).replies[0].Rounds
	checkRate(t, "to GPU 1", got[0][0].Rate, 0.9)
	checkRate(t, "from GPU 0", got[2][1].Rate, 4)
	if got[0][0].DMABufError != "" || got[1][0].Rate != 0 || !strings.Contains(fmt.Sprint(got[1][0].Error), "cuDeviceGet failed") {
		t.Errorf("%+v", got)
	}
	got = runOn(t, messages.Job{Copies: []messages.GPUNumber{0}}, with("STANDIN_NO_DMABUF=1")).replies[0].Rounds
	if got[0][0].Rate == 0 || !strings.Contains(got[0][0].DMABufError, "CUDA error 801") {
		t.Errorf("without dma-buf: %+v", got)
	}
}

func TestWritesBetweenTwoMachinesOnStandIns(t *testing.T) {
	with := standIns(t)
	const ports = "STANDIN_PORTS='a,address=0000:05:00.0,rate=10,gpu_rate=2 b,rate=10'"
	job := messages.Job{Rounds: [][]messages.Transfer{
		{{From: onHost(0, "a"), To: onHost(1, "a")}},
		{{From: onGPU(1, "a", 0), To: onGPU(0, "a", 2)}},
		{{From: onHost(0, "a"), To: onHost(0, "a")}, {From: onHost(1, "b"), To: onHost(1, "a")}},
		{{From: onGPU(0, "b", 0), To: onHost(1, "b")}, {From: onGPU(0, "b", 1), To: onHost(1, "b")}},
	}}
	c := runOn(t, job, with(ports+" STANDIN_UPLINK=3"), with(ports+" STANDIN_NO_DMABUF=1"))
	want := [][][]messages.Result{
		{
			{{Rate: 10}},
			{{Registration: messages.DMABuf}},
			{{Rate: 10}, {}},
			{{Rate: 1.5, Registration: messages.DMABuf}, {Rate: 1.5, Registration: messages.DMABuf}},
		},
		{{{}}, {{Rate: 2, Registration: messages.Peermem}}, {{}, {Rate: 10}}, {{}, {}}},
	}
	// A busy machine lowers a rate, or raises it by holding back the other user of the uplink.
	// Two writes that did not overlap would each get all of that, which is twice their share.
	similar := cmp.Comparer(func(a, b float64) bool { return max(a, b) <= 1.9*min(a, b) })
	if diff := cmp.Diff(want, [][][]messages.Result{c.replies[0].Rounds, c.replies[1].Rounds}, similar); diff != "" {
		t.Error(diff)
	}
	if c.exchanges != 5 || !slices.Contains(c.progress, "round 3 of 4") {
		t.Errorf("%d exchanges, and the progress %q", c.exchanges, c.progress)
	}
}

func TestAFailedTransferIsExplainedOnceAndStopsNoOther(t *testing.T) {
	with := standIns(t)
	ports := "STANDIN_PORTS='good down,state=DOWN init,state=INIT cut,fault=unreachable bad,fault=corrupt " +
		"locked,fault=memlock plain,fault=no_gpu'"
	limited := with(ports)
	limited.command = `sh -c 'ulimit -S -l 64 && exec "$@"' sh ` + limited.command
	good := onHost(0, "good")
	failures := []struct {
		from, to messages.End
		want     string // from machine 1
	}{
		{good, onHost(1, "down"), "down port 1 is DOWN; check its cable"},
		{good, onHost(1, "init"), "subnet manager"},
		{good, onHost(1, "absent"), "there is no port 1 of absent"},
		{good, onHost(1, "locked"), "limited to 64 KiB, so run as root or after 'ulimit -l unlimited'"},
		{good, onGPU(1, "plain", 0), "modprobe nvidia-peermem"},
		{good, onGPU(1, "good", 9), "cuDeviceGet failed"},
		{onHost(1, "cut"), good, `a write from cut port 1 to LID 1 failed with "transport retry counter exceeded"`},
	}
	round := []messages.Transfer{{From: onHost(1, "good"), To: good}, {From: onHost(1, "bad"), To: onGPU(0, "good", 0)}}
	for _, f := range failures {
		round = append(round, messages.Transfer{From: f.from, To: f.to})
	}
	c := runOn(t, messages.Job{Rounds: [][]messages.Transfer{round}}, with(ports), limited)
	first, second := c.replies[0].Rounds[0], c.replies[1].Rounds[0]
	if second[0].Rate == 0 || first[0].Wrong || !first[1].Wrong {
		t.Errorf("the good and the corrupt transfer: %+v and %+v", first[:2], second[:2])
	}
	for i, f := range failures {
		other, own := first[2+i], second[2+i]
		if other != (messages.Result{}) || own.Rate != 0 || own.Wrong || !strings.Contains(fmt.Sprint(own.Error), f.want) {
			t.Errorf("want %q from the second machine alone: %+v and %+v", f.want, other, own)
		}
	}
}
