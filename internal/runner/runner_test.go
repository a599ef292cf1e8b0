package runner

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

// Given a job as its argument, the test's program is the runner.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "{") {
		os.Exit(Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
	}
	m.Run()
}

// machine is where a runner is started, and the command that starts it.
type machine struct {
	shell.Runner
	command string
}

// standIns builds the stand-ins for libcuda and libibverbs. It returns a function that
// makes a machine with them, from the stand-ins' variables.
func standIns(t *testing.T) func(variables string) machine {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds libraries")
	}
	lab.Need(t, "gcc")
	dir := t.TempDir()
	for library, source := range map[string]string{"libcuda.so.1": "standin_libs.c", "libibverbs.so.1": "standin_verbs.c"} {
		compile := exec.CommandContext(t.Context(), "gcc", "-shared", "-fPIC", "-o", dir+"/"+library, "../bench/measure/testdata/"+source)
		if out, err := compile.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return func(variables string) machine {
		env := "env LD_LIBRARY_PATH=" + shellword.Quote(dir) + " STANDIN_DIR=" + shellword.Quote(dir)
		return machine{shell.Local{}, env + " " + variables + " " + shellword.Quote(self)}
	}
}

// transcript is what the runners of a job said.
type transcript struct {
	replies   []messages.Reply
	exchanges int
	progress  []string // of the first machine
}

// runOn does vmtopo's part in a job.
func runOn(t *testing.T, job messages.Job, machines ...machine) transcript {
	t.Helper()
	c := transcript{replies: make([]messages.Reply, len(machines))}
	var turn sync.Mutex
	var inputs []chan []byte
	for range machines {
		inputs = append(inputs, make(chan []byte, 1))
	}
	shares, arrived := make([]json.RawMessage, len(machines)), 0
	handle := func(i int, event messages.Event) {
		turn.Lock()
		defer turn.Unlock()
		switch {
		case event.Reply != nil:
			c.replies[i] = *event.Reply
		case event.Share != nil:
			shares[i] = event.Share
			arrived++
		case i == 0:
			c.progress = append(c.progress, event.Progress)
		}
		if arrived == len(machines) {
			c.exchanges, arrived = c.exchanges+1, 0
			answer, _ := json.Marshal(shares)
			for _, input := range inputs {
				input <- answer
			}
		}
	}
	var running sync.WaitGroup
	for i, m := range machines {
		job.Version, job.Machine, job.Machines = messages.Version, i, len(machines)
		encoded, _ := json.Marshal(job)
		var pending []byte
		script := shell.Script{Text: "exec " + m.command + " " + shellword.Quote(string(encoded)), Input: inputs[i], Watch: func(output []byte) {
			lines := bytes.Split(append(pending, output...), []byte("\n"))
			pending = lines[len(lines)-1]
			for _, line := range lines[:len(lines)-1] {
				var event messages.Event
				if err := json.Unmarshal(line, &event); err != nil {
					t.Errorf("machine %d printed %q: %v", i, line, err)
				}
				handle(i, event)
			}
		}}
		running.Go(func() {
			result, err := m.Run(t.Context(), script)
			if err != nil || result.Status != 0 || !bytes.Contains(result.Stdout, []byte(`{"Reply":`)) {
				t.Errorf("machine %d: %v, exit status %d\n%s%s", i, err, result.Status, result.Stdout, result.Stderr)
			}
		})
	}
	running.Wait()
	if t.Failed() {
		t.FailNow()
	}
	return c
}
