// Package input reads input files as people save them: gzipped, in UTF-16,
// with a byte order mark or with Windows line ends.
package input

import (
	"bytes"
	"compress/gzip"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// MaxSize bounds one input, before and after it is unpacked. The largest real
// topology dumps are near 1 MiB.
const MaxSize = 64 << 20

// Load reads the file at path, or stdin for "-", as Read does.
func Load(path string, stdin io.Reader) ([]byte, error) { return load(path, stdin, Read) }

// LoadRaw is Load without unpacking or decoding, for an input that may not be text.
func LoadRaw(path string, stdin io.Reader) ([]byte, error) { return load(path, stdin, readBounded) }

func load(path string, stdin io.Reader, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer func() { _ = f.Close() }()
		stdin = f
	}
	text, err := read(stdin)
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
	data, err := readBounded(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		if data, err = gunzip(data); err != nil {
			return nil, fmt.Errorf("cannot unpack it: %w", err)
		}
	}
	return Decode(data)
}

// Decode returns data in UTF-8 with Unix line ends.
func Decode(data []byte) ([]byte, error) {
	if enc := encodingOf(data); enc != nil {
		var err error
		if data, err = enc.NewDecoder().Bytes(data); err != nil {
			return nil, fmt.Errorf("cannot decode it as text: %w; save it as UTF-8", err)
		}
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	if bytes.IndexByte(data, '\r') >= 0 {
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if bytes.Count(data, []byte("\n")) > maxLines {
		return nil, beyond(maxLines, "lines")
	}
	return data, nil
}

// XMLDecoder returns a decoder for text that Read or Decode returned. That is
// UTF-8 by now, whatever encoding its XML declaration still names.
func XMLDecoder(text []byte) *xml.Decoder {
	dec := xml.NewDecoder(bytes.NewReader(text))
	dec.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	return dec
}

// encodingOf returns nil for UTF-8. All inputs begin with ASCII, so UTF-16
// without a byte order mark shows by where the zero bytes fall.
func encodingOf(data []byte) encoding.Encoding {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	case !utf8.Valid(data):
		return charmap.Windows1252
	}
	return nil
}

func gunzip(data []byte) ([]byte, error) {
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	return readBounded(r)
}

func readBounded(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		err = fmt.Errorf("it is larger than the limit of %d MiB; check that it is the right file", MaxSize>>20)
	}
	return data, err
}
