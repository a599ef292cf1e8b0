// Package capture scans a machine that has a shell but no vmtopo. It runs
// templates/capture.sh there, and reads the output as that machine's sysfs.
package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/vmtopo/vmtopo/hostscan"
	"github.com/vmtopo/vmtopo/internal/base/memfs"
	"github.com/vmtopo/vmtopo/internal/base/shellword"
	"github.com/vmtopo/vmtopo/internal/base/termtext"
	"github.com/vmtopo/vmtopo/internal/machine/shell"
	"github.com/vmtopo/vmtopo/templates"
)

const (
	timeLimit = 10 * time.Minute // for a guest under nested emulation
	sizeLimit = 64 << 20         // a function takes about 6 KiB
)

// Scan reads the machine behind runner, and changes nothing on it.
func Scan(ctx context.Context, runner shell.Runner) (*hostscan.Host, error) {
	h, err := scan(ctx, runner, "/")
	if err != nil {
		return nil, fmt.Errorf("cannot scan %s: %w", runner.Name(), err)
	}
	return h, nil
}

func scan(ctx context.Context, runner shell.Runner, root string) (*hostscan.Host, error) {
	script, err := templates.Files.ReadFile("capture.sh")
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("set -- %s\n%s", shellword.Quote(root), script)
	result, err := runner.Run(ctx, shell.Script{Text: text, Timeout: timeLimit, MaxOutput: sizeLimit})
	if err != nil {
		return nil, err
	}
	if result.Status != 0 {
		return nil, untrustedf("the capture script ended with status %d: %s", result.Status, result.Stderr)
	}
	tree, err := parse(result.Stdout)
	if err != nil {
		return nil, untrustedf("%v", err)
	}
	h, err := hostscan.ReadFS(tree)
	if err != nil {
		return nil, untrustedf("%v", err)
	}
	return h, nil
}

// untrustedf formats an error that quotes the other machine.
func untrustedf(format string, args ...any) error {
	return fmt.Errorf("%.500s", termtext.Line(fmt.Sprintf(format, args...)))
}

// The format is described in templates/capture.sh.
const (
	titleStart = "\n==> "
	titleEnd   = " <==\n"
	opening    = titleStart + "@vmtopo-capture 1" + titleEnd
	closing    = titleStart + "@end" + titleEnd
)

// maxRebuilt bounds the configuration spaces that are built from a few bytes of dump each.
const maxRebuilt = 1 << 14

type parser struct {
	tree    *memfs.FS
	rebuilt int
}

func parse(dump []byte) (*memfs.FS, error) {
	dump, ok := bytes.CutPrefix(dump, []byte(opening))
	if !ok {
		return nil, errors.New("the output is not a capture of version 1")
	}
	dump, ok = bytes.CutSuffix(dump, []byte(closing))
	if !ok {
		return nil, errors.New("the capture is cut off")
	}
	p := parser{tree: memfs.New()}
	for record := range bytes.SplitSeq(dump, []byte(titleStart)) {
		if len(record) == 0 {
			continue
		}
		title, content, ok := bytes.Cut(record, []byte(titleEnd))
		if !ok {
			return nil, fmt.Errorf("the capture has a broken title: %.80q", record)
		}
		if err := p.add(string(title), content); err != nil {
			return nil, fmt.Errorf("the capture is malformed at %.200s: %w", title, err)
		}
	}
	return p.tree, nil
}

func (p *parser) add(title string, content []byte) error {
	if !strings.HasPrefix(title, "@") {
		// head prints the title of a file that opens but then fails to be read.
		if title == "/dev/null" || path.Base(title) == "vpd" && len(content) == 0 {
			return nil
		}
		return p.tree.WriteFile(title, content)
	}
	switch kind, name, _ := strings.Cut(title, " "); kind {
	case "@link":
		if err := p.tree.Symlink(strings.TrimSpace(string(content)), name); err != nil {
			return err
		}
		return p.tree.MkdirAll(name)
	case "@exists":
		return p.tree.MkdirAll(name)
	case "@header":
		return p.addConfig(name, content, padHeader)
	case "@registers":
		return p.addConfig(name, content, placeRegisters)
	default:
		return fmt.Errorf("unknown record %.40q", kind)
	}
}

func (p *parser) addConfig(name string, content []byte, rebuild func([]byte) ([]byte, error)) error {
	p.rebuilt++
	if p.rebuilt > maxRebuilt {
		return fmt.Errorf("more than %d functions are on root buses", maxRebuilt)
	}
	space, err := rebuild(content)
	if err != nil {
		return err
	}
	return p.tree.WriteFile(name, space)
}

// padHeader ends the capability list at its first entry. The kernel has found no
// PCI Express capability in it, and a scan looks for no other.
func padHeader(header []byte) ([]byte, error) {
	const headerSize, conventionalSize = 64, 256
	if len(header) < headerSize {
		return header, nil
	}
	space := make([]byte, conventionalSize)
	copy(space, header[:headerSize])
	return space, nil
}

// placeRegisters ends the space after the last register that could be read, so
// that one which was cut short stays so.
func placeRegisters(lines []byte) ([]byte, error) {
	space, end := make([]byte, 4096), 0
	for line := range strings.Lines(string(lines)) {
		offset, values, _ := strings.Cut(strings.TrimSpace(line), " ")
		if offset == "" {
			continue
		}
		at, err := strconv.Atoi(offset)
		for value := range strings.FieldsSeq(values) {
			b, errValue := strconv.ParseUint(value, 10, 8)
			if err != nil || errValue != nil || at < 0 || at >= len(space) {
				return nil, fmt.Errorf("%.40q is not a register", line)
			}
			space[at] = byte(b)
			at++
			end = max(end, at)
		}
	}
	return space[:end], nil
}
