package explain

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/archive"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/bench/judge"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/nccllog"
	"github.com/vmtopo/vmtopo/internal/nccl/nccltests"
	"github.com/vmtopo/vmtopo/internal/report"
)

// File is what was recognised in one input.
type File struct {
	name  string
	kinds []string
	gaps  []string // signs that it was cut off, or leaves devices out
	evidence
}

// evidence is the content of any number of files.
type evidence struct {
	names     []string // of the files
	logs      []from[nccllog.Log]
	machines  []machine
	runs      []from[nccltests.Run]
	results   []from[recording]
	matrices  []report.Matrix
	dumps     []from[*hostscan.Host]
	layouts   []layout
	orders    []nicOrder
	contrasts []contrast
	series    []series
	failures  []failures.Log
	// resultsByHost has results again, apart for each file and each host in it.
	resultsByHost [][]from[recording]
	ranks         []hostRanks
}

// from is a value with the name of the place where it was found.
type from[T any] struct {
	name  string
	value T
}

func load(path string, stdin io.Reader) (File, error) {
	r, err := input.Open(path, stdin)
	if err != nil {
		return File{}, err
	}
	defer func() { _ = r.Close() }()
	const longestStart = 1 << 20 // bzip2 yields nothing before it has a whole block
	buffered := bufio.NewReaderSize(r, longestStart)
	if start, _ := buffered.Peek(longestStart); archive.Is(start) { // an error comes again with the next read
		return readTarball(input.Name(path), buffered)
	}
	return readStream(input.Name(path), buffered)
}

// Read recognises every kind of content in text. A file without any is an error.
func Read(name string, text []byte) (File, error) { return readStream(name, bytes.NewReader(text)) }

func readStream(name string, r io.Reader) (File, error) {
	var s stream
	if err := s.readAll(r); err != nil {
		return File{}, exit.Inputf("%s: %w", name, err)
	}
	if s.empty() {
		return File{}, exit.Inputf("%s is empty", name)
	}
	f := File{name: name}
	err := f.readOutputs(s.outputs, s.parser.Log.Algorithms, &s.failures)
	f.readLog(s.parser.Log)
	scanner := s.failures // a copy, so that the stream is not kept with it
	f.addFailures(&scanner)
	if err == nil && len(f.kinds) == 0 && len(f.gaps) > 0 {
		err = fmt.Errorf("%s: redirect the command's output to a file, and give that", f.gaps[0])
	}
	if s.passedOver {
		f.lacks("after the first %d MiB of text that is not NCCL's, no matrix or topology dump was looked for", mostOutput>>20)
	}
	if err == nil && len(f.kinds) == 0 {
		err = errors.New("it is of no kind that explain reads: give an NCCL debug log, dmesg, QEMU's log, nccl-tests results, 'nvidia-smi topo -m', lstopo or lspci output, NCCL's topology XML, or a saved scan")
	}
	if err != nil {
		return File{}, exit.Inputf("%s: %w", name, err)
	}
	return f, nil
}

// readOutputs reads each source's text by itself, and names the sources if several have something to say.
func (f *File) readOutputs(outputs []*output, algorithms []string, known *failures.Scanner) error {
	outputs, unread := sortOut(outputs)
	named := len(outputs) > 1 || slices.ContainsFunc(unread, func(o *output) bool { return isHost(o.source) })
	for _, o := range outputs {
		part := File{name: f.name}
		where := ""
		if named && o.source != "" {
			part.name = o.source + " in " + f.name
			where = o.source + ": "
		}
		if err := part.readOutput(o.text.String(), algorithms); err != nil {
			return fmt.Errorf("%s%w", where, err)
		}
		for _, kind := range part.kinds {
			f.holds(kind)
		}
		for _, gap := range part.gaps {
			f.lacks("%s%s", where, gap)
		}
		f.add(part.evidence)
		if len(part.results) > 0 {
			f.resultsByHost = append(f.resultsByHost, part.results)
		}
	}
	f.nameSilentHosts(outputs, unread, known)
	return nil
}

// readOutput reads the text of one source, which has none of NCCL's records.
func (f *File) readOutput(text string, algorithms []string) error {
	if err := input.CheckLines(text); err != nil {
		return err
	}
	f.readResults(text)
	f.readLstopo(text)
	f.readMatrices(text)
	return errors.Join(f.readScaling(text, algorithms), f.readDocument([]byte(text)))
}

func (f *File) holds(kind string) {
	if !slices.Contains(f.kinds, kind) {
		f.kinds = append(f.kinds, kind)
	}
}

func (f *File) lacks(format string, args ...any) {
	f.gaps = append(f.gaps, fmt.Sprintf(format, args...))
}

