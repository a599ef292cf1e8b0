package measure

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// errAbandoned ends a runner that would wait for ever for one that has failed.
var errAbandoned = errors.New("another machine failed")

// lastWords is how long the other runners may go on after a failure. The first to report one is
// often only a witness, whose connection to the machine that really failed has broken.
const lastWords = 2 * time.Second

// part is what one member did of a job.
type part struct {
	name, script string
	result       shell.Result
	err          error
	reply        *messages.Reply // nil if the runner died
}

// failure says why the runner gave no result, or returns "". One that was only abandoned has not failed.
func (p part) failure() string {
	switch {
	case errors.Is(p.err, errAbandoned):
		return ""
	case p.err != nil:
		return p.err.Error()
	case p.reply == nil:
		return "vmtopo-runner ended early: " + cmp.Or(errorLine.FindString(string(p.result.Stderr)), fmt.Sprint("exit status ", p.result.Status))
	}
	return p.reply.Error
}

// failures joins those of the parts, each with its machine.
func failures(parts []part) string {
	var all []string
	for _, p := range parts {
		if failure := p.failure(); failure != "" {
			all = append(all, fmt.Sprintf("on %s, %s", p.name, failure))
		}
	}
	return strings.Join(all, "; ")
}

// converse runs a job on members together, after the env command given, and is their only
// channel to each other. The first that fails ends the others.
func (s *session) converse(ctx context.Context, members []*member, env []string, job messages.Job) []part {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	room := newMeeting(len(members))
	parts := make([]part, len(members))
	var running sync.WaitGroup
	for i, m := range members {
		job.Version, job.Machine, job.Machines, job.NCCLPath = messages.Version, i, len(members), cmp.Or(m.inventory.NCCLPath, s.NCCLLib)
		encoded, _ := json.Marshal(job) // it holds only numbers and strings
		p := &parts[i]
		p.name, p.script = m.Name(), "exec "+shellword.QuoteAll(slices.Concat(env, m.bootstrap, afterSettings(m.program), []string{string(encoded)})...)+"\n"
		watch := watchEvents(func(event messages.Event) {
			switch {
			case event.Reply != nil:
				p.reply = event.Reply
			case event.Share != nil:
				room.arrive(i, event.Share)
			default:
				s.step.Store(&event.Progress)
			}
		})
		running.Go(func() {
			p.result, p.err = m.Run(ctx, shell.Script{Text: p.script, Timeout: s.Timeout, Input: room.answers[i], Watch: watch})
			if p.failure() != "" {
				time.AfterFunc(lastWords, func() { abandon(errAbandoned) })
			}
		})
	}
	running.Wait()
	return parts
}

// watchEvents cuts a runner's output into events. It drops other lines, which a library may print.
func watchEvents(handle func(messages.Event)) func([]byte) {
	var pending []byte
	return func(output []byte) {
		for piece := range bytes.Lines(output) {
			pending = append(pending, piece...)
			if !bytes.HasSuffix(piece, []byte("\n")) {
				return
			}
			var event messages.Event
			if json.Unmarshal(pending, &event) == nil {
				handle(event)
			}
			pending = nil
		}
	}
}

// meeting gathers a share from each machine, and then answers each with all of them.
type meeting struct {
	answers []chan []byte

	mutex  sync.Mutex
	shares []json.RawMessage
}

func newMeeting(machines int) *meeting {
	m := &meeting{shares: make([]json.RawMessage, machines)}
	for range machines {
		m.answers = append(m.answers, make(chan []byte, 1))
	}
	return m
}

func (m *meeting) arrive(machine int, share json.RawMessage) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.shares[machine] = share
	if slices.ContainsFunc(m.shares, func(share json.RawMessage) bool { return share == nil }) {
		return
	}
	answer, _ := json.Marshal(m.shares) // each was read as JSON
	clear(m.shares)
	for _, to := range m.answers {
		select {
		case to <- append(slices.Clip(answer), '\n'):
		default: // it shares without reading its answers, and its time limit will end it
		}
	}
}
