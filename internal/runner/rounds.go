package runner

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

const (
	writeWarmUp = 100 * time.Millisecond
	writeTime   = 400 * time.Millisecond
)

// runRounds sets up every end first, since an exchange is slow. The machines then exchange reports
// once to connect, once to begin, and once after each phase, whatever has failed.
func runRounds(job messages.Job, c *channel) ([][]messages.Written, error) {
	rounds, all, err := listTransfers(job)
	if err != nil {
		return nil, err
	}
	c.progress("connecting")
	if err := connectAll(job, all, c); err != nil {
		return nil, err
	}
	begun := 0
	for _, phase := range planPhases(job.Rounds) {
		for _, round := range phase {
			begun++
			c.progress("round %d of %d", begun, len(rounds))
			runRound(rounds[round])
		}
		if _, err := exchange(job, all, make([]report, len(all)), c); err != nil {
			return nil, err
		}
	}
	results := make([][]messages.Written, len(rounds))
	for i, round := range rounds {
		for _, t := range round {
			t.compare()
			results[i] = append(results[i], t.written)
		}
	}
	return results, nil
}

func listTransfers(job messages.Job) (rounds [][]*transfer, all []*transfer, err error) {
	rounds = make([][]*transfer, len(job.Rounds))
	for i, round := range job.Rounds {
		for _, want := range round {
			for _, machine := range []int{want.From.Machine, want.To.Machine} {
				if machine < 0 || machine >= job.Machines {
					return nil, nil, fmt.Errorf("a transfer names machine %d of %d", machine, job.Machines)
				}
			}
			t := &transfer{Transfer: want, number: len(all)}
			rounds[i], all = append(rounds[i], t), append(all, t)
		}
	}
	return rounds, all, nil
}

func connectAll(job messages.Job, all []*transfer, c *channel) error {
	d := openDevices()
	own := make([]report, len(all))
	for i, t := range all {
		own[i] = t.setUp(job.Machine, d)
	}
	cards, err := exchange(job, all, own, c)
	if err != nil {
		return err
	}
	// All at once, since it takes seconds to find that an address does not answer.
	var connecting sync.WaitGroup
	for i, t := range all {
		connecting.Go(func() { t.connect(cards[i]) })
	}
	connecting.Wait()
	_, err = exchange(job, all, make([]report, len(all)), c)
	return err
}

// exchange merges the reports of all machines. A transfer that has failed anywhere has then failed here.
func exchange(job messages.Job, all []*transfer, reports []report, c *channel) ([]report, error) {
	if job.Machines == 1 {
		return reports, nil
	}
	for i, t := range all {
		reports[i].Failed = t.failed
	}
	machines, err := allGather(c, reports)
	if err != nil {
		return nil, err
	}
	for _, theirs := range machines {
		for i, r := range theirs {
			reports[i].From, reports[i].To = cmp.Or(reports[i].From, r.From), cmp.Or(reports[i].To, r.To)
			all[i].failed = all[i].failed || r.Failed
		}
	}
	return reports, nil
}

// planPhases groups the rounds, by index, so that the machines need no exchange within a group: either
// no write in it leaves its machine, or one machine does all the writing. Any other round stands alone.
func planPhases(rounds [][]messages.Transfer) [][]int {
	const everyMachine = -1
	var phases [][]int
	phaseOf := map[int]int{} // by the machine that writes
	for i, round := range rounds {
		writer := everyMachine
		if slices.ContainsFunc(round, func(t messages.Transfer) bool { return t.From.Machine != t.To.Machine }) {
			writer = round[0].From.Machine
			if slices.ContainsFunc(round, func(t messages.Transfer) bool { return t.From.Machine != writer }) {
				phases = append(phases, []int{i})
				continue
			}
		}
		if _, begun := phaseOf[writer]; !begun {
			phaseOf[writer] = len(phases)
			phases = append(phases, nil)
		}
		phases[phaseOf[writer]] = append(phases[phaseOf[writer]], i)
	}
	return phases
}

// runRound runs this machine's writes, each on a thread near its port. Their clocks start together.
func runRound(round []*transfer) {
	writing := list.Filter(round, func(t *transfer) bool { return t.from != nil && !t.failed })
	// Go would let a thread that polls keep its turn for 10 ms, in which another's queue runs dry.
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), len(writing)+1))
	var warm, running sync.WaitGroup
	warm.Add(len(writing))
	for _, t := range writing {
		running.Go(func() {
			t.note(runNear(t.from.address, func() error {
				err := t.from.WarmUp(writeWarmUp)
				warm.Done()
				if err != nil {
					return err
				}
				warm.Wait()
				t.written.Rate, err = t.from.Write(writeTime)
				return err
			}))
		})
	}
	running.Wait()
}
