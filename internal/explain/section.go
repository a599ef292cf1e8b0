package explain

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/lazy"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
)

var (
	// notHost matches the sources that are ranks, processes, parallel shells, or the first word of a remark.
	notHost = lazy.Regexp(`^(?:|(?:rank)?[\d,]+|.*pid=.*|[A-Z][a-z]+|pdsh@.*|clush)$`)
	// shellReport is what pdsh and clush say of a host, after their own name.
	shellReport = lazy.Regexp(`(?m)^([\w.-]+): (.+)`)
)

func (o *output) ofHost() bool { return !notHost().MatchString(o.source) }

// section reads one output into its File.
type section struct {
	*File
	name   string // the file's, or "SOURCE in FILE"
	source string // "" if the file's name is enough
}

// readOutputs reads each source's text by itself, and names the sources if several have something to say.
func (f *File) readOutputs(in *stream) error {
	var known, unknown []*output
	for _, o := range in.outputs {
		if len(in.outputs) == 1 || o.holdsKnownKind() {
			known = append(known, o)
		} else {
			unknown = append(unknown, o)
		}
	}
	named := len(known) > 1 || slices.ContainsFunc(unknown, (*output).ofHost)
	for _, o := range known {
		s := section{File: f, name: f.name}
		if named && o.source != "" {
			s.name, s.source = o.source+" in "+f.name, o.source
		}
		if err := s.read(o.text.String(), in.parser.Log.Algorithms); err != nil {
			return fmt.Errorf("%s%w", s.prefix(), err)
		}
	}
	f.nameSilentHosts(known, unknown, in.failures)
	return nil
}

// holdsKnownKind holds for damaged content too.
func (o *output) holdsKnownKind() bool {
	trial := section{File: &File{}}
	err := trial.read(o.text.String(), nil)
	return err != nil || len(trial.kinds) > 0 || len(trial.gaps) > 0
}

// read takes text without NCCL's records, and the values of NCCL_ALGO that those gave.
func (s section) read(text string, algorithms []string) error {
	if err := input.CheckLines(text); err != nil {
		return err
	}
	measured := s.readRuns(text)
	s.readLstopo(text)
	s.readMatrices(text)
	scalingErr := s.readScaling(text, algorithms)
	// Saved results are tried before a dump, since any JSON passes for a scan.
	saved, err := s.readSaved(text)
	if err == nil && len(saved) == 0 {
		err = s.readDump(text)
	}
	if len(measured)+len(saved) > 0 {
		s.measured = append(s.measured, append(measured, saved...))
	}
	return errors.Join(scalingErr, err)
}

func (s section) prefix() string {
	if s.source == "" {
		return ""
	}
	return s.source + ": "
}

func (s section) lacks(format string, args ...any) {
	s.gaps = append(s.gaps, s.prefix()+fmt.Sprintf(format, args...))
}

// nth tells apart several things of one kind in the section.
func (s section) nth(noun string, i, of int) string {
	if of == 1 {
		return s.name
	}
	return fmt.Sprintf("%s, %s %d", s.name, noun, i+1)
}

// nameSilentHosts notes the hosts that gave nothing readable where each should have, unless a failure names them.
func (f *File) nameSilentHosts(known, unknown []*output, failed *failures.Log) {
	// Of a job across machines, only the first rank prints results.
	oneForAll := slices.ContainsFunc(f.runs, func(r run) bool {
		return len(r.Hosts) > 1 || len(r.Hosts) == 0 && len(known) == 1
	})
	if oneForAll || !slices.ContainsFunc(known, (*output).ofHost) {
		return
	}
	done := map[string]bool{}
	for _, o := range known {
		done[o.source] = true
	}
	name := func(host, said string) {
		if said != "" && !done[host] && !failed.Blames(host) {
			done[host] = true
			f.lacks("%s gave nothing that can be judged, while other hosts did; its output begins %.120q", host, said)
		}
	}
	for _, o := range unknown {
		text := strings.TrimSpace(o.text.String())
		switch {
		case o.ofHost():
			first, _, _ := strings.Cut(text, "\n")
			name(o.source, first)
		case o.source == "clush" || strings.HasPrefix(o.source, "pdsh@"):
			for _, m := range shellReport().FindAllStringSubmatch(text, -1) {
				name(m[1], m[2])
			}
		}
	}
}
