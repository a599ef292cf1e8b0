package runner

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/vmtopo/vmtopo/internal/runner/messages"
	"github.com/vmtopo/vmtopo/internal/runner/verbs"
)

// transfer is this machine's part in a transfer. Each step does nothing once it has failed, here or elsewhere.
type transfer struct {
	messages.Transfer
	number   int  // in the whole job
	from, to *end // nil if it is another machine's, or could not be set up
	failed   bool
	written  messages.Result
}

// end is an end of a transfer that is on this machine.
type end struct {
	*verbs.End
	buffer
	address string // the port's, on PCI
}

// report is what the machines tell each other of a transfer.
type report struct {
	From   *verbs.Card `json:",omitempty"`
	To     *verbs.Card `json:",omitempty"`
	Failed bool        `json:",omitempty"`
}

// devices are those of this machine. CUDA is started only if an end needs it.
type devices struct {
	ports      []*verbs.Port
	verbsError error
	cuda       func() (*cuda, error)
}

func (d devices) newEnd(want messages.End, content []byte) (*end, error) {
	i := slices.IndexFunc(d.ports, func(p *verbs.Port) bool { return p.PortName == want.Port })
	if i < 0 {
		absent := fmt.Errorf("there is no port %d of %s", want.Port.Number, want.Port.Device)
		return nil, cmp.Or(d.verbsError, messages.Advise(absent, "'rdma link' lists the ports"))
	}
	port := d.ports[i]
	if port.State != "ACTIVE" {
		return nil, messages.Advise(fmt.Errorf("%s is %s", port, port.State),
			"check its cable, and its network interface or the subnet manager")
	}
	e := &end{address: port.Address}
	err := runNear(port.Address, func() (err error) {
		if want.GPU == nil {
			e.buffer, err = newHostBuffer(port, content)
		} else {
			e.buffer, err = d.newGPUBuffer(port, content, *want.GPU)
		}
		if err != nil {
			return err
		}
		e.End, err = port.NewEnd(e.region)
		return err
	})
	return e, err
}

// content is what the transfer sends. It differs from every other transfer's.
func (t *transfer) content() []byte {
	var seed [32]byte
	binary.LittleEndian.PutUint64(seed[:], uint64(t.number))
	content := make([]byte, verbs.WriteSize)
	_, _ = rand.NewChaCha8(seed).Read(content) // it cannot fail
	return content
}

// note records the first failure on this machine. A nil error is none.
func (t *transfer) note(err error) {
	if err != nil && !t.failed {
		t.failed, t.written.Rate, t.written.Error = true, 0, messages.ProblemOf(err)
	}
}

func (t *transfer) setUp(machine int, d devices) report {
	open := func(want messages.End, content []byte) (*end, *verbs.Card) {
		if want.Machine != machine || t.failed {
			return nil, nil
		}
		e, err := d.newEnd(want, content)
		if err != nil {
			t.note(err)
			return nil, nil
		}
		t.written.Registration = cmp.Or(t.written.Registration, e.registration)
		return e, &e.Own
	}
	var r report
	t.from, r.From = open(t.From, t.content())
	t.to, r.To = open(t.To, make([]byte, verbs.WriteSize))
	return r
}

func (t *transfer) connect(cards report) {
	if t.from != nil && !t.failed {
		t.note(t.from.Connect(*cards.To))
	}
	if t.to != nil && !t.failed {
		t.note(t.to.Connect(*cards.From))
	}
}

func (t *transfer) result() messages.Result {
	if t.to != nil && !t.failed {
		arrived, err := t.to.read()
		t.note(err)
		t.written.Wrong = err == nil && !bytes.Equal(arrived, t.content())
	}
	return t.written
}
