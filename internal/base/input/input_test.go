package input

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func disk(encoding, path string) string {
	if encoding != "" {
		encoding = ` encoding="` + encoding + `"`
	}
	return `<?xml version="1.0"` + encoding + "?>\n<domain><source file='/images/" + path + ".qcow2'/></domain>\n"
}

const latin2 = "\xb3\xf3d\xbc"

func TestDecodeGivesUTF8ThatNamesNoEncoding(t *testing.T) {
	// PowerShell's > writes UTF-16, whatever the declaration says.
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(disk("UTF-8", "łódź"))
	if err != nil {
		t.Fatal(err)
	}
	want := disk("", "łódź")
	for name, data := range map[string]string{
		"already decoded":       want,
		"declared UTF-8":        disk("UTF-8", "łódź"),
		"declared Latin-2":      disk("ISO-8859-2", latin2),
		"Windows line ends":     strings.ReplaceAll(disk("iso-8859-2", latin2), "\n", "\r\n"),
		"UTF-16 with its mark":  utf16,
		"the mark takes charge": "\ufeff" + disk("ISO-8859-2", "łódź"),
	} {
		if got, err := Decode([]byte(data)); string(got) != want || err != nil {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}

func TestDecodeRefusesXMLThatItWouldHaveToGuessAt(t *testing.T) {
	for data, want := range map[string]string{
		disk("", latin2):                 "line 2 has bytes that are not valid",
		disk("UTF-8", latin2):            "line 2 has bytes that are not valid",
		disk("US-ASCII", latin2):         "line 2 has bytes that are not valid",
		disk("Shift_JIS", "\x81"):        "line 2 has bytes that are not valid",
		"$ cat d.xml\n<domain>" + latin2: "line 2 has bytes that are not valid",
		disk("UTF-16", "a"):              "is not written in it",
		disk("no-such-encoding", "a"):    "no-such-encoding",
	} {
		if got, err := Decode([]byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want %q", data, got, err, want)
		}
	}
}

func TestDecodeLeavesAStrayByteInALog(t *testing.T) {
	const log = "NCCL INFO \xb3 Using network IB\n"
	if got, err := Decode([]byte(log)); string(got) != log || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}
