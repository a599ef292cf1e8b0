package runner

import (
	"cmp"
	"time"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const (
	floatSize = 4
	alignment = 16 // bytes, to which nccl-tests rounds each rank's part
	timedRuns = 20
)

// operation is one collective of one size, on one pair of buffers. Counts are of floats.
type operation struct {
	part                    uint64 // what NCCL calls the count
	sendCount, receiveCount uint64
	send, receive           devicePointer
}

func (op operation) bytes() uint64 { return max(op.sendCount, op.receiveCount) * floatSize }

func (p devicePointer) plus(floats uint64) devicePointer { return p + devicePointer(floats*floatSize) }

// operation lays out the nth run of a size. Each run takes the next stretch of
// the buffers, as far as they reach, so that no cache holds its data.
func (r *rank) operation(size uint64, inPlace bool, nth uint64) operation {
	ranks := uint64(r.count)
	part := size / ranks / alignment * alignment / floatSize
	op := operation{part: part, sendCount: part * ranks, receiveCount: part * ranks}
	switch r.collective {
	case messages.AllReduce:
		op.part, op.sendCount, op.receiveCount = size/floatSize, size/floatSize, size/floatSize
	case messages.AllGather:
		op.sendCount = part
	case messages.ReduceScatter:
		op.receiveCount = part
	}
	stretch := max(op.bytes(), floatSize)
	offset := nth % (r.capacity / stretch) * stretch / floatSize
	op.send, op.receive = r.send.plus(offset), r.receive.plus(offset)
	if inPlace {
		// The smaller buffer is this rank's part of the larger.
		op.send = op.receive
		if own := uint64(r.number) * part; r.collective == messages.AllGather {
			op.send = op.send.plus(own)
		} else if r.collective == messages.ReduceScatter {
			op.receive = op.receive.plus(own)
		}
	}
	return op
}

// enqueue starts op on the stream, and does not wait.
func (r *rank) enqueue(op operation) error {
	n := r.nccl
	reduceWith := func(call reduction) ncclResult {
		return call(op.send, op.receive, op.part, ncclFloat32, ncclSum, r.comm, r.stream)
	}
	switch r.collective {
	case messages.AllReduce:
		return n.check("ncclAllReduce", reduceWith(n.allReduce))
	case messages.AllGather:
		return n.check("ncclAllGather", n.allGather(op.send, op.receive, op.part, ncclFloat32, r.comm, r.stream))
	case messages.ReduceScatter:
		return n.check("ncclReduceScatter", reduceWith(n.reduceScatter))
	}
	result := n.groupStart()
	for peer := range r.count {
		at := uint64(peer) * op.part
		result = cmp.Or(result,
			n.send(op.send.plus(at), op.part, ncclFloat32, int32(peer), r.comm, r.stream),
			n.receive(op.receive.plus(at), op.part, ncclFloat32, int32(peer), r.comm, r.stream))
	}
	return n.check("ncclSend and ncclRecv", cmp.Or(result, n.groupEnd()))
}

func (r *rank) run(op operation) error { return cmp.Or(r.enqueue(op), r.drain()) }

// measure times and checks each size in the way of nccl-tests, so that the figures compare.
func (r *rank) measure(sizes []uint64) ([]messages.Row, error) {
	if err := r.cuda.check("cuCtxSynchronize", r.cuda.synchronize()); err != nil {
		return nil, err
	}
	// NCCL connects only when a size first needs it.
	for _, size := range sizes {
		if err := r.run(r.operation(size, false, 0)); err != nil {
			return nil, err
		}
	}
	rows := make([]messages.Row, len(sizes))
	for i, size := range sizes {
		if r.number == 0 {
			r.channel.progress("size %d of %d", i+1, len(sizes))
		}
		rows[i].Bytes = r.operation(size, false, 0).bytes()
		for half, inPlace := range []bool{false, true} {
			var err error
			if rows[i].Microseconds[half], err = r.time(size, inPlace); err != nil {
				return nil, err
			}
			// An all-to-all in place overwrites what it has yet to send. It is timed all the same.
			if inPlace && r.collective == messages.AllToAll {
				continue
			}
			wrong, err := r.countWrong(r.operation(size, inPlace, 0), uint32(2*i+half))
			if err != nil {
				return nil, err
			}
			rows[i].Wrong += wrong
		}
	}
	return rows, nil
}

func (r *rank) time(size uint64, inPlace bool) (microseconds float64, err error) {
	if err := cmp.Or(r.run(r.operation(size, inPlace, 0)), r.barrier()); err != nil {
		return 0, err
	}
	start := time.Now()
	for nth := range uint64(timedRuns) {
		if err := r.enqueue(r.operation(size, inPlace, nth)); err != nil {
			return 0, err
		}
	}
	err = r.drain()
	return time.Since(start).Seconds() * 1e6 / timedRuns, err
}
