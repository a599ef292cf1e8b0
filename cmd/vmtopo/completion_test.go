package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/vmtopo/vmtopo/internal/testkit/lab"
)

func TestTabCompletesInRealShells(t *testing.T) {
	lines := map[string]string{
		"gen\t":                    "generate",
		"--vers\t":                 "--version",
		"scan --form\t":            "scan --format",
		"scan --format ma\t":       "scan --format matrix",
		"scan --format=ma\t":       "scan --format=matrix",
		"scan --from ho\t":         "scan --from host.json",
		"scan --dry\t":             "scan --dry",
		"generate --switches mi\t": "generate --switches mirror",
		"define ho\t--dry\t":       "define host.json --dry-run",
	}
	for _, cmd := range newApp().Commands {
		lines[cmd.Name+" --hel\t"] = cmd.Name + " --help"
	}
	for shell, c := range map[string]struct{ flag, setup string }{
		"bash": {"--norc", ":"},
		"zsh":  {"-f", "autoload compinit; compinit -Di"},
	} {
		t.Run(shell, func(t *testing.T) {
			lab.Need(t, shell)
			// The function records the line that completion made, and runs nothing.
			keys := fmt.Sprintf("%s; . %s; vmtopo() { echo \"$*\" >>typed; }; : >host.json\n", c.setup, written(t, "completion", shell))
			var want string
			for typed, completed := range lines {
				keys += "vmtopo " + typed + "\n"
				want += completed + "\n"
			}
			dir := t.TempDir()
			screen := typeInto(t, dir, keys+"exit\n", shell, c.flag)
			if got, _ := os.ReadFile(filepath.Join(dir, "typed")); string(got) != want {
				t.Errorf("got:\n%s\nwant:\n%s\nscreen:\n%s", got, want, screen)
			}
		})
	}
}

func TestCompletionRefusesOtherShells(t *testing.T) {
	var out bytes.Buffer
	status := run([]string{"vmtopo", "completion", "fish"}, nil, &out, &out)
	if status != 2 || !strings.Contains(out.String(), "give bash or zsh") {
		t.Errorf("status %d: %s", status, &out)
	}
}

// typeInto runs an interactive shell on a terminal, and returns what it showed.
func typeInto(t *testing.T, dir, keys, shell, flag string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, shell, flag, "-i")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TERM=vt100"}
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = terminal.Close() }()
	if _, err := terminal.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	screen, _ := io.ReadAll(terminal) // a terminal ends with EIO
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%s: %v\n%s", shell, err, screen)
	}
	return screen
}

// written saves what vmtopo prints, and returns the file's path.
func written(t *testing.T, args ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "output")
	if err := os.WriteFile(path, []byte(outputOf(t, "", "vmtopo", args...)), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

// outputOf fails the test if the program fails or prints a warning.
func outputOf(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var warnings bytes.Buffer
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, &warnings
	out, err := cmd.Output()
	if err != nil || warnings.Len() > 0 {
		t.Fatalf("%s: %v\n%s", cmd, err, &warnings)
	}
	return string(out)
}
