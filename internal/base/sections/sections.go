// Package sections reads the output of a script that begins each section with a line "@@ NAME".
package sections

import "strings"

// Split returns the text of each section by its name. The script prints a newline before each
// heading, since the text before it may lack one. What stands before the first heading is dropped.
func Split(output string) map[string]string {
	texts := map[string]string{}
	for _, section := range strings.Split(output, "\n@@ ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		texts[name] = text
	}
	return texts
}
