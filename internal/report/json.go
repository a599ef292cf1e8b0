package report

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/report/cause"
)

const jsonVersion = 1

// Header begins the JSON that a command writes.
type Header struct {
	Version int    `json:"version"`
	Command string `json:"command"`
	// Error is what the command also says on stderr, if it ends with another status than 0.
	Error string `json:"error,omitempty"`
}

// SetError records how the command ended.
func (h *Header) SetError(err error) {
	if err != nil {
		h.Error = termtext.Text(err.Error())
	}
}

// HeaderFor returns the header of a command's JSON, at the present version.
func HeaderFor(command string) Header { return Header{Version: jsonVersion, Command: command} }

// JSON writes a command's result, a struct that begins with a [Header].
func JSON[T any](result T) ([]byte, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	err := enc.Encode(result)
	return b.Bytes(), err
}

func (r Report) json() ([]byte, error) {
	header := HeaderFor(r.Command)
	header.SetError(cmp.Or(r.Stopped, r.Err()))
	r.Conclusion = r.wholeConclusion()
	return JSON(struct {
		Header
		Report
		Causes []cause.Cause `json:"causes"`
	}{header, r, r.causes()})
}
