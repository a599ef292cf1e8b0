// Package nccltests reads the results that nccl-tests and rccl-tests print, in
// old and new layouts, with NCCL's own log mixed in or the header cut off.
package nccltests

import (
	"slices"
	"strconv"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
)

// Run is the output of one start of a program.
type Run struct {
	Collective Collective // empty unless the header names it; see RanksAs
	Ranks      int        // 0 unless the header lists them; see RanksAs
	Hosts      []string   // from that list
	// RanksOn counts the listed ranks of every group on each host. It is nil if the list is abridged.
	RanksOn map[string]int
	Rows    []Row
	// Unread are the lines that begin as a row and are none, such as one that a crash cut short.
	Unread []string
	// OutOfBounds is the footer's count of wrong results.
	OutOfBounds int
	Finished    bool // the footer is there
}

// Wrong reports whether the program found a wrong value.
func (r Run) Wrong() bool {
	return r.OutOfBounds > 0 || slices.ContainsFunc(r.Rows, Row.Wrong)
}

// Checked reports whether the program verified its results at every size.
func (r Run) Checked() bool {
	checked := func(row Row) bool { return row.OutOfPlace.Checked || row.InPlace.Checked }
	return len(r.Rows) > 0 && list.All(r.Rows, checked)
}

var (
	// rowStart finds a row even where the line ends were lost.
	rowStart = lazy.Regexp(`\b\d+ +\d+ +` + typeName + `\b`)

	banner      = lazy.Regexp(`^# (?:[nr]ccl-tests version|nThread )`)
	programLine = lazy.Regexp(`^# Collective test (starting|concluded): (?:\S*/)?(\w+?)_perf`)
	rankLine    = lazy.Regexp(`^# Rank (\d+) (?:Group (\d+) )?Pid \d+ on (\S+)`)
	columnsLine = lazy.Regexp(`^(?:# )?size count type .*busbw`)
	boundsLine  = lazy.Regexp(`^# Out of bounds values : (\d+)`)
	versionLine = lazy.Regexp(`[NR]CCL version [^\s]+\n`)
)

// Parse returns the runs in text, in order.
func Parse(text string) []Run {
	_, text = nccllog.Split(text)
	if !MayRead(text) {
		return nil
	}
	var p parser
	for lines := logicalLines(text); len(lines) > 0; lines = lines[1:] {
		line := lines[0]
		if at := rowStart().FindStringIndex(line); at == nil || at[0] != 0 {
			p.comment(line)
			continue
		}
		// A terminal wraps rows, and a warning from NCCL breaks them.
		for len(lines) > 1 && continuesRow(lines[1]) {
			lines = lines[1:]
			line += " " + lines[0]
		}
		p.row(line)
	}
	p.flush()
	return p.runs
}

// MayRead reports quickly whether text could hold a comment or a row of results.
func MayRead(text string) bool {
	if strings.Contains(text, "#") {
		return true
	}
	numbers := 0
	for field := range strings.FieldsSeq(text) {
		switch last := field[len(field)-1]; {
		case numbers >= 2 && TypeName.MatchString(field):
			return true
		case '0' <= last && last <= '9':
			numbers++
		default:
			numbers = 0
		}
	}
	return false
}

// logicalLines gives each row and comment a line, with single spaces.
func logicalLines(text string) []string {
	var b strings.Builder
	for line := range strings.Lines(versionLine().ReplaceAllString(text, "")) {
		b.WriteString(strings.Join(strings.Fields(line), " ") + "\n")
	}
	text = strings.ReplaceAll(rowStart().ReplaceAllString(b.String(), "\n$0"), "# ", "\n# ")
	return list.Without(list.Map(strings.Split(text, "\n"), strings.TrimSpace), []string{""})
}

type parser struct {
	runs    []Run
	run     Run
	columns []string
	split   bool
	listed  int // ranks, as long as they count up from 0
}

func (p *parser) flush() {
	if p.run.Finished && len(p.run.Rows) == 0 {
		p.readSingleHalves()
	}
	if p.hasResults() || p.run.Ranks > 0 {
		p.runs = append(p.runs, p.run)
		*p = parser{runs: p.runs}
	}
}

// readSingleHalves reads a finished table whose rows all have one half, as
// forks that run only in place or only out of place print it.
func (p *parser) readSingleHalves() {
	var rows []Row
	for _, line := range p.run.Unread {
		fields := strings.Fields(line)
		row, ok := parseRow(slices.Concat(fields, fields[max(0, len(fields)-timingFields):]), p.columns)
		if !ok {
			return
		}
		rows = append(rows, row)
	}
	p.run.Rows, p.run.Unread = rows, nil
}

func (p *parser) hasResults() bool { return len(p.run.Rows)+len(p.run.Unread) > 0 }

func (p *parser) comment(line string) {
	if m := programLine().FindStringSubmatch(line); m != nil {
		if m[1] == "starting" {
			p.flush()
		}
		if m[1] == "starting" || p.hasResults() {
			p.run.Collective = Collective(m[2])
		}
	}
	if m := rankLine().FindStringSubmatch(line); m != nil {
		p.rank(m[1], m[2], m[3])
	}
	if m := boundsLine().FindStringSubmatch(line); m != nil {
		p.run.OutOfBounds, _ = strconv.Atoi(m[1]) // on overflow, the largest int
		p.run.Finished = true
	}
	switch {
	case banner().MatchString(line):
		p.flush()
	case strings.HasPrefix(line, "# Avg bus bandwidth"):
		p.run.Finished = true
	case columnsLine().MatchString(line):
		if p.hasResults() {
			p.flush()
		}
		p.columns = strings.Fields(strings.TrimPrefix(line, "# "))
	}
}

func (p *parser) rank(number, group, host string) {
	rank, err := strconv.Atoi(number)
	if err != nil || rank >= MaxRanks {
		return
	}
	if rank == 0 || p.hasResults() {
		p.flush()
	}
	p.countRank(rank, host)
	switch {
	case group != "" && group != "0": // NCCL_TESTS_SPLIT runs groups side by side, and the table is the first one's
		p.split = true
		return
	case p.split:
		p.run.Ranks++
	default: // a pasted list may be abridged
		p.run.Ranks = max(p.run.Ranks, rank+1)
	}
	if !slices.Contains(p.run.Hosts, host) {
		p.run.Hosts = append(p.run.Hosts, host)
	}
}

func (p *parser) countRank(rank int, host string) {
	if rank == 0 {
		p.run.RanksOn, p.listed = map[string]int{}, 0
	}
	if rank != p.listed {
		p.run.RanksOn = nil
	}
	if p.run.RanksOn != nil {
		p.run.RanksOn[host]++
		p.listed++
	}
}

func (p *parser) row(line string) {
	if p.run.Finished {
		p.flush()
	}
	if row, ok := parseRow(strings.Fields(line), p.columns); ok {
		p.run.Rows = append(p.run.Rows, row)
	} else {
		p.run.Unread = append(p.run.Unread, line)
	}
}
