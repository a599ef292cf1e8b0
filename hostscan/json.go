package hostscan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
)

const (
	jsonFormat  = "vmtopo-host"
	jsonVersion = 1
)

type jsonHeader struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

type jsonHost struct {
	jsonHeader
	*Host
}

// WriteJSON saves the host in a versioned format that every later release reads.
func (h *Host) WriteJSON(w io.Writer) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(jsonHost{jsonHeader{jsonFormat, jsonVersion}, h})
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
	var header jsonHeader
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, explainJSON(text, err)
	}
	if header.Format != jsonFormat {
		return nil, fmt.Errorf(`this JSON is not a saved scan: it lacks "format": %q; save one with 'vmtopo scan --format json'`, jsonFormat)
	}
	if header.Version != jsonVersion {
		return nil, fmt.Errorf("the scan has format version %d, and this vmtopo reads version %d; upgrade vmtopo", header.Version, jsonVersion)
	}
	saved := jsonHost{Host: &Host{}}
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&saved); err != nil {
		return nil, explainJSON(text, err)
	}
	return normalized(saved.Host)
}

func normalized(h *Host) (*Host, error) {
	if err := h.Normalize(); err != nil {
		return nil, err
	}
	return h, nil
}

func explainJSON(text []byte, err error) error {
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(offset, int64(len(text)))], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if strings.Contains(syntax.Error(), "unexpected end") {
			return errors.New("the scan is cut off before its end; save it again with 'vmtopo scan --format json'")
		}
		return fmt.Errorf("line %d is not valid JSON: %w", line(syntax.Offset), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("line %d: %q cannot be a %s", line(mismatch.Offset), strings.TrimPrefix(mismatch.Field, "Host."), mismatch.Value)
	}
	return fmt.Errorf("the scan is not valid: %s", strings.TrimPrefix(err.Error(), "json: "))
}
