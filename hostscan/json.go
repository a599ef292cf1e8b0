package hostscan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/stored"
)

var scanHeader = stored.Header{Format: "vmtopo-host", Version: 1}

type savedScan struct {
	stored.Header
	*Host
}

// WriteJSON saves the host in a versioned format that every later release reads.
func (h *Host) WriteJSON(w io.Writer) error {
	text, err := stored.Encode(savedScan{scanHeader, h})
	if err != nil {
		return err
	}
	_, err = w.Write(text)
	return err
}

// ReadJSON reads what [Host.WriteJSON] wrote. It rejects unknown keys, so that
// a slip in an edited scan does not pass for a missing fact.
func ReadJSON(r io.Reader) (*Host, error) {
	text, err := input.Read(r)
	if err != nil {
		return nil, err
	}
	if err := input.CheckJSON(text); err != nil {
		return nil, err
	}
	h := &Host{}
	saved := savedScan{Host: h}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	err = dec.Decode(&saved)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the scan is cut off before its end; save it again with 'vmtopo scan --format json'")
	}
	trailing := bytes.TrimLeft(text[dec.InputOffset():], " \t\r\n")
	if err != nil || saved.Header != scanHeader || len(trailing) > 0 {
		// Only a faulty scan is parsed twice: a fault of its syntax or its header comes before any other.
		_, first := stored.Decode[struct{}](text, scanHeader)
		return nil, explainJSON(text, cmp.Or(first, err))
	}
	if len(h.Nodes) <= maxNodes && h.lacksMemoryNodes() && !h.lacks(FactMemoryNodes) {
		h.sort()
		h.assumeMemoryNodes("the saved scan does not name them", nil)
	}
	return normalized(h)
}

func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not valid JSON: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		key := strings.TrimPrefix(mismatch.Field, "Host.")
		return fmt.Errorf("line %d: %q cannot be a %s", line(mismatch.Offset), key, mismatch.Value)
	}
	if errors.Is(err, stored.ErrOtherFormat) {
		return fmt.Errorf(`this JSON is not a saved scan: it lacks "format": %q; `+
			"save one with 'vmtopo scan --format json'", scanHeader.Format)
	}
	return fmt.Errorf("cannot read the scan: %w", err)
}