func (f *File) addLayout(l layout) {
	f.layouts = append(f.layouts, l)
	if !slices.Contains(l.nics, "") {
		f.addOrder(l.name, byGPU, l.nicsByGPU())
	}
}

func (f *File) addOrder(name string, s sequence, nics []string) {
	if len(nics) > 1 {
		f.orders = append(f.orders, nicOrder{name, s, nics})
	}
}

func (f *File) readResults(text string) {
	runs := nccltests.Parse(text)
	f.ranks = ranksByHost(f.name, runs)
	for i, run := range runs {
		if len(run.Rows) > 0 || len(run.Unread) == 0 {
			f.holds("nccl-tests results")
		}
		name := nth(f.name, "run", i, len(runs))
		f.runs = append(f.runs, from[nccltests.Run]{name, run})
		switch {
		case len(run.Unread) > 0 && len(run.Rows) == 0:
			f.lacks("every row of run %d is cut off on the right or garbled, first %.80q; it cannot be judged", i+1, run.Unread[0])
		case len(run.Unread) > 0:
			f.lacks("run %d has %s cut off or garbled, first %.80q", i+1, termtext.Count(len(run.Unread), "row"), run.Unread[0])
		case !run.Finished:
			f.lacks("run %d has %s and no footer, so it was cut off or did not finish", i+1, termtext.Count(len(run.Rows), "row"))
		}
		if r, ok := judge.Record(run); ok && !run.Wrong() {
			f.results = append(f.results, from[recording]{name, recording{r}})
			f.contrasts = append(f.contrasts, contrastRows(name, run)...)
		}
	}
}

// readDocument tries saved results first, since any JSON passes for a scan.
func (f *File) readDocument(text []byte) error {
	runs, err := judge.Saved(input.Unwrap(text))
	if err == nil && len(runs) == 0 {
		return f.readDump(text)
	}
	for i, r := range runs {
		f.holds("results from 'vmtopo bench'")
		f.results = append(f.results, from[recording]{nth(f.name, "run", i, len(runs)), recording{r}})
	}
	return err
}

func (f *File) readLog(log nccllog.Log) {
	if len(log.Processes) == 0 {
		return
	}
	f.holds("an NCCL log")
	f.logs = append(f.logs, from[nccllog.Log]{f.name, log})
	if log.Informs && !log.Started && len(f.results) == 0 {
		f.lacks("the log has no 'Init COMPLETE', so it was cut off or filtered, or NCCL did not start")
	}
	if log.Excess {
		f.lacks("the log has more processes, or more different warnings or connections, than vmtopo keeps")
	}
	f.machines = machines(f.name, log)
	for _, m := range f.machines {
		if l := m.layout(); len(l.gpus) > 0 {
			f.addLayout(l)
		}
	}
}

func (f *File) readDump(text []byte) error {
	if !dump.IsTopology(text) {
		return nil
	}
	// The text is in UTF-8 by now, as the mark tells Decode, whatever its XML declares.
	text, err := input.Decode(slices.Concat([]byte("\ufeff"), text))
	if err != nil {
		return err
	}
	h, err := dump.Parse(text)
	if err != nil {
		return err
	}
	f.addDump(h)
	return nil
}

func (f *File) addDump(h *hostscan.Host) {
	f.holds("a topology dump")
	if reason, lacks := h.Lacks(hostscan.FactClasses); lacks {
		f.lacks("GPUs and NICs may go unrecognised: %s", reason)
	}
	f.dumps = append(f.dumps, from[*hostscan.Host]{f.name, h})
	l := dumpLayout(f.name, h)
	f.addLayout(l)
	f.addOrder(f.name, byBus, slices.DeleteFunc(slices.Clone(l.nics), func(name string) bool { return name == "" }))
}

func merge(files []File) evidence {
	var e evidence
	for _, f := range files {
		e.names = append(e.names, f.name)
		e.add(f.evidence)
	}
	return e
}

func (e *evidence) add(f evidence) {
	e.logs = append(e.logs, f.logs...)
	e.machines = append(e.machines, f.machines...)
	e.runs = append(e.runs, f.runs...)
	e.results = append(e.results, f.results...)
	e.matrices = append(e.matrices, f.matrices...)
	e.dumps = append(e.dumps, f.dumps...)
	e.layouts = append(e.layouts, f.layouts...)
	e.orders = append(e.orders, f.orders...)
	e.contrasts = append(e.contrasts, f.contrasts...)
	e.series = append(e.series, f.series...)
	e.failures = append(e.failures, f.failures...)
	e.resultsByHost = append(e.resultsByHost, f.resultsByHost...)
	e.ranks = append(e.ranks, f.ranks...)
}
