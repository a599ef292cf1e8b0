package paste

import (
	"fmt"
	"strings"
	"testing"
)

func TestLinesLoseTheirPrefixAndNothingElse(t *testing.T) {
	clean := []string{`-+-[0000:00]-+-00.0  Host bridge`, ` |           \-01.0  GPU`, "\tGPU0\tGPU1", "GPU0\t X \tNV18", "GPU1\tNV18\t X "}
	for _, c := range []struct{ format, host string }{
		{"%[2]s", ""},
		{"gpu07: %[2]s", "gpu07"},
		{"> > %[2]s", ""},
		{"&gt; %[2]s", ""},
		{"%6[1]d\t%[2]s", ""},
		{"2024-05-01T10:00:0%d.123456789Z stdout F %s", ""},
		{"[pod/trainer-0/main] 2024-05-01T10:00:0%dZ %s", "pod/trainer-0/main"},
		{"May  1 10:00:0%d gpu07 bash[12]: %s", "gpu07"},
		{`{"log":%[2]q,"stream":"stdout"}`, ""},
	} {
		var text strings.Builder
		for i, line := range clean {
			fmt.Fprintf(&text, c.format+"\n", i+1, line)
		}
		for i, line := range Lines(nil, text.String()) {
			if line.Text != clean[i] || line.Host != c.host {
				t.Errorf("%q: got %q of the host %q, want %q of %q", c.format, line.Text, line.Host, clean[i], c.host)
			}
		}
	}
}

func TestWithoutPrefixTakesOneHostOnly(t *testing.T) {
	if got, err := WithoutPrefix([]byte("gpu1: <a>\ngpu1: </a>\n")); string(got) != "<a>\n</a>\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := WithoutPrefix([]byte("gpu1: <a>\ngpu2: <a>\ngpu1: </a>\ngpu2: </a>\n")); err == nil {
		t.Errorf("two hosts give %q", got)
	}
}
