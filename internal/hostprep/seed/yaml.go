package seed

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// parseYAML returns the root of text's one document, or nil if that is empty. It refuses
// what cloud-init would drop in whole or in part. It decodes no value, so no error quotes a secret.
func parseYAML(text string) (*yaml.Node, error) {
	var documents []*yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		document := &yaml.Node{}
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, fmt.Errorf("it is not valid YAML: %s; look for tabs, non-breaking spaces and missing quotes",
				strings.TrimPrefix(err.Error(), "yaml: "))
		}
		documents = append(documents, document)
	}
	if len(documents) > 1 {
		return nil, fmt.Errorf("line %d starts a second YAML document, and cloud-init takes one; remove the ---",
			documents[1].Line)
	}
	if len(documents) == 0 || documents[0].Content[0].Tag == "!!null" {
		return nil, nil
	}
	root := documents[0].Content[0]
	return root, checkNode(root)
}

func checkNode(node *yaml.Node) error {
	if strings.HasPrefix(node.Tag, "!") && !strings.HasPrefix(node.Tag, "!!") {
		return fmt.Errorf("line %d has a value that starts with !, which YAML takes for a tag; quote it", node.Line)
	}
	lines := map[string]int{}
	for key := range entries(node) {
		if strings.HasPrefix(key.Value, "\u00a0") {
			return fmt.Errorf("line %d is indented with non-breaking spaces; use plain ones", key.Line)
		}
		if first, repeated := lines[key.Value]; repeated && key.Tag == "!!str" {
			return fmt.Errorf("lines %d and %d both set %q, and cloud-init would drop the first; join them",
				first, key.Line, key.Value)
		}
		lines[key.Value] = key.Line
	}
	for _, child := range node.Content {
		if err := checkNode(child); err != nil {
			return err
		}
	}
	return nil
}

// entries yields the keys and values of a mapping, and nothing for any other node or for nil.
func entries(node *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i < len(node.Content); i += 2 {
			if !yield(node.Content[i], node.Content[i+1]) {
				return
			}
		}
	}
}

func lookup(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range entries(mapping) {
		if key.Value == name {
			return value
		}
	}
	return nil
}
