package xmltree

import (
	"strings"
	"testing"
)

func TestEditsLeaveTheRestAlone(t *testing.T) {
	const text = "<?xml version='1.0'?>\n<!-- <a> -->\n<a xmlns:x='u'>\n <b note=\"k='1'>\" k = \"2\" />\n <x:b>t</x:b><c></c><d/>\n</a>"
	root, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if got := root.Find("{u}b").Source(text); got != "<x:b>t</x:b>" {
		t.Errorf("Source = %q", got)
	}
	e := Edit(text)
	e.Prepend(root.Find("b"), "<e/>")
	e.SetAttr(root.Find("b"), "k", "<3")
	e.Prepend(root.Find("c"), "f")
	e.Prepend(root.Find("d"), "g")
	e.SetAttr(root.Find("d"), "k", "4")
	const want = "<?xml version='1.0'?>\n<!-- <a> -->\n<a xmlns:x='u'>\n <b note=\"k='1'>\" k = '&lt;3' ><e/></b>\n <x:b>t</x:b><c>f</c><d k='4'>g</d>\n</a>"
	if got := e.String(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestParseRejects(t *testing.T) {
	for _, text := range []string{"", "text", "<a>", "<a></b>", "<a/><a/>", "<a/>text", strings.Repeat("<a>", 300) + strings.Repeat("</a>", 300)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("Parse(%.20q) succeeded", text)
		}
	}
}
