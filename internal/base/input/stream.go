package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// blockSize is the least that Stream hands over at a time, except at the end.
const blockSize = 1 << 20

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Open opens the file at path, or stdin for "-".
func Open(path string, stdin io.Reader) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(stdin), nil
	}
	return os.Open(path)
}

// Stream is Read for text of any length, such as a log. It calls read with one
// block of whole lines after another. Only a line is bounded, by MaxSize.
func Stream(r io.Reader, read func(block string) error) error {
	buffered := bufio.NewReader(r)
	r = buffered
	magic, _ := buffered.Peek(len(gzipMagic)) // an error comes again below
	packed := bytes.Equal(magic, gzipMagic)
	if packed {
		unpacked, err := gzip.NewReader(buffered)
		if err != nil {
			return fmt.Errorf("cannot unpack it: %w", err)
		}
		r = unpacked
	}
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	var pending []byte
	chunk := make([]byte, blockSize)
	for {
		n, err := fill(chunk, decoded)
		if err != nil && !errors.Is(err, io.EOF) {
			if packed {
				err = fmt.Errorf("cannot unpack it: %w", err)
			}
			return err
		}
		pending = append(pending, chunk[:n]...)
		if len(pending) > MaxSize {
			return fmt.Errorf("a line is longer than the limit of %d MiB; check that it is the right file", MaxSize>>20)
		}
		if err != nil {
			return read(unixLines(pending))
		}
		// A carriage return at the very end may be the first half of a Windows line end.
		end := max(bytes.LastIndexByte(chunk, '\n'), bytes.LastIndexByte(chunk[:n-1], '\r')) + 1
		if end == 0 {
			continue
		}
		if err := read(unixLines(pending[:len(pending)-n+end])); err != nil {
			return err
		}
		pending = append(pending[:0], chunk[end:]...)
	}
}

// fill is io.ReadFull, but tells a short input (io.EOF) from a gzip file that is cut off (io.ErrUnexpectedEOF).
func fill(chunk []byte, r io.Reader) (n int, err error) {
	for n < len(chunk) && err == nil {
		var more int
		more, err = r.Read(chunk[n:])
		n += more
	}
	return n, err
}

func unixLines(text []byte) string {
	if bytes.IndexByte(text, '\r') < 0 {
		return string(text)
	}
	return lineEnds.Replace(string(text))
}
