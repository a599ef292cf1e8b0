// Package input reads input files as people save them: gzipped, with a byte
// order mark, in the encoding that XML declares, or with Windows line ends.
package input

import (
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/vmtopo/vmtopo/internal/base/lazy"
)

// MaxSize bounds one input, before and after it is unpacked. The largest real
// topology dumps are near 1 MiB.
const MaxSize = 64 << 20

var gzipMagic = []byte{0x1f, 0x8b}

// Load reads the file at path, or stdin for "-", as Read does.
func Load(path string, stdin io.Reader) ([]byte, error) { return load(path, stdin, Read) }

// LoadRaw is Load without unpacking or decoding, for an input that may not be text.
func LoadRaw(path string, stdin io.Reader) ([]byte, error) { return load(path, stdin, ReadRaw) }

func load(path string, stdin io.Reader, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	r, err := Open(path, stdin)
	if err != nil {
		return nil, err
	}
	defer func() { _ = r.Close() }()
	text, err := read(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", Name(path), err)
	}
	return text, nil
}

// Name is what a message calls the input at path.
func Name(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// Read returns r's text in UTF-8 with Unix line ends.
func Read(r io.Reader) ([]byte, error) {
	data, err := ReadRaw(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, gzipMagic) {
		data, err = gunzip(data)
		if err != nil {
			return nil, fmt.Errorf("cannot unpack it: %w", err)
		}
	}
	return Decode(data)
}

// Decode returns data in UTF-8 with Unix line ends. A byte order mark or an XML
// declaration tells the encoding, which is otherwise UTF-8. The declaration that
// Decode returns names no encoding, so that decoding again changes nothing.
func Decode(data []byte) ([]byte, error) {
	text, err := toUTF8(data)
	if err != nil {
		return nil, fmt.Errorf("cannot decode it as text: %w; save it as UTF-8", err)
	}
	if m := declaredEncoding().FindSubmatch(head(text)); m != nil {
		text = slices.Concat(m[1], text[len(m[0]):])
	}
	text = unixLines(text)
	if bytes.Count(text, []byte("\n")) > maxLines {
		return nil, beyond(maxLines, "lines")
	}
	// A stray byte in a log is harmless. In XML it could turn a path into another.
	if line := undecodedLine(data, text); line > 0 && xmlStart().Match(head(text)) {
		return nil, fmt.Errorf("line %d has bytes that are not valid in the file's encoding; "+
			`save it as UTF-8, or declare its encoding, as in <?xml version="1.0" encoding="ISO-8859-2"?>`, line)
	}
	return text, nil
}

// Both allow for the prompt or the prose that comes before pasted XML.
var (
	xmlStart         = lazy.Regexp(`^[^<]*<(\?xml|!--|domain|system|topology)`)
	declaredEncoding = lazy.Regexp(`^([^<]*<\?xml\s[^>]*?) ?encoding\s*=\s*["']([\w.:-]{1,40})["']`)
)

// head is the part of an input in which its XML must begin.
func head(text []byte) []byte { return text[:min(len(text), 4<<10)] }

func toUTF8(data []byte) ([]byte, error) {
	declared := declaredEncoding().FindSubmatch(head(data))
	if declared == nil || bytes.HasPrefix(data, []byte("\ufeff")) {
		text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
		return text, err
	}
	label := string(declared[2])
	if strings.HasSuffix(strings.ToLower(label), "ascii") {
		return data, nil // the library follows browsers, which would read other bytes as Windows-1252
	}
	r, err := charset.NewReaderLabel(label, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(r)
	if err == nil && !xmlStart().Match(head(text)) {
		err = fmt.Errorf("it declares the encoding %s, and is not written in it", label)
	}
	return text, err
}

// undecodedLine returns the number of the first line of text with a byte that was
// not decoded, or 0. Decoders put U+FFFD for such a byte, unless they leave it as it is.
func undecodedLine(data, text []byte) int {
	replacement := []byte(string(utf8.RuneError))
	if utf8.Valid(text) && bytes.Count(text, replacement) <= bytes.Count(data, replacement) {
		return 0
	}
	return 1 + bytes.Count(text[:bytes.IndexRune(text, utf8.RuneError)], []byte("\n"))
}

// XMLDecoder returns a decoder for text that Read or Decode returned. Its offsets count bytes of that text.
func XMLDecoder(text []byte) *xml.Decoder { return xml.NewDecoder(bytes.NewReader(text)) }

// DocumentDecoder is XMLDecoder for decoding a whole element. Where the text ends before the element does, its
// error is [io.ErrUnexpectedEOF], and not a syntax error that only its message tells from others.
func DocumentDecoder(text []byte) *xml.Decoder {
	return xml.NewDecoder(io.MultiReader(bytes.NewReader(text), cutOff{}))
}

type cutOff struct{}

func (cutOff) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return ReadRaw(r)
}

// ReadRaw is Read without unpacking or decoding.
func ReadRaw(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		err = fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", MaxSize>>20)
	}
	return data, err
}
