package progress

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestLinesLoseTheirControlCharacters(t *testing.T) {
	var out strings.Builder
	log := To(&out)
	log.Printf("guest %s", "\x1b[2Ja\a")
	log.Note("100%", "two")
	if want := "guest a\nnote: 100%\nnote: two\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestDuringReportsUntilItIsStopped(t *testing.T) {
	var out strings.Builder
	for _, log := range []*Log{To(&out), nil} { // a nil Log drops everything
		synctest.Test(t, func(*testing.T) {
			stop := log.During(time.Duration.String)
			time.Sleep(25 * time.Second)
			stop()
			time.Sleep(time.Minute)
			stop()
		})
	}
	if want := "10s\n20s\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
