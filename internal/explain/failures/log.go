package failures

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// These bound what is kept, whatever the size of the log.
const (
	mostPlaces   = 8192 // of one failure
	mostPremises = 8 * mostPlaces
)

var dmesgTime = lazy.Regexp(`^(?:\S+: )?\[(?: *\d{1,9}\.\d{6}|\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4})\] `)

const (
	// linesToKind is how many lines are searched for dmesg's times, which may follow a prompt or a few words.
	linesToKind = 32
	kernelLog   = "a kernel log"
)

// Log collects the known failures in the lines of one file.
type Log struct {
	name string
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

// NewLog returns a log without lines. The file's name is the subject of the failures that name no host.
func NewLog(name string) *Log {
	return &Log{name: name, seen: map[*failure]map[place]sighting{}, context: map[premise]string{}}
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
func (l *Log) Line(host string, line []byte) {
	if l.lines < linesToKind {
		l.lines++
		l.stamped = l.stamped || dmesgTime().Match(line)
	}
	taken := 0 // how much of the line has been explained
	for m := range compiled().matches(line) {
		switch m.role {
		case shows:
			if m.at >= taken && l.record(m.host(host), m) {
				taken = m.at + m.length
			}
		case precedes:
			p := premise{m.failure, m.given, m.host(host)}
			if l.context[p] == "" && len(l.context) < mostPremises {
				l.context[p] = string(m.text[:m.length])
			}
		case undoes:
			delete(l.seen[m.failure], place{m.host(host), m.device(), m.group})
		case listsRank:
			l.ranks.add(m.text[:m.length])
		case marksKernelLog:
			l.kind = cmp.Or(l.kind, kernelLog)
		case startsGuest:
			l.kind = cmp.Or(l.kind, "QEMU's log")
			l.startAgain(host)
		}
	}
}

// record notes a failure, and reports whether the host has printed the lines that it is given.
func (l *Log) record(host string, m match) bool {
	var quotes []string
	for i := range m.failure.given {
		line := l.context[premise{m.failure, i, host}]
		if line == "" {
			return false
		}
		quotes = append(quotes, line)
	}
	if l.seen[m.failure] == nil {
		l.seen[m.failure] = map[place]sighting{}
	}
	places, where := l.seen[m.failure], place{host, m.device(), m.group}
	earlier, known := places[where]
	if earlier.past || !known && len(places) < mostPlaces {
		l.count++
		places[where] = sighting{
			order: l.count, quote: strings.Join(append(quotes, m.quote()), " ... "),
			ofStart: m.program == qemu || m.program == libvirt,
		}
	}
	return true
}

// startAgain puts the failures of earlier starts in the past: libvirt appends every start of a guest to one log.
func (l *Log) startAgain(host string) {
	for _, places := range l.seen {
		for where, seen := range places {
			if seen.ofStart && where.host == host {
				seen.past = true
				places[where] = seen
			}
		}
	}
}

// Blames reports whether a line of host's showed a failure that fails.
func (l *Log) Blames(host string) bool {
	for f, places := range l.seen {
		for where := range places {
			if where.host == host && f.weight != warning {
				return true
			}
		}
	}
	return false
}

// Kind says what the lines so far were, such as "a kernel log", or is "" if the table knew none of them.
func (l *Log) Kind() string {
	kind := l.kind
	if kind == "" && l.stamped {
		kind = kernelLog
	}
	switch {
	case len(Findings(l)) > 0:
		return cmp.Or(kind, "a log")
	case kind != "":
		return kind + " with none of the failures that vmtopo knows"
	}
	return ""
}

// rankLists follows the lists of ranks that nccl-tests prints. No single line
// shows that it was built without MPI: every host counts its own ranks from 0.
type rankLists struct {
	last    map[string]int // the latest rank on each host
	spanned bool           // some list goes on from one host to another
}

// add takes "Rank N [Group G] Pid P on HOST".
func (r *rankLists) add(line []byte) {
	fields := strings.Fields(string(line))
	rank, _ := strconv.Atoi(fields[1]) // at most nine digits
	host := fields[len(fields)-1]
	last, known := r.last[host]
	if rank > 0 && (!known || rank > last+1) {
		r.spanned = true
	}
	if r.last == nil {
		r.last = map[string]int{}
	}
	if known || len(r.last) < mostPlaces {
		r.last[host] = rank
	}
}

// separate returns the hosts, if there are several and each ran by itself.
func (r *rankLists) separate() []string {
	if r.spanned || len(r.last) < 2 {
		return nil
	}
	return slices.Collect(maps.Keys(r.last))
}
