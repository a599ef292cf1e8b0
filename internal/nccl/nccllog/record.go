// Package nccllog reads what NCCL prints under NCCL_DEBUG=INFO. Ranks may be
// interleaved, even in mid-line, a launcher may have tagged the lines, and the
// line ends may have been lost in pasting. Start at Parse, or at Parser for a long log.
package nccllog

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/paste"
)

// Record is one message of one process.
type Record struct {
	Host    string
	PID     string
	Level   string // "INFO", "WARN", ...
	Message string
	// Cut is set where the next record begins right at its end, as when mpirun merges output in mid-line.
	Cut bool
}

var (
	// Open MPI's --tag-output, which also stands in mid-line.
	mpiTag = lazy.Regexp(`\[[^\[\]\s]+,\d+\]<std(?:out|err)>: ?`)
	// MPICH's -l and Slurm's --label, where too few lines have them to make a shared prefix.
	rankTag = lazy.Regexp(`^(?:\[\d+\] | *\d+: )`)
)

// Split separates NCCL's records from what the program itself printed. A line
// of the program's that records had cut in two is whole again in rest.
func Split(text string) (records []Record, rest string) {
	var s splitter
	var other strings.Builder
	lines := paste.Lines(nil, text)
	for i := range lines {
		// The program's own "error:" must not be taken for a prefix.
		lines[i] = paste.Line{Text: lines[i].Whole}
	}
	s.split(lines, func(r Record) { records = append(records, r) }, func(_, text string) { other.WriteString(text) })
	return records, other.String()
}

// splitter finds the records in one block of lines after another.
type splitter struct {
	words hostWords
	// prefixes has the first host that a prefix named for each host that NCCL named.
	prefixes map[string]string
	heads    []head // of the current block
}

func (s *splitter) split(lines []paste.Line, record func(Record), other func(source, text string)) {
	if s.words == nil {
		s.words, s.prefixes = hostWords{}, map[string]string{}
	}
	s.heads = s.heads[:0]
	for i := range lines {
		text := untagged(lines[i].Text)
		lines[i].Text = text
		for h, found := nextHead(text, 0); found; h, found = nextHead(text, h.end) {
			h.line = i
			s.heads = append(s.heads, h)
			s.words.count(h)
		}
	}
	heads := s.heads
	if len(s.words) > 0 {
		// Among whole records, one without a host is a piece of a line, and would invent a machine.
		heads = slices.DeleteFunc(heads, func(h head) bool { return h.word == "" })
	}
	for i, line := range lines {
		n := 0
		for n < len(heads) && heads[n].line == i {
			n++
		}
		if n == 0 {
			other(line.Source, line.Text+"\n")
		} else {
			s.splitLine(line, heads[:n], record, other)
		}
		heads = heads[n:]
	}
}

func untagged(line string) string {
	if strings.Contains(line, "]<std") {
		line = mpiTag().ReplaceAllString(line, "")
	}
	if line != "" && strings.ContainsAny(line[:1], "[ 0123456789") {
		line = line[len(rankTag().FindString(line)):]
	}
	return line
}

func (s *splitter) splitLine(line paste.Line, heads []head, record func(Record), other func(source, text string)) {
	var last Record
	for i, h := range heads {
		host := s.words.ending(h.word, h.pid)
		stuck := strings.TrimSuffix(h.word, host)
		if i > 0 {
			message := line.Text[heads[i-1].end:h.start]
			last.Message, last.Cut = message+stuck, !strings.HasSuffix(message, " ")
			record(last)
		} else if before := line.Text[:h.start] + stuck; before != "" {
			other(line.Source, before)
		}
		last = Record{Host: s.hostName(host, line.Host), PID: cmp.Or(h.pid, line.Source), Level: h.level}
		last.Message = line.Text[h.end:]
	}
	record(last)
}

// hostName keeps apart machines of one name, such as guests of one image, which only the prefix tells apart.
func (s *splitter) hostName(logged, prefix string) string {
	if logged == "" || prefix == "" {
		return cmp.Or(logged, prefix, "an unnamed host")
	}
	first, seen := s.prefixes[logged]
	if !seen && len(s.prefixes) < maxProcesses {
		s.prefixes[strings.Clone(logged)] = strings.Clone(prefix)
	}
	if seen && first != prefix {
		return logged + " (" + prefix + ")"
	}
	return logged
}

// hostWords counts the lines begun by each word that stood before a process id.
// A record that starts in mid-line has the end of other text stuck to its host's
// name, which only the process's other records can tell apart.
type hostWords map[[2]string]*hostWord

type hostWord struct {
	lines int
	host  string // the result of ending, until the next block is counted
}

func (w hostWords) count(h head) {
	known := w[[2]string{h.word, h.pid}]
	if known == nil {
		if h.word == "" || len(w) >= 4*maxProcesses {
			return
		}
		known = &hostWord{}
		w[[2]string{strings.Clone(h.word), strings.Clone(h.pid)}] = known
	}
	known.host = ""
	if h.start == 0 {
		known.lines++
	}
}

// ending returns the host's name at the end of word. A longer name stands
// against a shorter one only if it begins about as many lines.
func (w hostWords) ending(word, pid string) string {
	known := w[[2]string{word, pid}]
	if known == nil {
		return word
	}
	if known.host != "" {
		return known.host
	}
	host, lines := "", 0
	for i := len(word) - 1; i >= 0; i-- {
		shorter := w[[2]string{word[i:], pid}]
		if shorter != nil && (host == "" || 4*shorter.lines > max(1, lines)) {
			host, lines = word[i:], shorter.lines
		}
	}
	known.host = strings.Clone(host)
	return host
}
