package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/base/idset"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// rank is one process's part in a run.
type rank struct {
	cuda   *cuda
	nccl   *nccl
	comm   communicator
	stream cudaStream

	collective    messages.Collective
	number, count int
	send, receive devicePointer
	capacity      uint64 // of each buffer, in bytes
}

func runRank(job messages.Job, number string, fromSupervisor io.Reader, toSupervisor io.Writer) ([]messages.Row, error) {
	r := &rank{collective: job.Collective, count: len(job.GPUs), capacity: max(slices.Max(job.Sizes), alignment)}
	var err error
	if r.number, err = strconv.Atoi(number); err != nil {
		return nil, err
	}
	if err := r.open(job); err != nil {
		return nil, err
	}
	var first greeting
	if r.number == 0 {
		first.ID = &uniqueID{}
		if err = r.nccl.check("ncclGetUniqueId", r.nccl.getUniqueID(first.ID)); err == nil {
			err = json.NewEncoder(toSupervisor).Encode(first)
		}
	} else {
		err = json.NewDecoder(fromSupervisor).Decode(&first)
	}
	if err != nil {
		return nil, err
	}
	if err := r.nccl.check("ncclCommInitRank", r.nccl.initRank(&r.comm, int32(r.count), *first.ID, int32(r.number))); err != nil {
		return nil, err
	}
	rows, err := r.measure(job.Sizes)
	if err != nil {
		return nil, err
	}
	// No rank may leave while another still needs its buffers.
	return rows, cmp.Or(r.barrier(), r.nccl.check("ncclCommDestroy", r.nccl.destroy(r.comm)))
}

func (r *rank) open(job messages.Job) (err error) {
	if r.cuda, err = openCUDA(); err != nil {
		return err
	}
	address, err := r.cuda.use(job.GPUs[r.number])
	if err != nil {
		return err
	}
	stayNear(address)
	if r.nccl, err = openNCCL(job.NCCLPath); err != nil {
		return err
	}
	return cmp.Or(r.cuda.check("cuStreamCreate", r.cuda.createStream(&r.stream, streamNonBlocking)), r.allocate(&r.send), r.allocate(&r.receive))
}

// allocate takes memory as nccl-tests does, and like it leaves that unregistered: registering changes the results.
func (r *rank) allocate(buffer *devicePointer) (err error) {
	if r.nccl.allocate != nil {
		err = r.nccl.check("ncclMemAlloc", r.nccl.allocate(buffer, r.capacity))
	} else {
		err = r.cuda.check("cuMemAlloc", r.cuda.allocate(buffer, r.capacity))
	}
	if err != nil {
		return fmt.Errorf("%w; the GPU needs two free buffers of %d bytes, so stop what else uses it, or give smaller --sizes", err, r.capacity)
	}
	return r.cuda.check("cuMemsetD32", r.cuda.fill(*buffer, 0, r.capacity/floatSize))
}

// stayNear binds this thread, and those that NCCL starts from it, to the CPUs of a GPU's
// node. Where those are unknown or not allowed, it stays where it is, and NCCL would too.
func stayNear(address string) {
	text, _ := os.ReadFile("/sys/bus/pci/devices/" + address + "/local_cpulist")
	local, _ := idset.ParseList[int](string(text))
	var allowed, near unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		return
	}
	for _, cpu := range local {
		if allowed.IsSet(cpu) {
			near.Set(cpu)
		}
	}
	if near.Count() > 0 {
		_ = unix.SchedSetaffinity(0, &near)
	}
}

// drain waits for the stream by polling, since a blocking wait never returns after a failure in the network.
func (r *rank) drain() error {
	for {
		if result := r.cuda.queryStream(r.stream); result != cudaNotReady {
			return r.cuda.check("cuStreamQuery", result)
		}
		var failure ncclResult
		r.nccl.asyncError(r.comm, &failure)
		if err := r.nccl.check("a collective", failure); err != nil {
			return err
		}
	}
}

// barrier returns once every rank has called it.
func (r *rank) barrier() error {
	return cmp.Or(r.nccl.check("ncclAllReduce", r.nccl.allReduce(r.receive, r.receive, 1, ncclFloat32, ncclSum, r.comm, r.stream)), r.drain())
}
