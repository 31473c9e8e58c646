package rmemdiag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// KeysMatching is [Keys] for the keys that match a glob, in finer families and with a server's whole
// sample spent on them. Of a snapshot it gives the families that lie within the glob.
func KeysMatching(ctx context.Context, s *Source, pattern string, options ...Option) (*KeysReport, error) {
	if pattern == "" {
		return nil, errors.New("--pattern is empty; give a glob, like 'session:*'")
	}
	j, reading, err := s.examinePart(ctx, source.Part{Pattern: pattern}, options)
	if err != nil {
		return nil, err
	}
	var unsplit bool
	for _, node := range reading.Nodes {
		if node.Keyspace == nil || node.Keyspace.Part == pattern {
			continue
		}
		var straddling []string
		if node.Keyspace, straddling = node.Keyspace.Narrow(pattern); len(straddling) > 0 {
			unsplit = true
			node.Notes = append(node.Notes, "Left out, although some of its keys may match: "+units.FirstFew(3, straddling)+". This source holds whole families; give the server or an RDB file.")
		}
	}
	found := func(node *diagnose.Evidence) bool { return node.Keyspace != nil && len(node.Keyspace.Families) > 0 }
	if unsplit && !slices.ContainsFunc(reading.Nodes, found) {
		return nil, fmt.Errorf("this source holds whole families, and the keys that match %s would be a part of one; give the server or an RDB file, or a family's whole pattern", units.Name(diagnose.Name(pattern)))
	}
	if reading, err = j.forKeysReport(reading); err != nil {
		return nil, err
	}
	return j.describePart(reading), incomplete(reading)
}

// KeyInside says what one key is made of, in the first of its Evidence.Keyspace.Inside. If db is unknown
// and several databases have the key, that is the largest. A snapshot tells only what it holds of the key.
func KeyInside(ctx context.Context, s *Source, name diagnose.Name, db diagnose.Maybe[int], options ...Option) (*KeysReport, error) {
	j, reading, err := s.examinePart(ctx, source.Part{Pattern: glob.Escape(string(name)), Inside: diagnose.Known(name)}, options)
	if err != nil {
		return nil, err
	}
	var found []*diagnose.Evidence
	for _, node := range reading.Nodes {
		for _, inside := range insidesOf(node, name) {
			if db.Or(inside.Key.DB) == inside.Key.DB {
				own := *node
				own.Keyspace = &diagnose.Keyspace{Part: "*", Inside: []diagnose.Inside{inside}}
				found = append(found, &own)
			}
		}
	}
	if len(found) == 0 {
		return nil, missingKey(reading, name, db)
	}
	largest := slices.MaxFunc(found, func(a, b *diagnose.Evidence) int {
		return cmp.Compare(a.Keyspace.Inside[0].Key.Bytes, b.Keyspace.Inside[0].Key.Bytes)
	})
	if inside := &largest.Keyspace.Inside[0]; len(found) > 1 {
		inside.Limits = append(inside.Limits, fmt.Sprintf("This is the largest of %d keys of that name; --db, or naming one source, chooses another.", len(found)))
	}
	if reading, err = j.forKeysReport(source.Reading{Nodes: []*diagnose.Evidence{largest}}); err != nil {
		return nil, err
	}
	return j.describePart(reading), nil
}

func (s *Source) examinePart(ctx context.Context, part source.Part, options []Option) (*job, source.Reading, error) {
	j, err := s.settings.job(options)
	if err != nil {
		return nil, source.Reading{}, err
	}
	if j.baseline != nil {
		return nil, source.Reading{}, errors.New("--baseline compares all the keys; leave it out, or leave out --pattern and --inside")
	}
	j.request.Part, j.request.Sampling.Savings = part, !part.Inside.Known
	reading, err := s.examine(ctx, j)
	return j, reading, err
}

// describePart leaves out the rules that would take a part of the keys for all of them.
func (j *job) describePart(reading source.Reading) *KeysReport {
	rules := slices.DeleteFunc(j.config.Enabled(), func(rule *diagnose.Rule) bool {
		return rule.Scope != diagnose.EachNode || slices.Contains(rule.Needs, diagnose.NeedKeys)
	})
	options := j.config.Options
	options.Unrelated = reading.Unrelated
	report := diagnose.Run(rules, options, reading.Nodes...)
	j.assignOwners(report)
	return (*KeysReport)(report)
}

// insidesOf falls back on the keys that the evidence knows by name, if it was gathered without the question.
func insidesOf(node *diagnose.Evidence, name diagnose.Name) (insides []diagnose.Inside) {
	k := node.Keyspace
	if k == nil {
		return nil
	} else if len(k.Inside) > 0 {
		return k.Inside
	}
	keys := slices.Concat(k.Streams, k.Biggest)
	for i := range k.Families {
		keys = append(keys, k.Families[i].Examples...)
	}
	for _, key := range keys {
		if key.Name == name && !slices.ContainsFunc(insides, func(known diagnose.Inside) bool { return known.Key.DB == key.DB }) {
			insides = append(insides, contents.Outline(key, "This source holds the key's size, and not its elements; give the server or an RDB file."))
		}
	}
	return insides
}

func missingKey(reading source.Reading, name diagnose.Name, db diagnose.Maybe[int]) error {
	shown := units.Name(name)
	if db.Known {
		shown += fmt.Sprint(" in database ", db.Value)
	}
	for _, node := range reading.Nodes {
		switch {
		case node.Unreachable != "":
			return fmt.Errorf("the key %s was not found, but %s", shown, reading.Missed())
		case node.Keyspace == nil:
			return fmt.Errorf("cannot look inside %s: %s", shown, node.Missing(diagnose.NeedKeys))
		case node.Keyspace.Part != glob.Escape(string(name)):
			return fmt.Errorf("this source names only its largest keys and some examples, and %s is not among them; give the server or an RDB file", shown)
		}
	}
	return fmt.Errorf("there is no key %s; give a key's exact name, or a glob to --pattern", shown)
}
