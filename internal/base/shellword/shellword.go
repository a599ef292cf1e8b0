// Package shellword writes text for a POSIX shell, so that it stays text.
package shellword

import (
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
)

// Quote makes s one word of a script, whatever it holds.
func Quote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// QuoteAll makes a command in which nothing is special to the shell.
func QuoteAll(words ...string) string { return strings.Join(list.Map(words, Quote), " ") }

// A word that begins with "=" is a command's path to zsh.
var plain = lazy.Regexp(`^[\w@%+:,./-][\w@%+:,./=-]*$`)

// Join makes a command for people to read and paste. It quotes only the words that need it.
func Join(words ...string) string { return strings.Join(list.Map(words, quoteIfNeeded), " ") }

func quoteIfNeeded(word string) string {
	if plain().MatchString(word) {
		return word
	}
	return Quote(word)
}
