// Package nccllog reads what NCCL prints under NCCL_DEBUG=INFO. Ranks may be
// interleaved, even in mid-line, a launcher may have tagged the lines, and the
// line ends may have been lost in pasting. Start at Parse.
package nccllog

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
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
	// Open MPI's --tag-output, MPICH's -l and Slurm's --label.
	launcherTag = regexp.MustCompile(`(?m)\[[^\[\]\s]+,\d+\]<std(?:out|err)>: ?|^\[\d+\] |^ *\d+: `)
	recordStart = regexp.MustCompile(`(?:\[\d{4}-[\d :.-]+\] )?([\w.-]+):(\d+):\d+ +(?:\[-?\d+\] +)?(?:\S+ +){0,2}?NCCL (INFO|WARN|TRACE|CALL) ?`)
)

// Split separates NCCL's records from what the program itself printed. A line
// of the program's that records had cut in two is whole again in rest.
func Split(text string) (records []Record, rest string) {
	text = launcherTag.ReplaceAllString(termtext.Text(text), "")
	starts := recordStart.FindAllStringSubmatchIndex(text, -1)
	hosts := hostsOf(text, starts)
	var other strings.Builder
	done := 0
	for i, m := range starts {
		word, pid := text[m[2]:m[3]], text[m[4]:m[5]]
		host := hosts.ending(word, pid)
		before := text[done:m[0]] + strings.TrimSuffix(word, host)
		if last := len(records) - 1; last >= 0 && done == m[0] && text[done-1] != '\n' {
			records[last].Message += before
		} else {
			other.WriteString(before)
		}
		done = len(text)
		if i+1 < len(starts) {
			done = starts[i+1][0]
		}
		message, _, ended := strings.Cut(text[m[1]:done], "\n")
		if ended {
			done = m[1] + len(message) + 1
		}
		cut := !ended && i+1 < len(starts) && !strings.HasSuffix(message, " ")
		records = append(records, Record{host, pid, text[m[6]:m[7]], message, cut})
	}
	other.WriteString(text[done:])
	return records, other.String()
}

// hostWords counts the lines begun by each word that stood before a process id.
// A record that starts in mid-line has the end of other text stuck to its host's
// name, which only the process's other records can tell apart.
type hostWords map[[2]string]int

func hostsOf(text string, starts [][]int) hostWords {
	words := hostWords{}
	for _, m := range starts {
		key := [2]string{text[m[2]:m[3]], text[m[4]:m[5]]}
		lines := words[key]
		if m[0] == 0 || text[m[0]-1] == '\n' {
			lines++
		}
		words[key] = lines
	}
	return words
}

// ending returns the host's name at the end of word. A longer name stands
// against a shorter one only if it begins about as many lines.
func (w hostWords) ending(word, pid string) string {
	const longestName = 255
	host := ""
	for i := len(word) - 1; i >= max(0, len(word)-longestName); i-- {
		lines, seen := w[[2]string{word[i:], pid}]
		if seen && (host == "" || 4*lines > max(1, w[[2]string{host, pid}])) {
			host = word[i:]
		}
	}
	return cmp.Or(host, word)
}
