// Package runner is the benchmark that runs beside the GPUs, as vmtopo-runner. It
// loads libcuda and libnccl at run time, so it needs neither cgo nor a compiler there.
//
// Start at [Main]. The first process only supervises: it starts one more for each
// rank, since NCCL keeps its settings for the life of a process.
package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/ebitengine/purego"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Main carries out the job in args[0], and returns the exit status. NCCL's log goes to log.
// A second argument makes this process one rank, as the supervisor starts it.
func Main(args []string, stdin io.Reader, stdout, log io.Writer) int {
	var job messages.Job
	if len(args) == 0 || json.Unmarshal([]byte(args[0]), &job) != nil {
		fmt.Fprintln(log, "vmtopo-runner is started by 'vmtopo bench' and 'vmtopo validate'; keep it in vmtopo's folder")
		return 2
	}
	// CUDA's current context and NCCL's groups belong to a thread, and so does a rank's parent's life.
	runtime.LockOSThread()

	var reply messages.Reply
	var err error
	switch {
	case job.Version != messages.Version:
		err = errors.New("vmtopo-runner is of another release than vmtopo; install both from one")
	case len(args) > 1:
		// NCCL writes its log to standard output, so a rank answers on a pipe of its own.
		stdout = os.NewFile(replyDescriptor, "the supervisor's pipe")
		reply.Rows, err = runRank(job, args[1], stdin, stdout)
	case job.Collective == "":
		reply, err = inventory(job)
	default:
		reply.Rows, err = supervise(job, args[0], log)
	}
	if err != nil {
		reply.Error = err.Error()
	}
	if json.NewEncoder(stdout).Encode(reply) != nil || err != nil {
		return 1
	}
	return 0
}

func inventory(job messages.Job) (messages.Reply, error) {
	cuda, err := openCUDA()
	if err != nil {
		return messages.Reply{}, err
	}
	var count int32
	if err := cuda.check("cuDeviceGetCount", cuda.deviceCount(&count)); err != nil {
		return messages.Reply{}, err
	}
	nccl, err := openNCCL(job.NCCLPath)
	if err != nil {
		return messages.Reply{}, err
	}
	return messages.Reply{GPUs: int(count), NCCLPath: nccl.path, NCCLVersion: nccl.version()}, nil
}

// bind sets each function variable to the library's symbol of that name.
func bind(library uintptr, functions map[string]any) error {
	for name, function := range functions {
		address, err := purego.Dlsym(library, name)
		if err != nil {
			return fmt.Errorf("it lacks %s", name)
		}
		purego.RegisterFunc(function, address)
	}
	return nil
}
