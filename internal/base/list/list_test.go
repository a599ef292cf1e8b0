package list

import (
	"reflect"
	"slices"
	"strconv"
	"testing"
)

func odd(n int) bool { return n%2 == 1 }

func TestResultsKeepTheOrderAndLeaveTheArgument(t *testing.T) {
	items := []int{3, 2, 3, 4, 1}
	for name, c := range map[string]struct{ got, want any }{
		"Filter":           {Filter(items, odd), []int{3, 3, 1}},
		"Map":              {Map(items, strconv.Itoa), []string{"3", "2", "3", "4", "1"}},
		"All":              {All(items, odd), false},
		"All of none":      {All(nil, odd), true},
		"Common":           {Common(items, []int{1, 3}), []int{3, 3, 1}},
		"CommonStart":      {CommonStart(items, []int{3, 2, 4, 4}), []int{3, 2}},
		"a shorter start":  {CommonStart(items, []int{3}), []int{3}},
		"Without":          {Without(items, []int{3}), []int{2, 4, 1}},
		"Without anything": {Without(items, items), []int(nil)},
		"Distinct":         {Distinct(items), []int{3, 2, 4, 1}},
		"GroupBy":          {GroupBy(items, odd), [][]int{{3, 3, 1}, {2, 4}}},
	} {
		if !reflect.DeepEqual(c.got, c.want) {
			t.Errorf("%s gives %#v, want %#v", name, c.got, c.want)
		}
	}
	if !slices.Equal(items, []int{3, 2, 3, 4, 1}) {
		t.Errorf("the argument became %v", items)
	}
}

func TestFindGivesTheFirstMatch(t *testing.T) {
	if got, found := Find([]int{2, 5, 7}, odd); got != 5 || !found {
		t.Errorf("got %d, %t", got, found)
	}
	if got, found := Find([]int{2}, odd); got != 0 || found {
		t.Errorf("without a match: got %d, %t", got, found)
	}
}
