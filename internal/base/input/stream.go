package input

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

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
	const blockSize = 1 << 20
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
	r = transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	var pending bytes.Buffer
	for {
		old := pending.Len()
		_, err := io.CopyN(&pending, r, blockSize)
		switch {
		case pending.Len() > MaxSize:
			return fmt.Errorf("a line is longer than the limit of %d MiB; check that it is the right file", MaxSize>>20)
		case errors.Is(err, io.EOF):
			return read(string(unixLines(pending.Bytes())))
		case err != nil && packed:
			return fmt.Errorf("cannot unpack it: %w", err)
		case err != nil:
			return err
		}
		// A carriage return at the very end may be the first half of a Windows line end.
		end := bytes.LastIndexAny(bytes.TrimSuffix(pending.Bytes()[old:], []byte("\r")), "\r\n")
		if end < 0 {
			continue
		}
		if err := read(string(unixLines(pending.Next(old + end + 1)))); err != nil {
			return err
		}
	}
}

func unixLines(text []byte) []byte {
	if !bytes.Contains(text, []byte("\r")) {
		return text
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
}
