package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// This file walks YAML nodes, so that every error has the line that caused it.

type visitor func(*yaml.Node) error

func errorAt(node *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", node.Line, fmt.Sprintf(format, args...))
}

func isEmpty(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// scalar visits one value.
func scalar(use func(text string) error) visitor {
	return func(node *yaml.Node) error {
		switch node = resolve(node); {
		case node.Kind != yaml.ScalarNode:
			return errorAt(node, "expected one value; put quotes around one that starts with { or [, or ends with a colon")
		case isEmpty(node) || node.Value == "" && node.Style == 0:
			return errorAt(node, "a value is missing")
		}
		if err := use(node.Value); err != nil {
			return errorAt(node, "%v", err)
		}
		return nil
	}
}

// list visits each item. One item may stand for a list of one.
func list(item visitor) visitor {
	return func(node *yaml.Node) error {
		if node = resolve(node); isEmpty(node) {
			return nil
		} else if node.Kind != yaml.SequenceNode {
			return item(node)
		}
		for _, child := range node.Content {
			if err := item(child); err != nil {
				return err
			}
		}
		return nil
	}
}

// mapping visits each value with the visitor for its name. The noun says what the names are.
// With no known names, any will do.
func mapping(noun string, known []string, value func(name string) visitor) visitor {
	return func(node *yaml.Node) error {
		if node = resolve(node); isEmpty(node) {
			return nil
		} else if node.Kind != yaml.MappingNode {
			return errorAt(node, "expected lines of the form \"%s: value\", with a space after the colon", noun)
		}
		seen := map[string]int{}
		for pair := range slices.Chunk(node.Content, 2) {
			name := pair[0]
			if err := checkName(noun, name.Value, known); err != nil {
				return errorAt(name, "%v", err)
			}
			if line, repeated := seen[name.Value]; repeated {
				return errorAt(name, "%s is already given on line %d", name.Value, line)
			}
			seen[name.Value] = name.Line
			if err := value(name.Value)(pair[1]); err != nil {
				return err
			}
		}
		return nil
	}
}

// fields is a mapping with fixed names.
func fields(noun string, visitors map[string]visitor) visitor {
	return mapping(noun, slices.Sorted(maps.Keys(visitors)), func(name string) visitor { return visitors[name] })
}

// listedBy says where to find the names that are too many for one line.
var listedBy = map[string]string{
	"rule":      `"rmemdiag explain" lists them all`,
	"threshold": `"rmemdiag explain RULE" lists those of a rule`,
	"owner":     "the names are those under owners",
	"setting":   "the names are those of redis.conf",
}

// checkName suggests what an unknown name was meant to be.
func checkName(noun, name string, known []string) error {
	if known == nil || slices.Contains(known, name) {
		return nil
	}
	const fitsOnALine, longest = 12, 100
	typed := strings.ToLower(name[:min(len(name), longest)])
	away := func(name string) int { return distance(typed, strings.ToLower(name)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return away(a) - away(b) })
	unknown := fmt.Sprintf("unknown %s %q", noun, strings.Trim(units.Name(name), `"`))
	switch {
	case away(nearest) <= max(2, len(typed)/3):
		return fmt.Errorf("%s; did you mean %s?", unknown, nearest)
	case len(known) <= fitsOnALine:
		return fmt.Errorf("%s; use one of %s", unknown, strings.Join(known, ", "))
	}
	return fmt.Errorf("%s; the nearest is %s, and %s", unknown, nearest, listedBy[noun])
}

// distance counts the edits that turn one word into another.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
