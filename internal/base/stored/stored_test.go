package stored

import (
	"encoding/json"
	"errors"
	"testing"
)

var header = Header{Format: "note", Version: 2}

type note struct {
	Header
	Text string `json:"text"`
}

func TestAFileReadsBack(t *testing.T) {
	want := note{header, "a<b"}
	text, err := Encode(want)
	if err != nil || string(text) != "{\n  \"format\": \"note\",\n  \"version\": 2,\n  \"text\": \"a<b\"\n}\n" {
		t.Fatalf("got %q, %v", text, err)
	}
	if got, err := Decode[note](text, header); got != want || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAWrongHeaderComesBeforeOtherFaults(t *testing.T) {
	for text, want := range map[string]error{
		`{"text": 1}`: ErrOtherFormat,
		`{"text": 1, "format": "memo", "version": 3}`: ErrOtherFormat,
		`{"text": 1, "format": "note", "version": 3}`: ErrNewer,
	} {
		if _, err := Decode[note]([]byte(text), header); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", text, err, want)
		}
	}
}

func TestOtherFaultsAreRefused(t *testing.T) {
	if _, err := Decode[note]([]byte(`{"format": "note"}`), header); err == nil || errors.Is(err, ErrNewer) {
		t.Errorf("without a version: got %v", err)
	}
	_, err := Decode[note]([]byte(`{"format": "note", "vers`), header)
	if _, ok := errors.AsType[*json.SyntaxError](err); !ok {
		t.Errorf("cut off: got %v", err)
	}
	_, err = Decode[note]([]byte(`{"format": "note", "version": 2, "text": 1}`), header)
	if _, ok := errors.AsType[*json.UnmarshalTypeError](err); !ok {
		t.Errorf("a number for text: got %v", err)
	}
}
