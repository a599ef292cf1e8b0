// Package termtext makes text from files, guests and daemons safe to print.
package termtext

import (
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
