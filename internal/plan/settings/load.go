package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/vmtopo/vmtopo/internal/base/input"
	"github.com/vmtopo/vmtopo/internal/base/list"
	"github.com/vmtopo/vmtopo/internal/base/paste"
)

// Flags holds the values given on the command line, by flag name.
type Flags map[string][]string

// Load reads the spec at path, if any, and lays flags over it. With an error it
// still returns every setting that was good, so that planning can report its
// problems at the same time.
func Load(path string, flags Flags, stdin io.Reader) (Options, error) {
	o := Options{SpecPath: path, Flags: flags}
	var problems []error
	if path != "" {
		problems = o.loadSpec(path, stdin)
	}
	o.dir = ""
	// The two are one choice, which a flag makes afresh.
	if flags["network"] != nil || flags["bridge"] != nil {
		o.Network, o.Bridge = "", ""
	}
	for _, s := range o.table() {
		if values := flags[s.Flag]; values != nil {
			if err := s.apply(values); err != nil {
				problems = append(problems, fmt.Errorf("--%s: %w", s.Flag, err))
			}
		}
	}
	o.Name = cmp.Or(o.Name, o.BaseName)
	files := []string{path, o.From, o.BasePath, o.PartitionsPath, o.ModuleIDsPath}
	if len(list.Common(files, []string{"-"})) > 1 {
		const text = "only one of -f, --from, --base, --partitions and --module-ids can read standard input"
		return o, errors.Join(append(problems, errors.New(text))...)
	}
	if o.PartitionsPath != "" {
		if err := o.loadPartitions(stdin); err != nil {
			problems = append(problems, fmt.Errorf("--partitions: %w", err))
		}
	}
	if o.BasePath != "" {
		var err error
		if o.Base, err = input.Load(o.BasePath, stdin); err != nil {
			problems = append(problems, fmt.Errorf("--base: %w", err))
		} else if o.Base == nil {
			o.Base = []byte{} // an empty file, as a failed dump leaves it, is a bad base, and not none
		}
	}
	return o, errors.Join(problems...)
}

func (s Setting) apply(values []string) error {
	if s.Shape != Repeated {
		values = []string{strings.TrimSpace(values[0])}
		if values[0] == "" {
			return errors.New("the value is empty; leave the setting out for its default")
		}
	}
	return s.set(values)
}

func (o *Options) loadSpec(path string, stdin io.Reader) []error {
	text, err := input.Load(path, stdin)
	if err != nil {
		return []error{fmt.Errorf("the spec: %w", err)}
	}
	if path != "-" {
		o.dir = filepath.Dir(path)
	}
	problems := o.parse(paste.Unwrap(text))
	for i, err := range problems {
		problems[i] = fmt.Errorf("%s: %w", input.Name(path), err)
	}
	return problems
}
