package finding_test

import (
	"strings"
	"testing"

	"github.com/vmtopo/vmtopo/internal/check/finding"
)

func TestFoldedPassesReadAsASentence(t *testing.T) {
	for passes, want := range map[string]string{
		"it is up":                       "L: it is up",
		"it is up,it is up":              "2 links: each is up",
		"it is up,the link is idle":      "2 links: one is up; one is idle",
		"it is up,it is up,it is idle":   "3 links: each of 2 is up; one is idle",
		"items are fine,items are fine":  "2 links: items are fine",
		"it a,it b,it c,it d,it differs": "5 links: each meets the expectation (full speed)",
	} {
		check := finding.Check{Noun: "link", Expected: "full speed"}
		for observed := range strings.SplitSeq(passes, ",") {
			check.Pass("L", observed)
		}
		list := check.Findings()
		if len(list) != 1 || list[0].Subject+": "+list[0].Observed != want {
			t.Errorf("%s: %+v, want %q", passes, list, want)
		}
	}
}
