package main

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestManPageRendersEveryCommandAndFlagWithoutWarnings(t *testing.T) {
	lab.Need(t, "man")
	t.Setenv("MANWIDTH", "80")
	page := outputOf(t, "", "man", "--warnings=w", "--local-file", written(t, "man"))
	for _, cmd := range newApp().Commands {
		_, section, found := strings.Cut(page, "\n   vmtopo "+cmd.Name)
		if !found {
			t.Errorf("no section for %s", cmd.Name)
		}
		section, _, _ = strings.Cut(section, "\n   vmtopo ")
		for _, flag := range cmd.Flags {
			if !strings.Contains(section, "\n       --"+flag.Names()[0]) {
				t.Errorf("%s lacks --%s", cmd.Name, flag.Names()[0])
			}
		}
	}
}

func TestRoffKeepsTextFromBeingRequests(t *testing.T) {
	if got, want := roff(".deb\n'a' \\n\n.rpm"), `\&.deb`+"\n"+`\(aqa\(aq \en`+"\n"+`\&.rpm`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
