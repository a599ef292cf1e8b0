package failures

import (
	"bytes"
	"encoding/binary"
	"iter"
	"regexp"
	"strings"
	"sync"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/check/finding"
)

const (
	keyLength   = 4
	keyBits     = 13
	longestText = 400 // of a message, and of what stands before it in its line
)

// role is what a line that matches a signature does.
type role int

const (
	shows    role = iota // its failure
	precedes             // its failure
	undoes               // its failure
	listsRank
	marksKernelLog
	startsGuest
)

// matcher is a compiled signature.
type matcher struct {
	role    role
	failure *failure // nil for the roles that have none
	program program
	given   int // the index in failure.given, if the role is precedes
	literal []byte
	pattern *regexp.Regexp // nil if the literal is all of it
}

// index holds the matchers by the key of their literal, so that a line is read once however long the table grows.
type index struct {
	failures []*failure
	used     [1 << keyBits]bool
	matchers map[uint32][]*matcher
}

func key(text []byte) uint32 {
	const multiplier = 2654435761 // Knuth's, for multiplicative hashing
	return binary.LittleEndian.Uint32(text) * multiplier >> (32 - keyBits)
}

var compiled = sync.OnceValue(func() *index {
	x := &index{failures: table(), matchers: map[uint32][]*matcher{}}
	for _, f := range x.failures {
		x.add(shows, f, f.lines...)
		x.add(precedes, f, f.given...)
		x.add(undoes, f, f.undoneBy...)
	}
	x.add(listsRank, nil, rankLine)
	x.add(marksKernelLog, nil, kernelLogLines...)
	x.add(startsGuest, nil, guestStart)
	return x
})

func (x *index) add(r role, f *failure, lines ...signature) {
	for i, s := range lines {
		literal, whole := regexp.MustCompile(s.pattern).LiteralPrefix()
		m := &matcher{role: r, failure: f, program: s.program, given: i, literal: []byte(literal)}
		if !whole {
			m.pattern = regexp.MustCompile(`^(?:` + s.pattern + `)`)
		}
		k := key(m.literal)
		x.used[k] = true
		x.matchers[k] = append(x.matchers[k], m)
	}
}

type match struct {
	*matcher
	at           int
	before, text []byte // the line up to the match, and from it on
	length       int    // of the part of text that matched
	group        string
}

// matches yields what matches in line, from the left, and at one place in the table's order.
func (x *index) matches(line []byte) iter.Seq[match] {
	return func(yield func(match) bool) {
		for at := x.next(line, 0); at >= 0; at = x.next(line, at+1) {
			for _, m := range x.matchers[key(line[at:])] {
				if !bytes.HasPrefix(line[at:], m.literal) {
					continue
				}
				found, ok := m.matchAt(line, at)
				if ok && !yield(found) {
					return
				}
			}
		}
	}
}

// next returns the next place where a literal may begin, or -1.
func (x *index) next(line []byte, from int) int {
	for at := from; at+keyLength <= len(line); at++ {
		if x.used[key(line[at:at+keyLength])] {
			return at
		}
	}
	return -1
}

func (m *matcher) matchAt(line []byte, at int) (match, bool) {
	found := match{
		matcher: m, at: at, length: len(m.literal),
		before: line[max(0, at-longestText):at], text: line[at:min(len(line), at+longestText)],
	}
	if m.pattern != nil {
		groups := m.pattern.FindSubmatch(found.text)
		if groups == nil {
			return match{}, false
		}
		found.length = len(groups[0])
		if len(groups) > 1 {
			found.group = string(groups[1])
		}
	}
	return found, !found.tolerated()
}

// tolerated reports an error that NCCL logged as INFO, as it does where it can do without the call that failed.
func (m match) tolerated() bool {
	if m.role != shows || m.failure.weight == warning || m.program != nccl {
		return false
	}
	return bytes.LastIndex(m.before, []byte("NCCL INFO")) > bytes.LastIndex(m.before, []byte("NCCL WARN"))
}

// quote returns the message, up to the next record if the log has lost its line ends.
func (m match) quote() string {
	text := m.text
	if bytes.Contains(text[m.length:], []byte(" NCCL INFO")) {
		text = text[:m.length]
	}
	return strings.Trim(strings.ToValidUTF8(string(text), ""), ": \t\r\n")
}

// pciAddress also takes the form without a function that an Xid has.
var pciAddress = lazy.Regexp(`\b[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}(?:\.[0-7]|\))`)

// device returns the PCI address that a message is about, or "". Linux and QEMU mostly put it before the message.
func (m match) device() string {
	switch m.failure.id {
	case finding.FailureStart, finding.FailureBAR, finding.FailureKernel, finding.FailureTopologyFile:
	default:
		return ""
	}
	address := pciAddress().Find(m.text)
	earlier := pciAddress().FindAll(m.before, -1)
	if len(earlier) > 0 {
		address = earlier[len(earlier)-1]
	}
	return string(bytes.TrimSuffix(address, []byte(")")))
}

// host returns known or else the name that the line gives its machine, or "". It knows the starts
// of lines from NCCL ("HOST:PID:TID [GPU]"), nccl-tests ("HOST: Test") and syslog ("HOST kernel:").
func (m match) host(known string) string {
	if known != "" {
		return known
	}
	following := m.text
	for rest := m.before; len(rest) > 0; {
		rest = bytes.TrimRight(rest, " ")
		start := bytes.LastIndexByte(rest, ' ') + 1
		word := rest[start:]
		switch {
		case bytes.HasPrefix(following, []byte("Test ")) && bytes.HasSuffix(word, []byte(":")):
			return nameEnding(word[:len(word)-1])
		case isSyslogTag(following) && !bytes.ContainsAny(word, ":]"):
			return nameEnding(word)
		case isGPUNumber(following):
			name, ok := cutProcess(word)
			if ok {
				return nameEnding(name)
			}
		}
		rest, following = rest[:start], word
	}
	return ""
}

func isSyslogTag(word []byte) bool {
	return string(word) == "kernel:" ||
		bytes.HasPrefix(word, []byte("libvirtd[")) || bytes.HasPrefix(word, []byte("virtqemud["))
}

func isGPUNumber(word []byte) bool { return string(bytes.Trim(word, "[-0123456789")) == "]" }

// cutProcess takes ":PID:TID" off the end of word.
func cutProcess(word []byte) (name []byte, ok bool) {
	for range 2 {
		word, ok = bytes.CutSuffix(bytes.TrimRight(word, "0123456789"), []byte(":"))
		if !ok {
			return nil, false
		}
	}
	return word, true
}

// nameEnding returns the host name at the end of word, without a launcher's tag that is stuck to it.
func nameEnding(word []byte) string {
	return string(word[bytes.LastIndexAny(word, `:>])"'`)+1:])
}
