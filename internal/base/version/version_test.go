package version

import "testing"

func TestOnlyLeadingTakesASuffix(t *testing.T) {
	for _, c := range []struct {
		text           string
		want           Number
		leading, whole bool
	}{
		{"9", Number{9, 0, 0}, true, true},
		{"10.10.1", Number{10, 10, 1}, true, true},
		{"6.1.0-18-amd64\n", Number{6, 1, 0}, true, false},
		{"9.", Number{9, 0, 0}, true, false},
		{"rhel9.4.0", Number{}, false, false},
		{"", Number{}, false, false},
	} {
		if got, ok := Leading(c.text); got != c.want || ok != c.leading {
			t.Errorf("Leading(%q) = %v, %t", c.text, got, ok)
		}
		if got, ok := Parse(c.text); ok != c.whole || ok && got != c.want {
			t.Errorf("Parse(%q) = %v, %t", c.text, got, ok)
		}
	}
}

func TestPartsCompareAsNumbers(t *testing.T) {
	n := Number{Major: 8, Minor: 10}
	if !n.AtLeast(8, 7) || !n.AtLeast(8, 10) || !n.AtLeast(7, 11) || n.AtLeast(8, 11) || n.AtLeast(9, 0) {
		t.Errorf("%v is out of order", n)
	}
}
