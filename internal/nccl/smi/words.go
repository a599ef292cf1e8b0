package smi

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

const address = `[0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]`

var (
	gpuLabel    = lazy.Regexp(`^(GPU\d+|` + address + `)$`)
	label       = lazy.Regexp(`^(GPU\d+|NIC\d+|[a-z][a-z0-9_]*\d|` + address + `)$`)
	legendLabel = lazy.Regexp(`^NIC\d+:$`)
	// glued finds where a label as wide as its column has run into the next heading.
	glued = lazy.Regexp(`(\d)(GPU\d|NIC\d|mlx\d|CPU)`)
)

// dialect is the words that one program puts in the cells of one kind of matrix.
type dialect struct {
	kind Kind
	self func() *regexp.Regexp // on the diagonal
	pair func() *regexp.Regexp // elsewhere
}

func newDialect(kind Kind, self, pair string) dialect {
	return dialect{kind, lazy.Regexp("^(" + self + ")$"), lazy.Regexp("^(" + pair + ")$")}
}

var dialects = []dialect{
	newDialect(Paths, `X`, `NV\d{1,2}|PIX|PXB|PHB|NODE|SYS|SOC`),
	newDialect(PeerAccess, `X`, `OK|CNS|GNS|TNS|NS|DR|U`),
	newDialect(LinkTypes, `0|SELF`, `XGMI|PCIE|XXXX|UNKNOWN|N/A`),
	newDialect(PeerAccess, `True|False|ENABLED|DISABLED`, `True|False|ENABLED|DISABLED`),
}

func (d dialect) has(word string) bool {
	return d.self().MatchString(word) || d.pair().MatchString(word)
}

func isCell(word string) bool {
	return slices.ContainsFunc(dialects, func(d dialect) bool { return d.has(word) })
}

// isWhole holds for the words that give a table its meaning. A lone 0 is more often the end of NIC10 than a cell.
func isWhole(word string) bool {
	return word == "CPU" || label().MatchString(word) || legendLabel().MatchString(word) || isCell(word) && word != "0"
}

// word is a piece of text between blanks.
type word struct {
	text       string
	startsLine bool
	above      string // the last line before its own that is not blank
}

// words goes through text without regard to columns, since tabs rarely survive a paste.
// It joins a word that wrapping has split, and parts headings that have run together.
func words(text string) iter.Seq[word] {
	return func(yield func(word) bool) {
		var held []word // the last line, whose last word may go on in the next
		var above string
		for line := range strings.Lines(text) {
			line = strings.TrimRight(line, "\r\n")
			fields := strings.FieldsFunc(line, isBlank)
			if len(fields) == 0 {
				continue
			}
			startsLine := true
			if len(held) > 0 {
				last := &held[len(held)-1]
				abut := strings.HasSuffix(above, last.text) && strings.HasPrefix(line, fields[0])
				if abut && isSplit(last.text, fields[0]) {
					last.text += fields[0]
					fields, startsLine = fields[1:], false
				}
			}
			if len(fields) > 0 {
				if !yieldUnglued(held, yield) {
					return
				}
				held = held[:0]
			}
			for i, field := range fields {
				held = append(held, word{field, startsLine && i == 0, above})
			}
			above = line
		}
		yieldUnglued(held, yield)
	}
}

// isBlank also takes the bars of a Markdown table for blanks.
func isBlank(r rune) bool { return unicode.IsSpace(r) || r == '|' }

// isSplit reports whether the end of one line and the start of the next are whole only together.
func isSplit(end, start string) bool {
	whole := func(text string) bool { return list.All(unglue(text), isWhole) }
	return whole(end+start) && (!whole(end) || !whole(start))
}

// unglue separates headings that have run together.
func unglue(text string) []string {
	if len(text) < len("NIC0CPU") {
		return []string{text}
	}
	for range 2 { // as matches overlap
		text = glued().ReplaceAllString(text, "$1 $2")
	}
	return strings.Fields(text)
}

func yieldUnglued(line []word, yield func(word) bool) bool {
	for _, w := range line {
		for i, text := range unglue(w.text) {
			if !yield(word{text, w.startsLine && i == 0, w.above}) {
				return false
			}
		}
	}
	return true
}
