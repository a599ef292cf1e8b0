package runner

import (
	"cmp"
	"runtime"
	"sync"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/runner/verbs"
)

const (
	writeWarmUp = 100 * time.Millisecond
	writeTime   = 400 * time.Millisecond
)

// runRounds sets up every end first, since an exchange is slow. The machines then exchange reports
// once to connect, once to begin, and whenever one has done its turn of writing, whatever has failed.
func runRounds(job messages.Job, c *channel) ([][]messages.Result, error) {
	var all []*transfer
	rounds := make([][]*transfer, len(job.Rounds))
	for i, round := range job.Rounds {
		for _, want := range round {
			t := &transfer{Transfer: want, number: len(all)}
			rounds[i], all = append(rounds[i], t), append(all, t)
		}
	}
	c.progress("connecting")
	if err := connectAll(job, all, c); err != nil {
		return nil, err
	}
	for i, round := range rounds {
		c.progress("round %d of %d", i+1, len(rounds))
		runRound(round)
		if i+1 < len(rounds) && rounds[i+1][0].From.Machine == round[0].From.Machine {
			continue
		}
		if _, err := exchange(job, all, make([]report, len(all)), c); err != nil {
			return nil, err
		}
	}
	resultsOf := func(round []*transfer) []messages.Result { return list.Map(round, (*transfer).result) }
	return list.Map(rounds, resultsOf), nil
}

func connectAll(job messages.Job, all []*transfer, c *channel) error {
	d := devices{cuda: sync.OnceValues(openCUDA)}
	d.ports, d.verbsError = verbs.Open()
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
