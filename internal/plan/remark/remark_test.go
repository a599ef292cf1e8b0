package remark_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/vmtopo/vmtopo/generator/guest"
	"github.com/vmtopo/vmtopo/internal/plan/remark"
)

func TestErrLeavesOutToleratedProblemsAfterWhichThePlanIsComplete(t *testing.T) {
	for want, tolerates := range map[string]func(guest.Problem) bool{
		"in use\nno size\nbad": nil,
		"no size\nbad":         func(p guest.Problem) bool { return p.Kind == guest.DeviceInUse },
		"bad":                  func(guest.Problem) bool { return true },
	} {
		log := remark.Log{Tolerates: tolerates}
		log.Add(guest.Problem{Kind: guest.DeviceInUse, Text: "in use"})
		log.Add(guest.Problem{Kind: guest.UnknownSize, Text: "no size"})
		log.BadSettingf("vcpus", "bad")
		if got := fmt.Sprint(log.Err()); got != want || len(log.Problems) != 3 {
			t.Errorf("Err = %q with %d problems kept, want %q with all", got, len(log.Problems), want)
		}
	}
}

func TestARepeatedNoteIsDropped(t *testing.T) {
	var log remark.Log
	for _, node := range []int{1, 0, 1} {
		log.Notef("node %d", node)
	}
	if !slices.Equal(log.Notes.Texts(), []string{"node 1", "node 0"}) {
		t.Errorf("notes: %q", log.Notes.Texts())
	}
}
