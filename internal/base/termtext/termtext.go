// Package termtext makes text from files, guests and daemons safe to print.
package termtext

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// escapes matches CSI sequences (colour, cursor), OSC sequences (title, clipboard, links),
// and the choice of a character set that tput sgr0 prints.
var escapes = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b\(B`)

// Text removes terminal escapes and every control character but newline and tab.
func Text(s string) string {
	if strings.Contains(s, "\x1b") {
		s = escapes().ReplaceAllString(s, "")
	}
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return -1
		}
		return r
	}, s)
}

// Line is Text on one line, with each run of white space as one space.
func Line(s string) string {
	return strings.Join(strings.Fields(Text(s)), " ")
}

// Clip is [Line], cut to a length that fits into a message.
func Clip(s string) string {
	const most = 240
	runes := []rune(Line(s))
	if len(runes) > most {
		return string(runes[:most]) + "..."
	}
	return string(runes)
}

// Count gives "1 GPU" or "8 GPUs".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case strings.HasSuffix(noun, "ch"), strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some joins at most the first n items with commas, and counts the rest.
func Some(items []string, n int) string {
	if len(items) > n {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:n], ", "), len(items)-n)
	}
	return strings.Join(items, ", ")
}
