// Package config reads rmemdiag.yaml: a team's thresholds, waivers, families, owners and budgets.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules"
)

const (
	version  = "1"
	maxBytes = 1 << 20
)

// Config is what a config file asks for. The zero Config asks for the defaults.
type Config struct {
	// Rules is for the rules. The caller adds Budgets.Baseline.
	Rules rules.Config
	// Options holds the severities, the waivers that have not ended, and the keys declared a cache.
	Options diagnose.Options
	// Off lists the ids of the rules that are turned off.
	Off []string
	// Patterns are the families for the census: the user's own and those of the budgets.
	Patterns []string
	// Owners are the teams, in the order of the file.
	Owners diagnose.Owners
	// Assume holds NAME=VALUE pairs, to come before those of the command line.
	Assume []string
	// Notes are for the report, a sentence each.
	Notes []string
}

// Enabled returns the rules that are not turned off.
func (c *Config) Enabled() []*diagnose.Rule {
	return slices.DeleteFunc(rules.All(c.Rules), func(rule *diagnose.Rule) bool { return slices.Contains(c.Off, rule.ID) })
}

// Load reads a config file. Waivers are judged as of now.
func Load(path string, now time.Time) (*Config, error) {
	opened, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	defer func() { _ = opened.Close() }()
	text, err := io.ReadAll(io.LimitReader(opened, maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the config file: %w", err)
	}
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s: a config file can be at most %s", path, units.Bytes(maxBytes))
	}
	file, err := parse(text, now)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func parse(text []byte, now time.Time) (*Config, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var documents []*yaml.Node
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(err, text)
		}
		if root := document.Content[0]; !isEmpty(root) {
			documents = append(documents, root)
		}
	}
	switch len(documents) {
	case 0:
		return &Config{}, nil
	case 1:
		p := parser{now: now}
		return &p.Config, p.file(documents[0])
	}
	return nil, errorAt(documents[1], "a second YAML document starts here; remove the --- above it")
}

// syntaxError adds the usual cause, and a line number where the library gives none.
func syntaxError(err error, text []byte) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if _, anchor, found := strings.Cut(message, "unknown anchor '"); found && !strings.HasPrefix(message, "line") {
		anchor, _, _ = strings.Cut(anchor, "'")
		message = fmt.Sprintf("line %d: %s", lineOf(text, "*"+anchor), message)
	} else if !strings.HasPrefix(message, "line") && !strings.Contains(message, "UTF") && !strings.Contains(message, "control char") {
		message = "line 1: " + message
	}
	return fmt.Errorf("%s; save it as UTF-8, indent with spaces, and put quotes around a pattern that starts with * or {", message)
}

func lineOf(text []byte, part string) int {
	before, _, _ := bytes.Cut(text, []byte(part))
	return bytes.Count(before, []byte("\n")) + 1
}
