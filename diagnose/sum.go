package diagnose

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// Sum adds up the evidence of the reachable nodes. A figure that one of them lacks is unknown, and so
// is a setting on which they differ, but for maxmemory, which adds up.
func Sum(nodes ...*Evidence) *Evidence {
	reached := slices.DeleteFunc(slices.Clone(nodes), func(e *Evidence) bool { return e.Unreachable != "" })
	if len(reached) == 0 {
		sum := &Evidence{}
		if len(nodes) > 0 {
			sum.Source = nodes[0].Source
		}
		return sum
	}
	first := reached[0]
	sum := &Evidence{
		Source: first.Source, Taken: first.Taken, Process: first.Process, Memory: first.Memory, Settings: first.Settings,
		Counters: first.Counters, Rates: first.Rates, Clients: first.Clients, Replication: first.Replication, Persistence: first.Persistence,
		Databases: Maybe[[]Database]{Known: true}, Keyspace: sumKeyspaces(reached), Readings: sumSeries(reached),
		KeySummary: sumSummaries(reached), OtherMemory: sumOtherMemory(reached),
	}
	if len(nodes) > 1 {
		sum.Source.Name = fmt.Sprintf("%s and %d more", first.Source.Name, len(nodes)-1)
	} else {
		sum.Commands, sum.SlowLog = first.Commands, first.SlowLog
	}
	for i, node := range reached {
		if i > 0 {
			sum.addFigures(node)
		}
		sum.addDatabases(node.Databases)
		sum.Footprint = sum.Footprint.plus(node.Footprint)
		sum.Partial = cmp.Or(sum.Partial, node.Partial)
		sum.Assumed = appendNew(sum.Assumed, node.Assumed...)
		sum.Notes = appendNew(sum.Notes, node.Notes...)
		for need, reason := range node.Gaps {
			sum.Lack(need, reason)
		}
	}
	if sum.Keyspace != nil && len(reached) < len(nodes) {
		sum.Keyspace.Exact, sum.Keyspace.AllNamesSeen, sum.Keyspace.AllSized = false, false, false
	}
	return sum
}

func (e *Evidence) addFigures(node *Evidence) {
	if e.Source.Release() != node.Source.Release() {
		e.Source.Version = ""
	}
	combine(&e.Memory, node.Memory, addField)
	combine(&e.Counters, node.Counters, addField)
	combine(&e.Rates, node.Rates, addField)
	combine(&e.Clients, node.Clients, addField)
	// Ratios do not add up, and nodes can share a host.
	unknown := Maybe[float64]{}
	e.Memory.FragRatio, e.Memory.FragmentationRatio, e.Counters.StalePercent = unknown, unknown, unknown
	e.Memory.TotalSystem, e.Clients.Largest = Maybe[int64]{}, Maybe[[]Client]{}

	own, theirs := e.Settings.MaxMemory, node.Settings.MaxMemory
	combine(&e.Settings, node.Settings, keepEqualField)
	combine(&e.Process, node.Process, keepEqualField)
	combine(&e.Replication, node.Replication, keepEqualField)
	combine(&e.Persistence, node.Persistence, keepEqualField)
	if own.Value > 0 && theirs.Value > 0 {
		e.Settings.MaxMemory = Known(own.Value + theirs.Value)
	}
}

// combine applies an operation to each pair of fields, so that a new figure is never forgotten here.
func combine[T any](into *T, other T, operation func(into, other reflect.Value)) {
	own, theirs := reflect.ValueOf(into).Elem(), reflect.ValueOf(other)
	for i := range own.NumField() {
		operation(own.Field(i), theirs.Field(i))
	}
}

func addField(into, other reflect.Value) {
	switch own := into.Addr().Interface().(type) {
	case *Maybe[int64]:
		*own = addKnown(*own, other.Interface().(Maybe[int64]))
	case *Maybe[float64]:
		*own = addKnown(*own, other.Interface().(Maybe[float64]))
	}
}

func keepEqualField(into, other reflect.Value) {
	if !into.Equal(other) {
		into.SetZero()
	}
}

func addKnown[T int64 | float64](a, b Maybe[T]) Maybe[T] {
	if !a.Known || !b.Known {
		return Maybe[T]{}
	}
	return Known(a.Value + b.Value)
}

func (e *Evidence) addDatabases(databases Maybe[[]Database]) {
	if !e.Databases.Known || !databases.Known {
		e.Databases = Maybe[[]Database]{}
		return
	}
	for _, db := range databases.Value {
		sum := &e.Databases.Value
		if i, found := slices.BinarySearchFunc(*sum, db, func(a, b Database) int { return cmp.Compare(a.Index, b.Index) }); found {
			(*sum)[i] = Database{Index: db.Index, Keys: (*sum)[i].Keys + db.Keys, WithTTL: addKnown((*sum)[i].WithTTL, db.WithTTL), WithFieldTTLs: addKnown((*sum)[i].WithFieldTTLs, db.WithFieldTTLs)}
		} else {
			*sum = slices.Insert(*sum, i, db)
		}
	}
}

// Nodes are examined at the same time, so the seconds do not add up.
func (f Footprint) plus(other Footprint) Footprint {
	return Footprint{max(f.Seconds, other.Seconds), f.Commands + other.Commands, f.Reclaimed + other.Reclaimed, f.Hits + other.Hits, f.Evicted + other.Evicted}
}

