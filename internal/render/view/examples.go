package view

import (
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// FamilyName is a pattern as it is shown: in double quotes if it is empty or has a space.
func FamilyName(pattern string) string {
	if pattern == "" || pattern[0] == '"' || strings.Contains(pattern, " ") {
		return `"` + pattern + `"`
	}
	return pattern
}

// Examples returns a few of a family's keys, each name once.
func Examples(f *diagnose.Family) []diagnose.Key {
	const most = 5
	var keys []diagnose.Key
	for _, key := range f.Examples {
		if len(keys) < most && !slices.ContainsFunc(keys, func(k diagnose.Key) bool { return k.Name == key.Name }) {
			keys = append(keys, key)
		}
	}
	return keys
}

// ExampleNames is the names of Examples. It is never nil.
func ExampleNames(f *diagnose.Family) []string {
	names := []string{}
	for _, key := range Examples(f) {
		names = append(names, string(key.Name))
	}
	return names
}

// ExampleKeys gives some keys of each of the largest families, at most that many. A family that is
// named after its one key needs none.
func ExampleKeys(k *diagnose.Keyspace, most int) *Table {
	const room = 60
	t := &Table{Title: "Example keys", Obvious: true, Columns: []Column{{"Family", Name}, {"Keys", Name}}}
	if k == nil {
		return t
	}
	for i := range k.Families[:min(most, len(k.Families))] {
		f := &k.Families[i]
		if _, single := glob.OnlyName(f.Pattern); single || len(f.Examples) == 0 {
			continue
		}
		var line string
		for _, name := range ExampleNames(f) {
			longer := joined("  ", line, units.Name(name))
			if line != "" && len(longer) > room {
				break
			}
			line = longer
		}
		t.add(text(FamilyName(f.Pattern)).toned(Muted), text(line))
	}
	return t
}

// KeyFacts sums a key up, such as "hash, 1.2 KiB, no TTL".
func KeyFacts(key diagnose.Key) string {
	ttl, db := "no TTL", ""
	if key.HasTTL() {
		ttl = "TTL " + units.Seconds(float64(key.TTLMillis)/1000)
	}
	if key.DB != 0 {
		db = "db " + units.Count(int64(key.DB))
	}
	return joined(", ", key.Type, keySize(key).Text, ttl, db)
}
