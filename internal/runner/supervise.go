package runner

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// replyDescriptor is the pipe on which a rank answers. Rank 0 first writes NCCL's id there.
const replyDescriptor = 3

// rankProcess is a rank as its supervisor sees it.
type rankProcess struct {
	*exec.Cmd
	stdin        io.WriteCloser
	replies, log *os.File
}

// supervise runs a process for each rank. The first that fails ends the others, which would wait for it for ever.
func supervise(job messages.Job, encodedJob string, log io.Writer) ([]messages.Row, error) {
	if !slices.Contains(messages.Collectives, job.Collective) || len(job.GPUs) == 0 || len(job.Sizes) == 0 {
		return nil, errors.New("the job needs a collective, GPUs and sizes")
	}
	ctx, abort := context.WithCancelCause(context.Background())
	defer abort(nil)
	ranks := make([]rankProcess, len(job.GPUs))
	for i := range ranks {
		var err error
		if ranks[i], err = startRank(ctx, encodedJob, i, sharesGPU(job, i)); err != nil {
			return nil, err
		}
	}

	var running sync.WaitGroup
	var logging sync.Mutex
	replies := make([]messages.Reply, len(ranks))
	for i, rank := range ranks {
		running.Go(func() { forwardLines(rank.log, log, &logging) })
		running.Go(func() {
			decoder := json.NewDecoder(rank.replies)
			if i == 0 {
				replies[0].Error = passOnID(decoder, ranks[1:])
			}
			if replies[i].Error == "" {
				_ = decoder.Decode(&replies[i]) // Wait says why there is none
			}
			if replies[i].Error != "" {
				abort(fmt.Errorf("rank %d, on GPU %d: %s", i, job.GPUs[i], replies[i].Error))
			}
			if err := rank.Wait(); err != nil || len(replies[i].Rows) != len(job.Sizes) {
				abort(fmt.Errorf("rank %d, on GPU %d, ended early: %v", i, job.GPUs[i], rank.ProcessState))
			}
		})
	}
	running.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return combine(replies), nil
}

func sharesGPU(job messages.Job, rank int) bool {
	return slices.Contains(job.GPUs[:rank], job.GPUs[rank])
}

func startRank(ctx context.Context, encodedJob string, rank int, posesAsMachine bool) (rankProcess, error) {
	p := rankProcess{Cmd: exec.CommandContext(ctx, "/proc/self/exe", encodedJob, strconv.Itoa(rank))}
	p.Args[0] = "vmtopo-runner"
	p.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	// On standard output NCCL's log would wait in C's buffer, which Go does not flush at exit.
	p.Env = append(os.Environ(), "NCCL_DEBUG_FILE=/dev/stderr")
	if posesAsMachine { // NCCL refuses two ranks of one machine on one GPU
		p.Env = append(p.Env, fmt.Sprint("NCCL_HOSTID=vmtopo-rank-", rank))
	}
	replies, replyEnd, replyErr := os.Pipe()
	log, logEnd, logErr := os.Pipe()
	stdin, stdinErr := p.StdinPipe()
	if err := cmp.Or(replyErr, logErr, stdinErr); err != nil {
		return p, err
	}
	p.stdin, p.replies, p.log = stdin, replies, log
	p.Stdout, p.Stderr, p.ExtraFiles = logEnd, logEnd, []*os.File{replyEnd}
	return p, errors.Join(p.Start(), replyEnd.Close(), logEnd.Close())
}

// greeting is rank 0's first message: NCCL's id, or why there is none.
type greeting struct {
	ID    *uniqueID `json:"id"`
	Error string    `json:"error"`
}

// passOnID hands rank 0's id to the other ranks. It returns rank 0's error, if that came first.
func passOnID(fromRank0 *json.Decoder, others []rankProcess) string {
	var first greeting
	if fromRank0.Decode(&first) == nil && first.ID != nil {
		for _, rank := range others {
			_ = json.NewEncoder(rank.stdin).Encode(first) // a rank that is gone is reported when it is waited for
		}
	}
	return first.Error
}

// forwardLines copies whole lines, so that one rank's never cut into another's.
func forwardLines(from io.Reader, to io.Writer, turn *sync.Mutex) {
	for reader := bufio.NewReader(from); ; {
		line, err := reader.ReadString('\n')
		if line != "" {
			turn.Lock()
			fmt.Fprintln(to, strings.TrimSuffix(line, "\n"))
			turn.Unlock()
		}
		if err != nil {
			return
		}
	}
}

// combine averages the ranks' times and sums their wrong values, as nccl-tests does.
func combine(replies []messages.Reply) []messages.Row {
	add := func(total *messages.Timing, own messages.Timing) {
		total.Microseconds += own.Microseconds / float64(len(replies))
		total.Checked, total.Wrong = own.Checked, total.Wrong+own.Wrong
	}
	rows := make([]messages.Row, len(replies[0].Rows))
	for _, reply := range replies {
		for i, row := range reply.Rows {
			rows[i].Bytes = row.Bytes
			add(&rows[i].OutOfPlace, row.OutOfPlace)
			add(&rows[i].InPlace, row.InPlace)
		}
	}
	return rows
}
