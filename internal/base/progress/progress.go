// Package progress is where a command says what it is doing. Results go elsewhere.
package progress

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

const interval = 10 * time.Second

// Log writes notes and progress, as a rule to standard error. Goroutines may share one. A nil Log drops everything.
type Log struct {
	mutex sync.Mutex
	to    io.Writer
}

// To returns a Log that writes to w.
func To(w io.Writer) *Log { return &Log{to: w} }

// Printf writes one line. It removes control characters, so the arguments may come from a guest or a file.
func (l *Log) Printf(format string, args ...any) {
	if l == nil {
		return
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	fmt.Fprintln(l.to, termtext.Text(fmt.Sprintf(format, args...)))
}

// Note writes each text as a line that begins with "note: ".
func (l *Log) Note(texts ...string) {
	for _, text := range texts {
		l.Printf("note: %s", text)
	}
}

// During writes the line that describe gives every ten seconds, until stop is called.
func (l *Log) During(describe func(elapsed time.Duration) string) (stop func()) {
	began, stopped := time.Now(), make(chan struct{})
	go func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				l.Printf("%s", describe(time.Since(began).Round(time.Second)))
			case <-stopped:
				return
			}
		}
	}()
	return sync.OnceFunc(func() { stopped <- struct{}{} }) // unlike a close, it waits for a line that is under way
}

// Write lets a Log stand where an io.Writer is wanted. It takes whole lines.
func (l *Log) Write(lines []byte) (int, error) {
	l.Printf("%s", bytes.TrimSuffix(lines, []byte("\n")))
	return len(lines), nil
}
