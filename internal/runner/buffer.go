package runner

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/runner/verbs"
)

// buffer is the memory at one end of a transfer, registered with the end's port.
type buffer struct {
	region       verbs.Region
	registration messages.Registration // empty for host memory
	read         func() ([]byte, error)
}

// newHostBuffer takes memory from the calling thread's node.
func newHostBuffer(port *verbs.Port, content []byte) (buffer, error) {
	memory, err := unix.Mmap(-1, 0, len(content), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return buffer{}, fmt.Errorf("cannot allocate host memory: %w", err)
	}
	copy(memory, content)
	region, err := port.Register(uint64(uintptr(unsafe.Pointer(&memory[0]))))
	if err != nil {
		return buffer{}, fmt.Errorf("%s cannot register host memory: %w", port, err)
	}
	return buffer{region: region, read: func() ([]byte, error) { return slices.Clone(memory), nil }}, nil
}

// newGPUBuffer, and the buffer's read, must be called on a locked thread.
func (d devices) newGPUBuffer(port *verbs.Port, content []byte, gpu messages.GPUNumber) (buffer, error) {
	c, err := d.cuda()
	if err != nil {
		return buffer{}, err
	}
	address, err := c.use(gpu)
	if err != nil {
		return buffer{}, err
	}
	size := uint64(len(content))
	memory, err := c.allocatePages(size)
	if err != nil {
		return buffer{}, err
	}
	uploaded := c.upload(memory, unsafe.Pointer(&content[0]), size)
	if err := c.check("copying to the GPU", cmp.Or(uploaded, c.synchronize())); err != nil {
		return buffer{}, err
	}
	read := func() ([]byte, error) {
		if _, err := c.use(gpu); err != nil {
			return nil, err
		}
		found := make([]byte, size)
		return found, c.check("copying from the GPU", c.download(unsafe.Pointer(&found[0]), memory, size))
	}

	region, dmaBufErr := registerDMABuf(port, c, memory, size)
	if dmaBufErr == nil {
		return buffer{region, messages.DMABuf, read}, nil
	}
	region, peermemErr := port.Register(uint64(memory))
	if peermemErr == nil {
		return buffer{region, messages.Peermem, read}, nil
	}
	err = fmt.Errorf("%s cannot register the memory of GPU %s, either as a dma-buf (%w) or through peermem (%w)",
		port, address, dmaBufErr, peermemErr)
	return buffer{}, messages.Advise(err,
		"use NVIDIA's open kernel modules on Linux 5.12 or later, or with DOCA-OFED run 'modprobe nvidia-peermem'")
}

func registerDMABuf(port *verbs.Port, c *cuda, memory devicePointer, size uint64) (verbs.Region, error) {
	descriptor, err := c.exportDMABuf(memory, size)
	if err != nil {
		return verbs.Region{}, err
	}
	defer unix.Close(int(descriptor)) //nolint:errcheck // the registration holds its own reference
	return port.RegisterDMABuf(uint64(memory), descriptor)
}
