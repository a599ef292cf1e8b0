package nccllog

import (
	"strings"
)

// head is what NCCL prints before a message: "[TIME] HOST:PID:TID [DEVICE] FILE:LINE NCCL LEVEL ".
// Plain code finds it, since a regular expression reads only a few MB a second.
type head struct {
	line       int    // in the block
	start, end int    // in the line
	word       string // the host's name and any text stuck to it; "" if the name was cut off
	pid, level string
}

const longestName = 255

func nextHead(line string, from int) (head, bool) {
	const marker = "NCCL "
	for next := from; ; {
		found := strings.Index(line[next:], marker)
		if found < 0 {
			return head{}, false
		}
		at := next + found
		next = at + len(marker)
		for _, level := range [...]string{"INFO", "WARN", "TRACE", "CALL"} {
			if !strings.HasPrefix(line[next:], level) {
				continue
			}
			h, ok := headBefore(line[from:at])
			if !ok {
				break
			}
			h.level = level
			h.start += from
			h.end = len(line) - len(strings.TrimPrefix(line[next+len(level):], " "))
			return h, true
		}
	}
}

// headBefore reads backwards from the end of text, which "NCCL LEVEL" follows.
func headBefore(text string) (head, bool) {
	const mostFields, longestField = 4, 1024 // the process, the device, and a place in NCCL's source
	var h head
	hasDevice := false // which makes a head even without a process
	for range mostFields {
		if text == "" {
			return head{}, hasDevice || h.start == 0
		}
		if !strings.HasSuffix(text, " ") {
			break
		}
		text = strings.TrimRight(text, " ")
		if process, ok := processAtEnd(text); ok {
			return process, true
		}
		window := max(0, len(text)-longestField)
		start := window + strings.LastIndexByte(text[window:], ' ') + 1
		field := text[start:]
		text = text[:start]
		switch {
		case hasDevice:
		case isDevice(field):
			h.start, hasDevice = start, true
		case !strings.Contains(field, ".cc:") && !strings.HasPrefix(field, "("):
			h.start = -1 // prose, unless a process or a device stands before it
		}
	}
	return h, hasDevice
}

func isDevice(field string) bool {
	return strings.HasPrefix(field, "[") && strings.HasSuffix(field, "]") && strings.Trim(field, "[-0123456789]") == ""
}

// processAtEnd reads the "[TIME] HOST:PID:TID" that text ends in.
func processAtEnd(text string) (head, bool) {
	text, _, hasThread := cutNumber(text)
	text, pid, hasPID := cutNumber(text)
	start := len(text)
	for start > max(0, len(text)-longestName) && inHostName(text[start-1]) {
		start--
	}
	if !hasThread || !hasPID || start == len(text) {
		return head{}, false
	}
	h := head{start: start, word: text[start:], pid: pid}
	if before, bracket := strings.CutSuffix(text[:start], "] "); bracket {
		open := len(strings.TrimRight(before, "0123456789 :.-")) - 1
		if open >= 0 && before[open] == '[' && strings.IndexByte(before[open:], '-') == len("[2025") {
			h.start = open
		}
	}
	return h, true
}

// cutNumber takes ":DIGITS" off the end of text.
func cutNumber(text string) (before, number string, found bool) {
	rest := strings.TrimRight(text, digits)
	before, found = strings.CutSuffix(rest, ":")
	return before, text[len(rest):], found && len(rest) < len(text)
}

func inHostName(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '.' || c == '-'
}
