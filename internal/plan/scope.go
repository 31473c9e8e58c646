package plan

import (
	"math"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/redis/library"
)

// Jitter is how much shorter a new TTL can be, so that keys which get it together do not expire together.
func Jitter(seconds int64) int64 {
	if seconds < 20 {
		return 0
	}
	return seconds / 10
}

// Spared lists the patterns whose keys a family's glob matches although they are another family's, or must be kept.
func Spared(pattern string, mustKeep []string, keyspaces ...*diagnose.Keyspace) []string {
	var others, spared []string
	for _, k := range keyspaces {
		// A glob that is no family's stands for all that it matches, as it does when its risk is judged.
		if k != nil && k.Family(pattern) != nil && !glob.Wordless(pattern) {
			others = append(others, k.Exceptions(pattern)...)
		}
	}
	for _, other := range append(others, mustKeep...) {
		if glob.Overlap(pattern, other) && !slices.ContainsFunc(spared, func(have string) bool { return glob.Covers(have, other) }) {
			spared = append(spared, other)
		}
	}
	return spared
}

// onKeys says which keys a change is for, and how many of them it should touch.
func (m maker) onKeys(c diagnose.Change) Change {
	change := Change{Kind: c.Kind, Key: c.Key, Link: c.Link, Group: c.Group, Keep: c.Keep, Seconds: int64(math.Ceil(c.Duration.Seconds()))}
	switch {
	case c.Kind == diagnose.ReclaimExpired:
		for _, db := range m.total.Databases.Or([]diagnose.Database{{}}) {
			if db.WithTTL.Or(1) > 0 {
				change.Databases = append(change.Databases, db.Index)
			}
		}
	case c.Key.Known:
		m.onOneKey(&change, c)
	default:
		m.onFamily(&change, c)
	}
	if len(change.Databases) == 0 {
		change.Databases = []int{0}
	}
	if c.NeedsWriter() {
		change.JitterSeconds = Jitter(change.Seconds)
	}
	return change
}

func (m maker) onOneKey(change *Change, c diagnose.Change) {
	change.Databases, change.Keys, change.FamilyKeys = []int{c.DB}, diagnose.Exactly(1), diagnose.Exactly(1)
	change.NeedsGroup = c.Kind == diagnose.TrimStream && c.Removes == diagnose.ProvedDead
	if c.Kind != diagnose.DeleteKey {
		change.Type = "stream"
	}
	if m.total.Keyspace == nil {
		return
	}
	for _, key := range slices.Concat(m.total.Keyspace.Biggest, m.total.Keyspace.Streams) {
		if key.Name != c.Key.Value || key.DB != c.DB {
			continue
		}
		stream := key.Stream.Value
		change.Type, change.NeedsGroup = key.Type, change.NeedsGroup || c.Kind == diagnose.TrimStream && stream.Groups > 0
		if stream.Detail != nil && c.Kind == diagnose.DropGroup {
			if i := slices.IndexFunc(stream.Detail.Groups, func(g diagnose.StreamGroup) bool { return g.Name == c.Group }); i >= 0 {
				change.DeliveredMillis = diagnose.Known(stream.Detail.Groups[i].Delivered)
			}
		}
	}
}