// sumKeyspaces is nil unless the keys of every node were looked at.
func sumKeyspaces(nodes []*Evidence) *Keyspace {
	var parts []*Keyspace
	for _, node := range nodes {
		if node.Keyspace == nil {
			return nil
		}
		parts = append(parts, node.Keyspace)
	}
	none := Known(Estimate{})
	sum := &Keyspace{Exact: true, AllNamesSeen: true, AllNamesRead: true, AllSized: true, ExpiredKeys: none, ExpiredBytes: none, Families: []Family{}, Patterns: parts[0].Patterns}
	sum.Claims = sharedClaims(parts)
	for _, part := range parts {
		if !slices.Equal(sum.Patterns, part.Patterns) {
			sum.Patterns = nil
		}
		sum.addTotals(part)
		for _, f := range part.Families {
			pattern := sharedPattern(f.Pattern, part, parts)
			if sum.Family(pattern) == nil {
				sum.Families = append(sum.Families, Family{Pattern: pattern})
			}
			sum.Family(pattern).add(&f)
		}
	}
	sum.order()
	return sum
}

// sharedPattern lines a family up with the other nodes'. A part that varies across the cluster can be
// constant on one node, as a hash tag is, and that node then names the family more narrowly.
func sharedPattern(pattern string, own *Keyspace, parts []*Keyspace) string {
	if slices.Contains(own.Patterns, pattern) || !slices.ContainsFunc(parts, func(k *Keyspace) bool { return k.Family(pattern) == nil }) {
		return pattern
	}
	for _, part := range parts {
		for i := range part.Families {
			general := part.Families[i].Pattern
			if part != own && part.Family(pattern) == nil && glob.Narrows(pattern, general) && own.Family(general) == nil {
				return general
			}
		}
	}
	return pattern
}

func (k *Keyspace) addTotals(part *Keyspace) {
	k.Exact, k.AllNamesSeen = k.Exact && part.Exact, k.AllNamesSeen && part.AllNamesSeen
	k.SizesGuessed = k.SizesGuessed || part.SizesGuessed
	k.Part, k.FieldsUnread = part.Part, k.FieldsUnread || part.FieldsUnread
	k.SearchCutShort, k.SearchSeconds = k.SearchCutShort || part.SearchCutShort, max(k.SearchSeconds, part.SearchSeconds)
	k.AllSized = k.AllSized && (part.AllSized || part.Exact)
	k.AllNamesRead = k.AllNamesRead && (part.AllNamesRead || part.AllNamesSeen)
	k.HiddenKeys += part.HiddenKeys
	k.HiddenPatterns = appendNew(k.HiddenPatterns, part.HiddenPatterns...)
	k.Sampled += part.Sampled
	k.NamesSeen += part.NamesSeen
	k.Keys, k.Bytes = k.Keys.Plus(part.Keys), k.Bytes.Plus(part.Bytes)
	k.NoTTLKeys, k.NoTTLBytes = k.NoTTLKeys.Plus(part.NoTTLKeys), k.NoTTLBytes.Plus(part.NoTTLBytes)
	k.ExpiredKeys, k.ExpiredBytes = addEstimates(k.ExpiredKeys, part.ExpiredKeys), addEstimates(k.ExpiredBytes, part.ExpiredBytes)
	k.Biggest = append(k.Biggest, part.Biggest...)
	k.Streams = append(k.Streams, part.Streams...)
	k.HashTags = append(k.HashTags, part.HashTags...)
	k.Slots = append(k.Slots, part.Slots...)
	k.addReferences(part.References)
	k.MembersRead = k.MembersRead || part.MembersRead
	for _, storm := range part.Storms {
		if i := slices.IndexFunc(k.Storms, func(s Storm) bool { return s.At == storm.At }); i >= 0 {
			k.Storms[i].add(storm)
		} else {
			k.Storms = append(k.Storms, storm)
		}
	}
}

func addEstimates(a, b Maybe[Estimate]) Maybe[Estimate] {
	if !a.Known || !b.Known {
		return Maybe[Estimate]{}
	}
	return Known(a.Value.Plus(b.Value))
}

func (f *Family) add(part *Family) {
	f.Keys, f.Bytes = f.Keys.Plus(part.Keys), f.Bytes.Plus(part.Bytes)
	f.NoTTLKeys, f.NoTTLBytes = f.NoTTLKeys.Plus(part.NoTTLKeys), f.NoTTLBytes.Plus(part.NoTTLBytes)
	f.Claimed = addClaimed(f.Claimed, part.settledClaims())
	f.Sampled, f.Mixed = f.Sampled+part.Sampled, f.Mixed || part.Mixed
	f.Expired, f.FieldTTLs = f.Expired.Plus(part.Expired), f.FieldTTLs.Plus(part.FieldTTLs)
	f.Databases = slices.Sorted(slices.Values(appendNew(f.Databases, part.Databases...)))
	for _, tally := range part.Types {
		f.addType(tally)
	}
	f.LongestTTLMillis = max(f.LongestTTLMillis, part.LongestTTLMillis)
	f.TTL, f.Idle = f.TTL.Plus(part.TTL), f.Idle.Plus(part.Idle)
	f.Frequency, f.Sizes = f.Frequency.Plus(part.Frequency), f.Sizes.Plus(part.Sizes)
	f.addContents(part)
	f.Examples = thinExamples(slices.Concat(f.Examples, part.Examples), examplesKept)
}
