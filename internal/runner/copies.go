package runner

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const (
	copySize = 64 << 20 // so large that the cost of the call does not show
	// An idle GPU lowers the speed of its link, and raises it again under load.
	copyWarmUp   = 50 * time.Millisecond
	copyTime     = 100 * time.Millisecond
	fewestCopies = 5
)

func timeCopies(gpus []messages.GPUNumber, c *channel) ([][]messages.Result, error) {
	cuda, err := openCUDA()
	if err != nil {
		return nil, err
	}
	copies := make([][]messages.Result, len(gpus))
	for i, gpu := range gpus {
		c.progress("GPU %d of %d", i+1, len(gpus))
		_, address, err := cuda.find(gpu)
		if err == nil {
			err = runNear(address, func() (err error) {
				copies[i], err = cuda.timeCopy(gpu)
				return err
			})
		}
		if err != nil {
			copies[i] = slices.Repeat([]messages.Result{{Error: messages.ProblemOf(err)}}, 2)
		}
	}
	return copies, nil
}

func (c *cuda) timeCopy(gpu messages.GPUNumber) ([]messages.Result, error) {
	if _, err := c.use(gpu); err != nil {
		return nil, err
	}
	onGPU, err := c.allocatePages(copySize)
	if err != nil {
		return nil, err
	}
	var onHost unsafe.Pointer
	if err := c.check("cuMemHostAlloc", c.allocatePinned(&onHost, copySize, 0)); err != nil {
		return nil, messages.Advise(err, fmt.Sprintf("free %d MiB of host memory for each GPU", copySize>>20))
	}
	// With pinned memory, these calls return when the copy is complete.
	toGPU, toErr := medianRate(func() error { return c.check("cuMemcpyHtoD", c.upload(onGPU, onHost, copySize)) })
	fromGPU, fromErr := medianRate(func() error { return c.check("cuMemcpyDtoH", c.download(onHost, onGPU, copySize)) })
	if err := cmp.Or(toErr, fromErr); err != nil {
		return nil, messages.Advise(err, "look for Xid errors in dmesg")
	}
	results := []messages.Result{{Rate: toGPU}, {Rate: fromGPU}}
	descriptor, err := c.exportDMABuf(onGPU, pageSize)
	if err != nil {
		results[0].DMABufError = err.Error()
	} else {
		_ = unix.Close(int(descriptor))
	}
	return results, nil
}

// medianRate repeats a copy, since single ones vary by a factor of two. It returns GB/s.
func medianRate(copyOnce func() error) (float64, error) {
	for start := time.Now(); time.Since(start) < copyWarmUp; {
		if err := copyOnce(); err != nil {
			return 0, err
		}
	}
	var times []time.Duration
	for start := time.Now(); time.Since(start) < copyTime || len(times) < fewestCopies; {
		before := time.Now()
		if err := copyOnce(); err != nil {
			return 0, err
		}
		times = append(times, time.Since(before))
	}
	slices.Sort(times)
	return copySize / times[len(times)/2].Seconds() / 1e9, nil
}
