package failures

import (
	"bytes"
	"encoding/binary"
	"iter"
	"regexp"
	"strings"
	"sync"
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
