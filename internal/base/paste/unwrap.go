package paste

import (
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
)

const elementText = `>[^<>]*[^<>\s\p{Zs}][^<>]*</`

var (

	// A bare "#" also begins a comment, so it counts only before a command that prints an input.
	prompt = lazy.Regexp(`^\s*(\([\w.-]+\) ?)?(` +
		`(\[[\w.-]+@[^\]]*\]|[\w.-]+@[\w.-]+([: ][^$#%]*)?|[\w.-]+:[~/]\S* ?|(ba|z)?sh-[\d.]+)[$#%]( .*)?` +
		`|PS [^>]*>.*|[$%❯➜]( .*)?` +
		`|# ((sudo|cat|lspci|lstopo|virsh|nvidia-smi) .*|lspci)` +
		`|\[sudo\] password for .*)\s*$`)
	document   = lazy.Regexp(`^\s*(\{|<(\?xml|domain|system|topology)\b)`)
	xmlText    = lazy.Regexp(elementText)
	domainText = lazy.Regexp(elementText + `|="[^"<]*"|='[^'<]*'`)
)

// Unwrap takes off what a paste adds to decoded text: terminal escapes,
// non-breaking spaces, code fences with the prose around them, and shell prompts
// before and after. The lines that it drops stay as empty ones, so that messages
// count lines as the user's editor does.
func Unwrap(text []byte) []byte {
	s := string(text)
	if strings.Contains(s, "\x1b") {
		s = termtext.Text(s)
	}
	lines := strings.Split(plainSpaces(s), "\n")
	if !document().MatchString(s) { // a fence within a domain's description is the domain's own
		dropProse(lines)
	}
	dropPrompts(lines)
	return []byte(strings.Join(lines, "\n"))
}

// plainSpaces spares the text of XML elements, such as a domain's title, and a domain's attributes, which hold paths.
func plainSpaces(s string) string {
	replaced := spaces.Replace(s)
	if replaced == s || !document().MatchString(replaced) {
		return replaced
	}
	var out strings.Builder
	done := 0
	spared := xmlText
	if strings.Contains(s, "</domain>") {
		spared = domainText
	}
	for _, span := range spared().FindAllStringIndex(s, -1) {
		out.WriteString(spaces.Replace(s[done:span[0]]) + s[span[0]:span[1]])
		done = span[1]
	}
	return out.String() + spaces.Replace(s[done:])
}

func dropProse(lines []string) {
	first := slices.IndexFunc(lines, isFence)
	if first < 0 {
		return
	}
	// With nothing after it, the first fence closes a block whose opening was not copied.
	inside := list.All(lines[first+1:], blank)
	for i, line := range lines {
		if isFence(line) {
			inside, lines[i] = !inside, ""
		} else if !inside {
			lines[i] = ""
		}
	}
}

func dropPrompts(lines []string) {
	added := func(line string) bool {
		isTag := strings.HasPrefix(line, "<") // which spares every domain the cost of compiling prompt
		return blank(line) || !isTag && prompt().MatchString(line)
	}
	for i := 0; i < len(lines) && added(lines[i]); i++ {
		lines[i] = ""
	}
	for i := len(lines) - 1; i >= 0 && added(lines[i]); i-- {
		lines[i] = ""
	}
}

func blank(line string) bool { return strings.TrimSpace(line) == "" }
