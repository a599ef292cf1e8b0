package messages

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
)

func TestAProblemKeepsAdviceApartFromItsReason(t *testing.T) {
	first := AdviseCommand(fs.ErrNotExist, "install it", "apt-get install it")
	second := errors.New("a; b")
	err := Advise(fmt.Errorf("neither (%w) nor (%w)", first, second), "or give up")
	want := Problem{"neither (file does not exist) nor (a; b)", "install it; or give up", "apt-get install it"}
	if got := ProblemOf(err); *got != want || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %#v, want %#v", got, want)
	}
	if got := ProblemOf(nil); got != nil {
		t.Errorf("no error is the problem %v", got)
	}
}
