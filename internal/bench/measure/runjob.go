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
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/internal/runner/messages"
)

// errAbandoned ends a runner that would wait for ever for one that has failed.
var errAbandoned = errors.New("another machine failed")

// failureGrace is how long the other runners may go on after a failure. The first to report one is
// often not the cause: its connection to the machine that really failed has broken.
const failureGrace = 2 * time.Second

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
		said := errorLine().FindString(string(p.result.Stderr))
		return "vmtopo-runner ended early: " + cmp.Or(said, fmt.Sprint("exit status ", p.result.Status))
	}
	return p.reply.Error
}

func failures(parts []part) string {
	var all []string
	for _, p := range parts {
		if failure := p.failure(); failure != "" {
			all = append(all, fmt.Sprintf("on %s, %s", p.name, failure))
		}
	}
	return strings.Join(all, "; ")
}

func attemptOf(parts []part) (a attempt) {
	a.run.Cause = failures(parts)
	for _, p := range parts {
		heading := "# on " + termtext.Line(p.name) + "\n"
		a.script += heading + p.script
		a.output += heading + string(p.result.Stderr) + "\n" + string(p.result.Stdout)
		if !errors.Is(p.err, errAbandoned) {
			a.run.Status, a.err = cmp.Or(a.run.Status, p.result.Status), cmp.Or(a.err, p.err)
		}
	}
	return a
}

// runJob runs a job on members together, after the env command given, and is their only
// channel to each other. The first that fails ends the others.
func (b *builtin) runJob(ctx context.Context, members []*member, env []string, job messages.Job) []part {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	shares := &exchange{shares: make([]json.RawMessage, len(members))}
	for range members {
		shares.answers = append(shares.answers, make(chan []byte, 1))
	}
	return concurrently(members, func(i int, m *member) part {
		own := job
		own.Version, own.Machine, own.Machines, own.NCCLPath = messages.Version, i, len(members), b.NCCLLib
		if m.inventory != nil {
			own.NCCLPath = cmp.Or(m.inventory.NCCLPath, b.NCCLLib)
		}
		encoded, _ := json.Marshal(own) // it holds only numbers and strings
		command := slices.Concat(env, m.bootstrap, afterEnv(m.program), []string{string(encoded)})
		p := part{name: m.Name(), script: "exec " + shellword.QuoteAll(command...) + "\n"}
		watch := watchEvents(func(event messages.Event) {
			switch {
			case event.Reply != nil:
				p.reply = event.Reply
			case event.Share != nil:
				shares.add(i, event.Share)
			default:
				b.step.Store(&event.Progress)
			}
		})
		script := shell.Script{Text: p.script, Timeout: b.Timeout, Input: shares.answers[i], Watch: watch}
		p.result, p.err = m.Run(ctx, script)
		if p.failure() != "" {
			time.AfterFunc(failureGrace, func() { abandon(errAbandoned) })
		}
		return p
	})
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

// exchange gathers a share from each machine, and then answers each with all of them.
type exchange struct {
	answers []chan []byte

	mutex  sync.Mutex
	shares []json.RawMessage
}

func (e *exchange) add(machine int, share json.RawMessage) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.shares[machine] = share
	if slices.ContainsFunc(e.shares, func(share json.RawMessage) bool { return share == nil }) {
		return
	}
	answer, _ := json.Marshal(e.shares) // each was read as JSON
	clear(e.shares)
	for _, to := range e.answers {
		select {
		case to <- append(slices.Clip(answer), '\n'):
		default: // it shares without reading its answers, and its time limit will end it
		}
	}
}
