package measure

import (
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

const progressInterval = 10 * time.Second

// turnTaker lets the goroutines of several machines write to one writer.
type turnTaker struct {
	mutex sync.Mutex
	to    io.Writer
}

func (t *turnTaker) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.to.Write(p)
}

func (o Options) say(format string, args ...any) {
	if o.Progress != nil {
		fmt.Fprintln(o.Progress, termtext.Line(fmt.Sprintf(format, args...)))
	}
}

// announce says that a run begins, and then at intervals how far it has come, until done is called.
func (s *session) announce(run string) (done func()) {
	s.say("running %s", run)
	s.step.Store(new("still running"))
	ticker, start, stop := time.NewTicker(progressInterval), time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				s.say("after %v: %s", time.Since(start).Round(time.Second), clip(*s.step.Load()))
			case <-stop:
				return
			}
		}
	}()
	return func() { stop <- struct{}{} }
}
