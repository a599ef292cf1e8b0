package idset

import (
	"slices"
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	parseList, parseMask := ParseList[int], ParseMask[int]
	for _, c := range []struct {
		parse func(string) ([]int, error)
		good  map[string][]int
		bad   []string
	}{
		{
			parseList,
			map[string][]int{"\n": nil, "8,0-2\n": {0, 1, 2, 8}, "0-3, ^2": {0, 1, 3}, "1,1": {1}, "65535": {Max}},
			[]string{"a", "1,", "-1", "3-1", "65536", "0-15:2/4", strings.Repeat("0-65535,", 2) + "0"},
		},
		{
			parseMask,
			map[string][]int{"": nil, "00000001,0000000a": {1, 3, 32}, "0x1,,0x1": {0, 64}},
			[]string{"g", "100000000", strings.Repeat("0,", 2048) + "0"},
		},
	} {
		for text, want := range c.good {
			if got, err := c.parse(text); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
			}
		}
		for _, text := range c.bad {
			if _, err := c.parse(text); err == nil {
				t.Errorf("%.40q is accepted", text)
			}
		}
	}
}

func TestFormatSortsAndJoins(t *testing.T) {
	if got := Format([]int{8, 1, 0, 2, 2, 5, 9}); got != "0-2,5,8-9" {
		t.Errorf("got %q", got)
	}
}

func FuzzIDSet(f *testing.F) {
	f.Add("0-3,8,^2")
	f.Add("0x00000001,,0000000f")
	f.Fuzz(func(t *testing.T, text string) {
		for _, parse := range []func(string) ([]int, error){ParseList[int], ParseMask[int]} {
			if ids, err := parse(text); err == nil {
				if again, err := ParseList[int](Format(ids)); err != nil || !slices.Equal(again, ids) {
					t.Fatalf("%v reads back as %v, %v", ids, again, err)
				}
			}
		}
	})
}
