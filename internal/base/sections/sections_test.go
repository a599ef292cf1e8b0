package sections

import (
	"maps"
	"testing"
)

func TestSplit(t *testing.T) {
	got := Split("Welcome!\n@@ file\na @@ b\nno newline\n@@ empty\n\n@@ end\n")
	if want := map[string]string{"file": "a @@ b\nno newline", "empty": "", "end": ""}; !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