func (m maker) onFamily(change *Change, c diagnose.Change) {
	keyspaces := []*diagnose.Keyspace{m.total.Keyspace}
	for _, node := range m.nodes {
		keyspaces = append(keyspaces, node.Evidence.Keyspace)
	}
	mustKeep, _ := m.Report.Roles.Declared()
	spare := Spared(c.Pattern, mustKeep, keyspaces...)
	for _, pattern := range spare {
		change.Spare = append(change.Spare, diagnose.Name(pattern))
	}
	f := m.total.Keyspace.Family(c.Pattern)
	change.Pattern, change.Inferred = diagnose.Name(c.Pattern), f != nil && !f.IsCatchAll() && !slices.Contains(m.total.Keyspace.Patterns, c.Pattern)
	var types []string
	for _, k := range keyspaces[1:] {
		for i := range k.Families {
			f := &k.Families[i]
			if !glob.Overlap(c.Pattern, f.Pattern) || slices.ContainsFunc(spare, func(spared string) bool { return glob.Covers(spared, f.Pattern) }) ||
				f.Pattern != c.Pattern && k.Family(c.Pattern) != nil && !glob.Wordless(c.Pattern) {
				continue
			}
			all, touched := f.Keys, touchedIn(f, change)
			if !glob.Covers(c.Pattern, f.Pattern) {
				all.Low, touched.Low = 0, 0
			}
			change.FamilyKeys, change.Keys = change.FamilyKeys.Plus(all), change.Keys.Plus(touched)
			change.Databases = append(change.Databases, f.Databases...)
			for _, t := range f.Types {
				types = append(types, t.Type)
			}
		}
	}
	change.Databases = slices.Compact(slices.Sorted(slices.Values(change.Databases)))
	// A queue can be named like the jobs beside it, and be missed by a sample or be empty just then.
	if types = slices.Compact(slices.Sorted(slices.Values(types))); len(types) == 1 && slices.Contains([]string{"string", "hash", "list", "set", "zset", "stream"}, types[0]) {
		change.Type = types[0]
	}
	references := m.total.Keyspace.References
	switch c.Kind {
	case diagnose.TrimStream:
		change.Type, change.NeedsGroup = "stream", true
	case diagnose.PruneMembers:
		if i := slices.IndexFunc(references, func(r diagnose.Reference) bool { return r.Link == c.Link }); i >= 0 {
			change.Type, change.Databases = references[i].Type, []int{references[i].DB}
		}
	case diagnose.DeleteOrphans:
		change.ListedIn, _ = Listers(m.total.Keyspace, c)
	}
}

// touchedIn estimates how many of a family's keys a change touches.
func touchedIn(f *diagnose.Family, c *Change) diagnose.Estimate {
	atLeast := func(h diagnose.Histogram) diagnose.Estimate {
		// A bucket is a quarter of its value wide, and a sampled key stands for many.
		weight := float64(f.Keys.Value) / float64(max(f.Sampled, 1))
		value, low, high := h.AtLeast(c.Seconds).Keys, h.AtLeast(c.Seconds*5/4).Keys, h.AtLeast(c.Seconds*4/5).Keys
		margin := int64(2*math.Sqrt(float64(high)*max(weight-1, 0)) + 3*max(weight-1, 0))
		return diagnose.Estimate{Value: value, Low: max(low-margin, 0), High: max(min(high+margin, f.Keys.High), value)}
	}
	switch c.Kind {
	case diagnose.AddTTL:
		return f.NoTTLKeys
	case diagnose.CapTTL:
		return f.NoTTLKeys.Plus(atLeast(f.TTL))
	case diagnose.ShortenTTL:
		return atLeast(f.TTL)
	case diagnose.DeleteIdle:
		if len(f.Idle) > 0 {
			return atLeast(f.Idle)
		}
	case diagnose.DeleteOrphans, diagnose.AddJitter:
		return diagnose.Estimate{Value: f.Keys.Value, High: f.Keys.High}
	}
	return f.Keys
}

// Listers names the collections that can list the keys of a change to orphans. It reports whether that
// is all of them, and each can be asked quickly enough whether it lists a key.
func Listers(k *diagnose.Keyspace, c diagnose.Change) (names []diagnose.Name, complete bool) {
	// A list is searched from one end.
	const longestList = 20_000
	for _, r := range k.References {
		// A queue whose jobs have no log yet still speaks for the logs that they are about to get.
		direct := slices.Contains(r.Families, c.Pattern)
		if !direct && !r.Link.SameIDs(c.Link) {
			continue
		}
		f := k.Family(r.Link.Collections)
		if f == nil || int64(len(f.Examples)) < f.Keys.High || r.Tested == 0 || r.Scattered || r.Type == "list" && r.Members > longestList ||
			r.Link.Prefix != c.Link.Prefix || r.Link.Suffix != c.Link.Suffix && direct || r.Link.Shared > 0 || r.Link.Wrapping != "" {
			return nil, false
		}
		for _, key := range f.Examples {
			names = append(names, withOtherStages(string(key.Name))...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), len(names) > 0
}

// withOtherStages adds jobs:active and its like to jobs:pending. A stage that is empty now has no key
// to be seen by, and can hold a job by the time that the plan is applied.
func withOtherStages(name string) []diagnose.Name {
	all, stages := []diagnose.Name{diagnose.Name(name)}, library.StageWords()
	if stem := name[:strings.LastIndexAny(name, ":._-/")+1]; slices.Contains(stages, name[len(stem):]) {
		for _, stage := range stages {
			all = append(all, diagnose.Name(stem+stage))
		}
	}
	return all
}
