package history

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// server is one server in a history. It has several sets of labels if it moved, as a pod does.
type server struct {
	name   string
	labels []labels
	// memory holds the series by which it was found.
	memory []*series
}

func (s *server) owns(other *series) bool { return slices.ContainsFunc(s.labels, other.labels.agree) }

// choice is a --history-label. One without a name is the value of any label.
type choice struct{ name, value string }

func parseChoices(texts []string) (choices []choice, err error) {
	for _, text := range texts {
		c := choice{value: text}
		if name, value, found := strings.Cut(text, "="); found {
			c = choice{strings.TrimSpace(name), strings.Trim(value, `"`)}
		}
		if c.value == "" || c.name != "" && identifier.FindString(c.name) != c.name {
			return nil, fmt.Errorf("--history-label %s: write it as NAME=VALUE, like instance=cache-1:9121", units.Name(text))
		}
		choices = append(choices, c)
	}
	return choices, nil
}

func (c choice) admits(l labels) bool {
	for name, value := range l {
		// A legend has no names for its parts.
		if value == c.value && (c.name == "" || c.name == name) || name == nameLabel && (value == c.value || slices.Contains(strings.Fields(value), c.value)) {
			return true
		}
	}
	return len(l) == 0
}

// findServers groups the series of used memory by their labels, and keeps those that were chosen.
func findServers(all []*series, choices []choice) ([]*server, error) {
	memory := slices.DeleteFunc(slices.Clone(all), func(s *series) bool { return s.figure != used })
	if len(memory) == 0 {
		memory = slices.DeleteFunc(slices.Clone(all), func(s *series) bool { return s.figure != usedPercent })
	}
	if len(memory) == 0 {
		return nil, errors.New("the history has no used memory; add redis_memory_used_bytes, or BytesUsedForCache from CloudWatch")
	}
	var servers []*server
	byLabels := map[string]*server{}
	for _, s := range memory {
		id := fmt.Sprintf("%q", map[string]string(s.labels))
		if byLabels[id] == nil {
			byLabels[id] = &server{labels: []labels{s.labels}}
			servers = append(servers, byLabels[id])
		}
		byLabels[id].memory = append(byLabels[id].memory, s)
	}
	nameServers(servers)
	chosen := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool {
		return slices.ContainsFunc(choices, func(c choice) bool { return !c.admits(s.labels[0]) })
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no server in the history has those labels; --history-label can be %s", options(servers))
	}
	if len(choices) > 0 && followEachOther(chosen) {
		last := chosen[len(chosen)-1]
		for _, earlier := range chosen[:len(chosen)-1] {
			last.labels, last.memory = append(last.labels, earlier.labels...), append(last.memory, earlier.memory...)
		}
		return []*server{last}, nil
	}
	return chosen, nil
}

// followEachOther sorts the servers, and reports whether each ended before the next began.
func followEachOther(servers []*server) bool {
	slices.SortStableFunc(servers, func(a, b *server) int { return a.memory[0].first().Compare(b.memory[0].first()) })
	for i := 1; i < len(servers); i++ {
		a, b := servers[i-1].memory[0], servers[i].memory[0]
		if a.last().After(b.first()) || !a.first().Before(b.first()) || !a.last().Before(b.last()) {
			return false
		}
	}
	return true
}

// nameServers gives each the label that tells it from the others, as NAME=VALUE.
func nameServers(servers []*server) {
	usual := []string{"instance", "addr", "target", "pod", nameLabel}
	best, most := "", 0
	for _, name := range slices.Concat(usual, slices.Sorted(maps.Keys(servers[0].labels[0]))) {
		values := map[string]bool{}
		for _, s := range servers {
			if value := s.labels[0][name]; value != "" {
				values[value] = true
			}
		}
		if len(values) > most {
			best, most = name, len(values)
		}
	}
	for _, s := range servers {
		if value := s.labels[0][best]; value != "" {
			s.name = best + "=" + withoutCredentials(value)
		}
	}
}

// withoutCredentials drops the user and password of a label that is a URL.
func withoutCredentials(value string) string {
	scheme, rest, isURL := strings.Cut(value, "://")
	if !isURL {
		return value
	}
	return scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]
}

func options(servers []*server) string {
	var names []string
	for _, s := range servers {
		names = append(names, units.Name(cmp.Or(s.name, "(no label)")))
	}
	return units.FirstFew(8, names)
}

func errWhichServer(servers []*server) error {
	return fmt.Errorf("the history has %d servers; choose one with --history-label: %s", len(servers), options(servers))
}

// serverOf finds a node by its run id, or else by its address in a label. It is nil if there is none, or several.
func serverOf(node *diagnose.Evidence, servers []*server, all []*series) *server {
	byRunID := func(s *server) bool { return s.hasRunID(node, all) }
	hostOf := func(address string) string { return strings.Split(address, ":")[0] }
	by := func(part func(string) string) func(*server) bool {
		return func(s *server) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(s.labels[0])), func(value string) bool {
				value = withoutCredentials(value)
				return part(value[strings.LastIndex(value, "/")+1:]) == part(node.Source.Name[strings.LastIndex(node.Source.Name, "/")+1:])
			})
		}
	}
	for _, matches := range []func(*server) bool{byRunID, by(strings.ToLower), by(hostOf)} {
		if found := slices.DeleteFunc(slices.Clone(servers), func(s *server) bool { return !matches(s) }); len(found) == 1 {
			return found[0]
		}
	}
	return nil
}

func (s *server) hasRunID(node *diagnose.Evidence, all []*series) bool {
	return slices.ContainsFunc(all, func(info *series) bool {
		return info.figure == identity && node.Process.RunID.Value != "" && info.labels["run_id"] == node.Process.RunID.Value && s.owns(info)
	})
}
