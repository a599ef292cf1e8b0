package test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../README.md", "../examples/README.md") {
		pages[path] = read(t, path)
	}
	return pages
}

func wholeManual(t *testing.T) (text string) {
	for _, page := range manual(t) {
		text += page
	}
	return text
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	link, signs := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`), regexp.MustCompile("[^a-z0-9 \n#-]")
	for path, page := range manual(t) {
		for _, m := range link.FindAllStringSubmatch(page, -1) {
			target := page
			if m[1] != "" {
				target = read(t, filepath.Dir(path), m[1])
			}
			headings := strings.ReplaceAll(signs.ReplaceAllString(strings.ToLower(target), ""), " ", "-")
			if m[2] != "" && !strings.Contains(headings, "#-"+m[2]+"\n") {
				t.Errorf("%s: %s has no such heading", path, m[0])
			}
		}
	}
}

func TestTheManualNamesEveryFlag(t *testing.T) {
	vmtopo, text := newCLI(t), wholeManual(t)
	for _, command := range []string{"scan", "generate", "split", "check", "prepare", "define", "validate", "bench", "audit", "explain"} {
		help, _ := vmtopo.run(t, 0, command, "--help")
		for _, m := range regexp.MustCompile(`(?m)^ +(--[a-z-]+)(?:[^,\n]*, (-\w))?`).FindAllStringSubmatch(help, -1) {
			if m[1] != "--help" && !strings.Contains(text, m[1]) && (m[2] == "" || !strings.Contains(text, m[2]+" ")) {
				t.Errorf("%s %s is not in the manual", command, m[1])
			}
		}
	}
}

func TestTheManualNamesEveryFinding(t *testing.T) {
	text, ids := wholeManual(t), 0
	declared := regexp.MustCompile(`(?:ID:|finding\.ID =|skipped\(|judge\(|need\(|Classes\(|Pinning\(|id, subject, large =|id =) *"([a-z]+\.[a-z0-9-]+)"`)
	err := filepath.WalkDir("../internal", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range declared.FindAllSubmatch(source, -1) {
			if ids++; !strings.Contains(text, "`"+string(m[1])+"`") {
				t.Errorf("%s, of %s, is not in the manual", m[1], path)
			}
		}
		return err
	})
	if err != nil || ids < 60 {
		t.Errorf("found %d ids: %v", ids, err)
	}
}
