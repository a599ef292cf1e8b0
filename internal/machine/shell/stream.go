package shell

import (
	"bytes"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

// maxExcerpt bounds what a message quotes from another machine.
const maxExcerpt = 1 << 10

// stream collects one of a script's streams. What precedes the opening line
// comes from ssh or a login shell, and is kept apart.
type stream struct {
	opening  []byte
	limit    int
	overflow func()
	watch    func([]byte) // may be nil

	opened   chan struct{} // closed once the opening line has come
	preamble []byte        // only its end
	body     []byte
	full     bool
}

// Write never fails: the far side must be able to finish writing in order to stop.
func (s *stream) Write(p []byte) (int, error) {
	rest := p
	if !s.isOpen() {
		before, after, found := bytes.Cut(append(s.preamble, p...), s.opening)
		s.preamble, rest = before[max(0, len(before)-maxExcerpt):], after
		if found {
			close(s.opened)
		}
	}
	if room := s.limit - len(s.body); len(rest) > room {
		rest, s.full = rest[:room], true
		s.overflow()
	}
	s.body = append(s.body, rest...)
	if s.watch != nil {
		s.watch(rest)
	}
	return len(p), nil
}

func (s *stream) isOpen() bool {
	select {
	case <-s.opened:
		return true
	default:
		return false
	}
}

// excerpt makes the end of another machine's text fit for a message.
func excerpt(text []byte) string {
	return termtext.Line(string(text[max(0, len(text)-maxExcerpt):]))
}
