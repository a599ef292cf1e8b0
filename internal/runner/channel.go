package runner

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// channel leads to the process that started this one: vmtopo, or for a rank its supervisor.
type channel struct {
	answers chan []json.RawMessage
	ended   chan struct{} // closed once the other side has hung up

	sending sync.Mutex
	events  *json.Encoder
}

func newChannel(in io.Reader, out io.Writer) *channel {
	c := &channel{answers: make(chan []json.RawMessage, 1), ended: make(chan struct{}), events: json.NewEncoder(out)}
	go func() {
		defer close(c.ended)
		for decoder := json.NewDecoder(in); ; {
			var shares []json.RawMessage
			if decoder.Decode(&shares) != nil {
				return
			}
			c.answers <- shares
		}
	}()
	return c
}

// send ignores failure: the other side has then hung up, which ends this process.
func (c *channel) send(event messages.Event) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = c.events.Encode(event)
}

func (c *channel) progress(format string, args ...any) {
	c.send(messages.Event{Progress: fmt.Sprintf(format, args...)})
}

// allGather waits until every machine of the job has called it, and returns what each gave, by machine number.
// Through a guest agent it takes a second or two.
func allGather[T any](c *channel, own T) ([]T, error) {
	share, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	c.send(messages.Event{Share: share})
	shares := <-c.answers
	all := make([]T, len(shares))
	for i, share := range shares {
		if err := json.Unmarshal(share, &all[i]); err != nil {
			return nil, fmt.Errorf("machine %d is out of step with this one: %w", i, err)
		}
	}
	return all, nil
}
