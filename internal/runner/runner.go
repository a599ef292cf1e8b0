// Package runner is the benchmark that runs beside the GPUs, as vmtopo-runner. It loads
// libcuda, libnccl and libibverbs at run time, so it needs neither cgo nor a compiler there.
//
// Start at [Main]. For a collective, the first process only supervises: it starts one more
// for each rank, since NCCL keeps its settings for the life of a process.
package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Main carries out the job in args[0], and returns the exit status. NCCL's log goes to log.
// A second argument makes this process the rank on that GPU, as the supervisor starts it.
// The end of stdin abandons the job.
func Main(args []string, stdin io.Reader, stdout, log io.Writer) int {
	var job messages.Job
	if len(args) == 0 || json.Unmarshal([]byte(args[0]), &job) != nil {
		fmt.Fprintln(log, "vmtopo-runner is started by 'vmtopo bench' and 'vmtopo validate'; keep it beside vmtopo")
		return 2
	}
	if len(args) > 1 {
		// NCCL's plugins may write to standard output, so a rank answers on a pipe of its own.
		stdout = os.NewFile(eventDescriptor, "the supervisor's pipe")
	}
	c := newChannel(stdin, stdout)
	status := make(chan int, 1)
	go func() {
		// CUDA's current context and NCCL's groups belong to a thread, and so does the life of a rank's parent.
		runtime.LockOSThread()
		reply, err := runJob(job, args, c, log)
		if err != nil {
			c.send(messages.Event{Reply: &messages.Reply{Error: messages.ProblemOf(err).Error()}})
			status <- 1
			return
		}
		c.send(messages.Event{Reply: &reply})
		status <- 0
	}()
	select {
	case s := <-status:
		return s
	case <-c.ended:
		return 1
	}
}

func runJob(job messages.Job, args []string, c *channel, log io.Writer) (reply messages.Reply, err error) {
	switch {
	case job.Version != messages.Version:
		err = messages.Advise(errors.New("vmtopo-runner is of another release than vmtopo"), "install both from one")
	case job.Sweep != nil && len(args) > 1:
		reply.Rows, err = runRank(job, args[1], c)
	case job.Sweep != nil:
		reply.Rows, err = supervise(*job.Sweep, args[0], c, log)
	case len(job.Copies) > 0:
		reply.Copies, err = timeCopies(job.Copies, c)
	case len(job.Rounds) > 0:
		reply.Rounds, err = runRounds(job, c)
	case job.Routes:
		reply.Links, err = findLinks(job.Machine, c)
	default:
		reply.Inventory = takeInventory(job.NCCLPath)
	}
	return reply, err
}
