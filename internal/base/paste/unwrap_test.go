package paste

import (
	"bytes"
	"strings"
	"testing"
)

var pastes = map[string]string{
	"Here it is:\n```yaml\na: 1\n```\nThanks!":             "a: 1",
	"```\n$ cat f\na: 1":                                   "a: 1",
	"a: 1\n```\n":                                          "a: 1",
	"(base) me@gpu-1:~/x$ cat f\na: 1\nme@gpu-1:~/x$ ":     "a: 1",
	"[root@gpu1 ~]# cat f\na: 1\n[root@gpu1 ~]#":           "a: 1",
	"PS C:\\Users\\me> type f\na: 1":                       "a: 1",
	"# lspci -vvv\n\x1b[1ma:\x1b(B\x1b[m\u00a01":           "a: 1",
	"# a comment\na: 1":                                    "# a comment\na: 1",
	"<domain>\u00a0<title>a\u00a0b</title></domain>":       "<domain> <title>a\u00a0b</title></domain>",
	"<domain><title>\n```\na\n```\n</title></domain>":      "<domain><title>\n```\na\n```\n</title></domain>",
	"gpu1:12:34 [0] NCCL INFO Using network IB # of ranks": "gpu1:12:34 [0] NCCL INFO Using network IB # of ranks",
}

func TestUnwrap(t *testing.T) {
	for pasted, want := range pastes {
		if got := strings.TrimSpace(string(Unwrap([]byte(pasted)))); got != want {
			t.Errorf("%q gives %q, want %q", pasted, got, want)
		}
	}
}

func FuzzUnwrapKeepsLineNumbers(f *testing.F) {
	for pasted := range pastes {
		f.Add([]byte(pasted))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if got := Unwrap(text); bytes.Count(got, []byte("\n")) != bytes.Count(text, []byte("\n")) {
			t.Errorf("%q gives %q", text, got)
		}
	})
}
