package failures

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
)

// These bound what is kept, whatever the size of the log.
const (
	mostPlaces   = 8192 // of one failure
	mostPremises = 8 * mostPlaces
)

// linesToKind is how many lines are searched for dmesg's times, which may follow a prompt or a few words.
const linesToKind = 32

var dmesgTime = regexp.MustCompile(`^(?:\S+: )?\[(?: *\d{1,9}\.\d{6}|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4})\] `)

// Scanner collects the known failures in the lines of one file. Its zero value is ready to use.
type Scanner struct {
	// seen has the message that first showed each failure in each place.
	seen map[*failure]map[place]sighting
	// context has the lines that failures are given.
	context map[premise]string
	ranks   rankLists
	count   int // of sightings
	kind    string
	lines   int  // counted as far as linesToKind
	stamped bool // one of those has a time as dmesg prints it
}

// place is where a failure happened. Any part may be unknown.
type place struct{ host, device, part string }

type sighting struct {
	order int
	quote string
	// ofStart says that QEMU or libvirt printed it, and past that they have started the guest again since.
	ofStart, past bool
}

// premise is one of a failure's given lines on one host.
type premise struct {
	failure *failure
	given   int
	host    string
}

// Line reads one line, and keeps no reference to it. If host is "", the line's own start may name one.
// A record of NCCL's should come with its start, which tells an error from one that NCCL tolerates.
func (s *Scanner) Line(host string, line []byte) {
	if s.lines < linesToKind {
		s.lines++
		s.stamped = s.stamped || dmesgTime.Match(line)
	}
	taken := 0 // how much of the line has been explained
	for m := range compiled().matches(line) {
		if m.role == shows && m.at < taken {
			continue
		}
		if s.take(host, m) && m.role == shows {
			taken = m.at + m.length
		}
	}
}

// take records a match, and reports whether it applies.
func (s *Scanner) take(host string, m match) bool {
	if m.failure.weight == harmless {
		s.kind = cmp.Or(s.kind, m.failure.meaning)
		if m.failure.meaning == qemuLog {
			s.startAgain(host)
		}
		return false
	}
	if s.seen == nil {
		s.seen, s.context = map[*failure]map[place]sighting{}, map[premise]string{}
	}
	if host == "" {
		host = m.host()
	}
	switch {
	case m.failure.id == withoutMPI.id:
		s.ranks.add(m.text[:m.length])
	case m.role == precedes:
		p := premise{m.failure, m.given, host}
		if s.context[p] == "" && len(s.context) < mostPremises {
			s.context[p] = string(m.text[:m.length])
		}
	case m.role == undoes:
		delete(s.seen[m.failure], place{host, m.device(), m.group})
	default:
		return s.record(host, m)
	}
	return true
}

func (s *Scanner) record(host string, m match) bool {
	var quotes []string
	for i := range m.failure.given {
		line := s.context[premise{m.failure, i, host}]
		if line == "" {
			return false
		}
		quotes = append(quotes, line)
	}
	if s.seen[m.failure] == nil {
		s.seen[m.failure] = map[place]sighting{}
	}
	places, where := s.seen[m.failure], place{host, m.device(), m.group}
	earlier, known := places[where]
	if earlier.past || !known && len(places) < mostPlaces {
		s.count++
		places[where] = sighting{
			order: s.count, quote: strings.Join(append(quotes, m.quote()), " ... "),
			ofStart: strings.HasPrefix(m.source, "QEMU ") || strings.HasPrefix(m.source, "libvirt "),
		}
	}
	return true
}

// startAgain puts the failures of earlier starts in the past: libvirt appends every start of a guest to one log.
func (s *Scanner) startAgain(host string) {
	for _, places := range s.seen {
		for where, seen := range places {
			if seen.ofStart && where.host == host {
				seen.past = true
				places[where] = seen
			}
		}
	}
}

// Blames reports whether a line of host's showed a failure that fails.
func (s *Scanner) Blames(host string) bool {
	for f, places := range s.seen {
		for where := range places {
			if where.host == host && f.weight != warning {
				return true
			}
		}
	}
	return false
}

// quote returns the message, up to the next record if the log has lost its line ends.
func (m match) quote() string {
	text := m.text
	if next := bytes.Index(text[m.length:], []byte(" NCCL INFO")); next >= 0 {
		text = text[:m.length]
	}
	return strings.Trim(strings.ToValidUTF8(string(text), ""), ": \t\r\n")
}

// Kind says what the lines so far were, such as "a kernel log", or is "" if the table knew none of them.
func (s *Scanner) Kind() string {
	kind := s.kind
	if kind == "" && s.stamped {
		kind = kernelLog
	}
	switch {
	case len(Findings([]Log{{Scanner: s}})) > 0:
		return cmp.Or(kind, "a log")
	case kind != "":
		return kind + " with none of the failures that vmtopo knows"
	}
	return ""
}
