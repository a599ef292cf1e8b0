package explain

import (
	"fmt"
	"strings"
	"sync"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/paste"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
)

const (
	// mostOutput is how much of the other text in an NCCL log is kept whole. After it, only results are kept.
	mostOutput = 8 << 20
	maxSources = 1 << 17
)

// stream takes an input in blocks. NCCL's records are read as they pass, and the other text is kept by its source.
type stream struct {
	parser     nccllog.Parser
	failures   *failures.Log
	outputs    []*output // in the order of their first lines
	bySource   map[string]*output
	kept       int // bytes in outputs
	passedOver bool

	// One block is parsed while the next is split into lines and searched for failures.
	parsing       sync.WaitGroup
	parsed, lines []paste.Line
	scratch       []byte
}

// output is what one host, pod or rank printed, apart from NCCL's records.
type output struct {
	source string // "" for lines without a prefix
	text   strings.Builder
}

func (s *stream) read(block string) error {
	s.lines = paste.Lines(s.lines[:0], block)
	for _, line := range s.lines {
		// The whole line, since a signature may begin with a word that most lines share.
		s.scratch = append(s.scratch[:0], line.Whole...)
		s.failures.Line(failingHost(line), s.scratch)
	}
	if err := s.awaitParser(); err != nil {
		return err
	}
	s.parsed, s.lines = s.lines, s.parsed
	s.parsing.Go(func() { s.parser.Read(s.parsed, s.keep) })
	return nil
}

// awaitParser lets it finish its block, and holds what it kept to the limits.
func (s *stream) awaitParser() error {
	s.parsing.Wait()
	switch {
	case s.kept > input.MaxSize:
		return fmt.Errorf("its text, apart from NCCL's log, is larger than the limit of %d MiB; "+
			"check that it is the right file", input.MaxSize>>20)
	case len(s.outputs) > maxSources:
		return fmt.Errorf("its lines begin with more than the limit of %d hosts or ranks; "+
			"check that it is the right file", maxSources)
	}
	return nil
}

func (s *stream) isLog() bool { return len(s.parser.Log.Processes) > 0 }

func (s *stream) keep(source, text string) {
	if s.isLog() && s.kept > mostOutput && !nccltests.MayRead(text) {
		s.passedOver = s.passedOver || strings.TrimSpace(text) != ""
		return
	}
	o := s.bySource[source]
	if o == nil {
		o = &output{source: strings.Clone(source)}
		s.bySource[o.source] = o
		s.outputs = append(s.outputs, o)
	}
	o.text.WriteString(text)
	s.kept += len(text)
}

func (s *stream) empty() bool {
	isBlank := func(o *output) bool { return strings.TrimSpace(o.text.String()) == "" }
	return !s.isLog() && list.All(s.outputs, isBlank)
}

// failingHost returns the host that a line's prefix names, or "" to go by the line itself.
// NCCL names its own host, while the prefix may be the launcher's. And a name
// without a digit is more often a program's, as in "NVRM: Xid", than a machine's.
func failingHost(line paste.Line) string {
	isProgram := !strings.ContainsAny(line.Host, digits) || strings.HasPrefix(line.Host, "qemu-")
	if isProgram || strings.Contains(line.Text, " NCCL ") {
		return ""
	}
	return strings.Clone(line.Host)
}
