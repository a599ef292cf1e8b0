package runner

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// Inputs repeat after period floats. It is a prime, so data that lands a whole chunk off does not match.
const (
	period     = 65537
	tileLength = 16 * period
	poison     = 0x7fc00000 // a NaN, which equals no expected value
)

// input is what a rank sends at a position. Sums of such small integers are exact in any order.
func input(rank int, position uint64, round uint32) float32 {
	mixed := (uint32(position%period) + uint32(rank)*period + round*0x01000193) * 0x9e3779b1
	mixed = (mixed ^ mixed>>15) * 0x85ebca6b
	return float32(mixed >> 24)
}

// tile returns the sum of some ranks' inputs from a position on. Copies of it, end to end, continue that.
func tile(ranks []int, from uint64, round uint32) []float32 {
	values := make([]float32, period)
	for i := range values {
		for _, rank := range ranks {
			values[i] += input(rank, from+uint64(i), round)
		}
	}
	return slices.Repeat(values, tileLength/period)
}

// countWrong runs op once more, on fresh data, and compares its output on the host.
func (r *rank) countWrong(op operation, round uint32) (wrong uint64, err error) {
	if err := cmp.Or(r.prepare(op, round), r.run(op)); err != nil {
		return 0, err
	}
	own := uint64(r.number) * op.part // where this rank's part lies in another's input
	if r.collective == messages.AllReduce || r.collective == messages.AllGather {
		own = 0
	}
	everyone := make([]int, r.count)
	for i := range everyone {
		everyone[i] = i
	}
	if r.collective == messages.AllReduce || r.collective == messages.ReduceScatter {
		return r.compare(op.receive, op.part, tile(everyone, own, round))
	}
	for peer := range everyone {
		n, err := r.compare(op.receive.plus(uint64(peer)*op.part), op.part, tile([]int{peer}, own, round))
		if err != nil {
			return 0, err
		}
		wrong += n
	}
	return wrong, nil
}

// prepare poisons the output and then uploads the input, which in place lies within it.
func (r *rank) prepare(op operation, round uint32) error {
	result := r.cuda.fill(op.receive, poison, op.receiveCount)
	values := tile([]int{r.number}, 0, round)
	for done := uint64(0); done < op.sendCount && result == 0; done += tileLength {
		n := min(tileLength, op.sendCount-done)
		result = r.cuda.upload(op.send.plus(done), unsafe.Pointer(&values[0]), n*floatSize)
	}
	return r.cuda.check("copying to the GPU", cmp.Or(result, r.cuda.synchronize()))
}

func (r *rank) compare(output devicePointer, count uint64, want []float32) (wrong uint64, err error) {
	got := make([]float32, tileLength)
	for done := uint64(0); done < count; done += tileLength {
		n := min(tileLength, count-done)
		result := r.cuda.download(unsafe.Pointer(&got[0]), output.plus(done), n*floatSize)
		if err := r.cuda.check("copying from the GPU", result); err != nil {
			return 0, err
		}
		for i, value := range got[:n] {
			if value != want[i] {
				wrong++
			}
		}
	}
	return wrong, nil
}
