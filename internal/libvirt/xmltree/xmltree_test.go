package xmltree

import (
	"strings"
	"testing"
)

func TestEditsLeaveTheRestAlone(t *testing.T) {
	const text = "<?xml version='1.0'?>\n<!-- <a> -->\n<a xmlns:x='u'>\n <b note=\"k='1'>\" k = \"2\" />\n <x:b>t</x:b><!-- c --> <c></c><d/>\n</a>"
	root, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	if got := root.String(); got != text {
		t.Errorf("unedited, it comes back as\n%s", got)
	}
	root.Find("b").SetAttr("k", "<3")
	root.Find("b").SetAttr("note", "")
	root.Find("{u}b").Append(Newf(`<e f="%s"/>`, `"/><g`))
	root.Find("c").Remove()
	root.Find("d").SetText("a&b")
	root.Find("d").SetAttr("k", "4")
	root.Append(Newf("<h><i>%d</i></h>", 5))
	const want = "<?xml version='1.0'?>\n<!-- <a> -->\n<a xmlns:x='u'>\n <b k=\"&lt;3\" />\n <x:b>t</x:b>" +
		"<!-- c --><d k=\"4\">a&amp;b</d>\n <h>\n  <i>5</i>\n </h>\n</a>"
	if got := root.String(); got != strings.Replace(want, "t</x:b>", "\n  <x:e f=\"&#34;/&gt;&lt;g\"/>t</x:b>", 1) {
		t.Errorf("got\n%s", got)
	}
}

func TestParseRejects(t *testing.T) {
	for _, text := range []string{"", "text", "<a>", "<a></b>", "<a/><a/>", "<a/>text", strings.Repeat("<a>", 300) + strings.Repeat("</a>", 300)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("Parse(%.20q) succeeded", text)
		}
	}
}
