package guestdir

import (
	"os"
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/base/atomicfile"
)

// The fixture is a released format, and is never regenerated.
func TestVersion1Opens(t *testing.T) {
	const root Root = "testdata/v1"
	got, err := root.Of("tenant").State()
	want := State{
		Header: stateHeader, Domain: "tenant",
		Request: "sha256:11", Definition: "sha256:22", Pending: true, Validated: "sha256:33",
	}
	if err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if pending, err := pendingIn(root); err != nil || !strings.Contains(string(pending["tenant"]), "<name>tenant<") {
		t.Errorf("pending: %q, %v", pending, err)
	}
}

func TestOnlyPlansThatAreNotDefinedArePending(t *testing.T) {
	root := Root(t.TempDir())
	for name, pending := range map[string]bool{"a/b": true, "defined": false, "forgotten": true, "damaged": true} {
		err := root.Of(name).Save(State{Domain: name, Pending: pending}, atomicfile.File{Name: "domain.xml", Data: []byte(name), Mode: 0o600})
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := root.Of("forgotten").Forget(); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{"{": "is damaged; delete it", `{"format":"vmtopo-up","version":2}`: "upgrade vmtopo"} {
		if err := os.WriteFile(root.Of("damaged").Path(stateName), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		pending, err := pendingIn(root)
		if len(pending) != 1 || string(pending["a/b"]) != "a/b" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("beside %s: %q, %v", text, pending, err)
		}
	}
}

func TestAStateSaysNothingOfADomainThatWasWrittenAfterIt(t *testing.T) {
	dir := Root(t.TempDir()).Of("tenant")
	saved := State{Domain: "tenant", Request: "r", Definition: "d", Validated: "v"}
	if err := dir.Save(saved, atomicfile.File{Name: "domain.xml", Data: []byte("old"), Mode: 0o600}); err != nil {
		t.Fatal(err)
	}
	if got, err := dir.State(); err != nil || got.Request != "r" {
		t.Errorf("got %+v, %v", got, err)
	}
	if err := os.WriteFile(dir.Path("domain.xml"), []byte("of a run that was killed"), 0o600); err != nil {
		t.Fatal(err)
	}
	if got, err := dir.State(); err != nil || got.Domain != "tenant" || got.Request+got.Definition+got.Validated != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func pendingIn(root Root) (map[string][]byte, error) {
	guests, err := root.List()
	pending := map[string][]byte{}
	for _, g := range guests {
		if g.Pending != nil {
			pending[g.Name] = g.Pending
		}
	}
	return pending, err
}
