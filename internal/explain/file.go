package explain

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/archive"
	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/explain/failures"
	"github.com/vmtopo/vmtopo/internal/nccl/smi"
)

// kind is a kind of content, as a finding names it.
type kind string

// The kinds that show devices.
const (
	pathMatrix   = kind(smi.Paths)
	linkTypes    = kind(smi.LinkTypes)        // AMD's XGMI or PCIE, between GPUs only
	peerMatrix   = kind(smi.PeerAccess)       // whether peer-to-peer works, between GPUs only
	topologyDump = kind("a topology dump")    // PCIe alone, so without NVLink
	ncclLog      = kind("an NCCL log")        // NCCL's classes, which differ from nvidia-smi's
	testResults  = kind("nccl-tests results") // its list of ranks counts GPUs, and has no paths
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
	failures []*failures.Log
	logs     []jobLog
	machines []machine
	layouts  []layout
	orders   []nicOrder
	runs     []run
	ranks    []hostRanks
	measured [][]Measurement // apart for each file, and each host in it
	series   []series
}

func merge(files []File) evidence {
	var e evidence
	for _, f := range files {
		e.failures = append(e.failures, f.failures...)
		e.logs = append(e.logs, f.logs...)
		e.machines = append(e.machines, f.machines...)
		e.layouts = append(e.layouts, f.layouts...)
		e.orders = append(e.orders, f.orders...)
		e.runs = append(e.runs, f.runs...)
		e.ranks = append(e.ranks, f.ranks...)
		e.measured = append(e.measured, f.measured...)
		e.series = append(e.series, f.series...)
	}
	return e
}

func (f *File) holds(k kind) { f.kinds = append(f.kinds, string(k)) }

func (f *File) lacks(format string, args ...any) {
	f.gaps = append(f.gaps, fmt.Sprintf(format, args...))
}

// Read recognises every kind of content in r, which is text or a tarball. Input without any is an error.
func Read(name string, r io.Reader) (File, error) {
	const longestStart = 1 << 20 // bzip2 yields nothing before it has a whole block
	buffered := bufio.NewReaderSize(r, longestStart)
	start, _ := buffered.Peek(longestStart) // an error comes again with the next read
	f := File{name: name}
	read := f.readText
	if archive.Is(start) {
		read = f.readTarball
	}
	if err := read(buffered); err != nil {
		return File{}, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func (f *File) readText(r io.Reader) error {
	s := stream{failures: failures.NewLog(f.name), bySource: map[string]*output{}}
	readErr := input.Stream(r, s.read)
	if err := cmp.Or(readErr, s.awaitParser()); err != nil {
		return err
	}
	if s.empty() {
		return errors.New("it is empty")
	}
	if err := f.readOutputs(&s); err != nil {
		return err
	}
	f.readLog(s.parser.Log, s.failures)
	f.failures = append(f.failures, s.failures)
	logKind := kind(s.failures.Kind())
	// A damaged table does not become a sound log because its lines have times.
	isLog := logKind != "" && (len(f.gaps) == 0 || len(failures.Findings(s.failures)) > 0)
	switch {
	case len(f.kinds) > 0:
	case isLog:
		f.holds(logKind)
	case len(f.gaps) > 0:
		return fmt.Errorf("%s: redirect the command's output to a file, and give that", f.gaps[0])
	default:
		return errors.New("it is of no kind that explain reads: give an NCCL debug log, dmesg, QEMU's log, " +
			"nccl-tests results, 'nvidia-smi topo -m', lstopo or lspci output, NCCL's topology XML, or a saved scan")
	}
	if s.passedOver {
		f.lacks("after the first %d MiB of text that is not NCCL's, no matrix or topology dump was looked for",
			mostOutput>>20)
	}
	return nil
}

// readTarball reads a machine's topology and, from a sos report, its kernel log. Either is enough.
func (f *File) readTarball(r io.Reader) error {
	data, err := input.ReadRaw(r)
	if err != nil {
		return err
	}
	h, dumpErr := dump.Read(bytes.NewReader(data))
	if dumpErr == nil {
		section{File: f, name: f.name}.addDump(h)
	}
	logErr := f.readSosKernelLog(data)
	switch {
	case len(f.kinds) == 0:
		return dumpErr
	case dumpErr != nil:
		f.lacks("its topology was not read: %v", dumpErr)
	case logErr != nil:
		f.lacks("its kernel log was not searched: %v", logErr)
	}
	return nil
}

func (f *File) readSosKernelLog(tarball []byte) error {
	text, err := archive.SosKernelLog(tarball)
	if err != nil || text == nil {
		return err
	}
	log := File{name: "dmesg in " + f.name}
	if err := log.readText(bytes.NewReader(text)); err != nil {
		return err
	}
	f.kinds = append(f.kinds, log.kinds...)
	f.failures = log.failures
	return nil
}
