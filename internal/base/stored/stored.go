// Package stored reads and writes the JSON files that later releases must open.
package stored

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

// Header begins a stored file. Embed it in the file's struct.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// The errors of a file that is sound JSON, but not one that this release reads.
var (
	ErrOtherFormat = errors.New("this JSON is of another format")
	ErrNewer       = errors.New("upgrade vmtopo")
)

// Check returns an error unless a file's header is the wanted one.
func (want Header) Check(got Header) error {
	switch {
	case got.Format != want.Format:
		return fmt.Errorf("%w than %q", ErrOtherFormat, want.Format)
	case got.Version > want.Version:
		return fmt.Errorf("it has format version %d, and this vmtopo reads version %d; %w",
			got.Version, want.Version, ErrNewer)
	case got.Version != want.Version:
		return fmt.Errorf("it has format version %d, which no vmtopo wrote", got.Version)
	}
	return nil
}

// Decode reads a file that must have the wanted header. A wrong header is reported before any other fault.
func Decode[T any](data []byte, want Header) (file T, err error) {
	var got Header
	if err := json.Unmarshal(data, &got); err != nil {
		return file, err
	}
	if err := want.Check(got); err != nil {
		return file, err
	}
	err = json.Unmarshal(data, &file)
	return file, err
}

// Encode gives indented JSON that ends in a newline.
func Encode[T any](file T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(file)
	return text.Bytes(), err
}
