package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/xrash/smetrics"
	"go.yaml.in/yaml/v3"

	"github.com/vmtopo/vmtopo/internal/base/list"
)

const (
	version     = "1"
	maxSpecSize = 1 << 20
)

// parse walks the document's nodes. That keeps each value as it was typed, where
// decoding would read the address 17:00.0 or the version 9.10 as a number, and
// never expands aliases within aliases.
func (o *Options) parse(text []byte) []error {
	root, err := document(text)
	if err != nil {
		return []error{err}
	}
	var problems []error
	seen := map[string]int{}
	for i := 0; i < len(root.Content); i += 2 {
		key, value := root.Content[i], root.Content[i+1]
		if key.Value == "version" && value.Value != version {
			return []error{fmt.Errorf("line %d: the spec has version %q, and this vmtopo reads version %s",
				key.Line, value.Value, version)}
		}
		if first, repeated := seen[key.Value]; repeated {
			problems = append(problems, fmt.Errorf("line %d: %s is already set on line %d; keep one",
				key.Line, key.Value, first))
			continue
		}
		seen[key.Value] = key.Line
		if err := o.setKey(key.Value, value); err != nil {
			problems = append(problems, fmt.Errorf("line %d: %w", key.Line, err))
		}
	}
	if seen["version"] == 0 {
		problems = append(problems, errors.New(`the spec has no version; begin it with "version: `+version+`"`))
	}
	return problems
}

func document(text []byte) (*yaml.Node, error) {
	if len(text) > maxSpecSize {
		return nil, fmt.Errorf("the spec is larger than the limit of %d MiB", maxSpecSize>>20)
	}
	var doc, next yaml.Node
	dec := yaml.NewDecoder(bytes.NewReader(text))
	if err := dec.Decode(&doc); err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	if len(doc.Content) == 0 || doc.Content[0].Kind != yaml.MappingNode {
		return nil, errors.New(`a spec is a list of "key: value" lines that begins with "version: ` + version + `"`)
	}
	if err := dec.Decode(&next); !errors.Is(err, io.EOF) && (err != nil || next.Content[0].Tag != "!!null") {
		return nil, errors.New("the file holds more than one YAML document; keep one guest in each")
	}
	return doc.Content[0], nil
}

func (o *Options) setKey(key string, value *yaml.Node) error {
	setting, known := list.Find(o.table(), func(s Setting) bool { return s.Key() == key })
	switch {
	case key == "version":
		return nil
	case !known:
		return fmt.Errorf("there is no key %q; %s", key, suggest(key))
	case value.Tag == "!!null":
		return fmt.Errorf("%s has no value; give one, or leave the key out for its default", key)
	}
	items := []*yaml.Node{value}
	if resolved(value).Kind == yaml.SequenceNode && setting.Shape == Repeated {
		items = resolved(value).Content
	}
	var values []string
	size := 0
	for _, item := range items {
		if item = resolved(item); item.Kind != yaml.ScalarNode {
			return fmt.Errorf("%s takes plain values, not a nested list or map", key)
		}
		if size += len(item.Value); size > maxSpecSize {
			return fmt.Errorf("%s: its aliases expand beyond the limit of %d MiB", key, maxSpecSize>>20)
		}
		values = append(values, item.Value)
	}
	if err := setting.apply(values); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

func resolved(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func suggest(key string) string {
	keys := append([]string{"version"}, list.Map(List(), Setting.Key)...)
	distance := func(k string) int {
		return smetrics.WagnerFischer(strings.ToLower(key[:min(len(key), 64)]), k, 1, 1, 1)
	}
	if best := slices.MinFunc(keys, func(a, b string) int { return distance(a) - distance(b) }); distance(best) <= 2 {
		return fmt.Sprintf("did you mean %q?", best)
	}
	return "the keys are " + strings.Join(keys, ", ")
}
