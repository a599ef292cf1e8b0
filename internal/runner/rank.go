package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// rank is one process's part in a run.
type rank struct {
	channel *channel
	cuda    *cuda
	nccl    *nccl
	comm    communicator
	stream  cudaStream

	collective    messages.Collective
	number, count int
	send, receive devicePointer
	capacity      uint64 // of each buffer, in bytes
}

func runRank(job messages.Job, gpuArgument string, c *channel) ([]messages.Row, error) {
	gpu, err := strconv.Atoi(gpuArgument)
	if err != nil {
		return nil, err
	}
	sweep := job.Sweep
	r := &rank{
		channel: c, collective: sweep.Collective, capacity: max(slices.Max(sweep.Sizes), alignment),
		number: job.Machine*sweep.GPUs + gpu, count: job.Machines * sweep.GPUs,
	}
	if err := r.open(messages.GPUNumber(gpu), job.NCCLPath); err != nil {
		return nil, err
	}
	id, err := r.agreeOnID(gpu == 0)
	if err != nil {
		return nil, err
	}
	joined := r.nccl.initRank(&r.comm, int32(r.count), id, int32(r.number))
	if err := r.nccl.check("ncclCommInitRank", joined); err != nil {
		return nil, err
	}
	rows, err := r.measure(sweep.Sizes)
	if err != nil {
		return nil, err
	}
	// No rank may leave while another still needs its buffers.
	return rows, cmp.Or(r.barrier(), r.nccl.check("ncclCommDestroy", r.nccl.destroy(r.comm)))
}

// agreeOnID returns rank 0's id. The first rank of each machine sends a share, and all get the answer.
func (r *rank) agreeOnID(isFirst bool) (id uniqueID, err error) {
	if r.number == 0 {
		if err := r.nccl.check("ncclGetUniqueId", r.nccl.getUniqueID(&id)); err != nil {
			return id, err
		}
	}
	if !isFirst {
		err = json.Unmarshal((<-r.channel.answers)[0], &id)
		return id, err
	}
	ids, err := allGather(r.channel, id)
	if err != nil {
		return id, err
	}
	return ids[0], nil
}

func (r *rank) open(gpu messages.GPUNumber, ncclPath string) (err error) {
	if r.cuda, err = openCUDA(); err != nil {
		return err
	}
	address, err := r.cuda.use(gpu)
	if err != nil {
		return err
	}
	stayNear(address)
	if r.nccl, err = openNCCL(ncclPath); err != nil {
		return err
	}
	err = r.cuda.check("cuStreamCreate", r.cuda.createStream(&r.stream, streamNonBlocking))
	return cmp.Or(err, r.allocate(&r.send), r.allocate(&r.receive))
}

// allocate takes memory as nccl-tests does, and like it leaves that unregistered: registering changes the results.
func (r *rank) allocate(buffer *devicePointer) (err error) {
	if r.nccl.allocate != nil {
		err = r.nccl.check("ncclMemAlloc", r.nccl.allocate(buffer, r.capacity))
	} else {
		err = r.cuda.check("cuMemAlloc", r.cuda.allocate(buffer, r.capacity))
	}
	if err != nil {
		return messages.Advise(err, fmt.Sprintf(
			"the GPU needs two free buffers of %d bytes, so stop what else uses it, or give smaller --sizes",
			r.capacity))
	}
	return r.cuda.check("cuMemsetD32", r.cuda.fill(*buffer, 0, r.capacity/floatSize))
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

func (r *rank) barrier() error {
	result := r.nccl.allReduce(r.receive, r.receive, 1, ncclFloat32, ncclSum, r.comm, r.stream)
	return cmp.Or(r.nccl.check("ncclAllReduce", result), r.drain())
}
