package explain

import (
	"bytes"
	"io"

	"github.com/vmtopo/vmtopo/hostscan/dump"
	"github.com/vmtopo/vmtopo/internal/base/archive"
	"github.com/vmtopo/vmtopo/internal/base/exit"
	"github.com/vmtopo/vmtopo/internal/base/input"
)

// readTarball reads a machine's topology and, from a sos report, its kernel log. Either is enough.
func readTarball(name string, r io.Reader) (File, error) {
	data, err := input.ReadRaw(r)
	if err != nil {
		return File{}, exit.Inputf("%s: %w", name, err)
	}
	f := File{name: name}
	h, noDump := dump.Read(bytes.NewReader(data))
	if noDump == nil {
		f.addDump(h)
	}
	noLog := f.readSosKernelLog(data)
	switch {
	case len(f.kinds) == 0:
		return File{}, exit.Inputf("%s: %w", name, noDump)
	case noDump != nil:
		f.lacks("its topology was not read: %v", noDump)
	case noLog != nil:
		f.lacks("its kernel log was not searched: %v", noLog)
	}
	return f, nil
}

func (f *File) readSosKernelLog(tarball []byte) error {
	text, err := archive.SosKernelLog(tarball)
	if err != nil || text == nil {
		return err
	}
	log, err := Read("dmesg in "+f.name, text)
	if err != nil {
		return err
	}
	f.kinds = append(f.kinds, log.kinds...)
	f.failures = log.failures
	return nil
}
