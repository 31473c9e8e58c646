package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// SavingKind is a way to hold the same data in less memory.
type SavingKind string

// The kinds of saving.
const (
	SaveByRelease     SavingKind = "release"
	SaveByEncoding    SavingKind = "encoding"
	SaveByNames       SavingKind = "key-names"
	SaveBySizeClass   SavingKind = "size-class"
	SaveByCompression SavingKind = "compression"
	SaveByDuplicates  SavingKind = "duplicates"
)

// Saving is one change that would free memory and lose no data. Savings overlap, so they do not add up.
type Saving struct {
	Kind SavingKind
	// Pattern is the family, or empty for a change to the whole server.
	Pattern string
	Bytes   Estimate
	// Summary says what to change, and Cost what that takes. Each is a phrase in printable text.
	Summary, Cost string
	// Set holds the NAME=VALUE pairs with which simulate replays the change, where it can.
	Set []string
}

// A saving is listed from this share of the keys' memory, and this many bytes.
const leastSavingShare, leastSaving = 0.005, 16 << 10

// Savings lists what would make the keys smaller, most bytes first.
func (e *Evidence) Savings() (savings []Saving) {
	if e.Keyspace == nil {
		return nil
	}
	if p, err := newRepricer(e); err == nil {
		savings = slices.Concat(p.releases(), p.encodings())
		for i := range e.Keyspace.Families {
			savings = append(savings, p.shorterNames(i), p.sizeClass(i))
		}
	}
	for i := range e.Keyspace.Families {
		savings = append(savings, e.Keyspace.Families[i].valueSavings()...)
	}
	least := max(round(leastSavingShare*float64(e.Keyspace.Bytes.Value)), leastSaving)
	savings = slices.DeleteFunc(savings, func(s Saving) bool { return s.Bytes.Value < least })
	for i := range savings {
		savings[i].Bytes.Low = max(savings[i].Bytes.Low, 0)
	}
	slices.SortStableFunc(savings, func(a, b Saving) int { return cmp.Compare(b.Bytes.Value, a.Bytes.Value) })
	return savings
}

// try prices settings that are known to be valid. What a mere restart gives back is no lasting saving.
func (p *repricer) try(settings ...string) Reloaded {
	changed, _ := p.evidence.withStorage(settings)
	return p.reprice(changed, false)
}

func (p *repricer) releases() (savings []Saving) {
	own := p.evidence.Source.Release()
	for _, newest := range []struct {
		version      string
		release      release.Release
		major, minor int
	}{
		{"8.8", release.Release{Server: release.Redis, Version: "8.8"}, 8, 8},
		{"valkey-9.1", release.Release{Server: release.Valkey, Version: "9.1"}, 9, 1},
	} {
		if own.Server == newest.release.Server && own.AtLeast(newest.major, newest.minor) {
			continue
		}
		set := versionSetting + "=" + newest.version
		s := Saving{Kind: SaveByRelease, Summary: "Move to " + newest.release.String(), Cost: "an upgrade, with a restart or a failover", Set: []string{set}}
		if obstacle := MigrationObstacle(own, newest.release); obstacle != "" {
			s.Cost = "a migration by copying keys: " + obstacle
		} else if own.Server != newest.release.Server {
			s.Cost = "a change of product, with a restart or a failover"
		}
		// A difference within the model's own error is no saving.
		if s.Bytes = p.try(set).Saved; s.Bytes.Low > 0 {
			savings = append(savings, s)
		}
	}
	return savings
}

// MigrationObstacle says why one release cannot load the files of another, or returns "".
func MigrationObstacle(from, to release.Release) string {
	if own, other := fileFormat(from), fileFormat(to); own > other || from.Server != to.Server && own > fileFormat(release.Release{Version: "7.2"}) {
		return fmt.Sprintf("%s cannot load the files of %s", to, from)
	}
	return ""
}

// fileFormat is the version of the RDB files that a release writes.
func fileFormat(r release.Release) int {
	if r.IsValkey() && r.AtLeast(9, 0) {
		return 80
	} else if r.IsValkey() {
		return 11
	}
	format := 9
	for _, since := range [][2]int{{7, 0}, {7, 2}, {7, 4}, {8, 6}, {8, 8}} {
		if r.AtLeast(since[0], since[1]) {
			format++
		}
	}
	return format
}

// encodings finds, for each type, the lowest limits that give most of what any sensible ones would.
func (p *repricer) encodings() (savings []Saving) {
	// Commands on a compact key that is much larger than this hold the server up.
	entries, lengths := []int64{0, 256, 512, 1024, 2048}, []int64{0, 128, 256, 512, 1024}
	const enough = 0.9
	for _, kind := range []string{"hash", "zset", "set"} {
		var tried []Saving
		var best int64
		for _, count := range entries {
			for _, length := range lengths {
				set := p.raised(kind, count, length)
				if len(set) == 0 || slices.ContainsFunc(tried, func(s Saving) bool { return slices.Equal(s.Set, set) }) {
					continue
				}
				r := p.try(set...)
				if r.Saved.Low <= 0 {
					continue
				}
				s := Saving{
					Kind: SaveByEncoding, Bytes: r.Saved, Summary: "Set " + units.List(set...), Set: set,
					Cost: "slower commands on those keys; they shrink at a restart, or when written anew",
				}
				tried, best = append(tried, s), max(best, s.Bytes.Value)
			}
		}
		if i := slices.IndexFunc(tried, func(s Saving) bool { return float64(s.Bytes.Value) >= enough*float64(best) }); i >= 0 {
			savings = append(savings, tried[i])
		}
	}
	return savings
}

// raised lists the settings that lift a type's limits to these. It is empty if no table would fit them.
func (p *repricer) raised(kind string, count, length int64) (set []string) {
	l, compact := p.own.Limits, p.own.PackedEncoding()
	raise := func(name string, own, to int64) {
		if to > own {
			set = append(set, fmt.Sprintf("%s=%d", name, to))
		}
	}
	var integers, texts bool
	for _, sample := range p.samples {
		for i := range sample {
			if s := &sample[i]; s.Type == kind && s.InTable() && s.Elements <= max(count, l.HashEntries, l.ZSetEntries, l.SetEntries) {
				integers, texts = integers || s.Intset > 0, texts || s.Intset == 0
			}
		}
	}
	own := map[string][2]int64{"hash": {l.HashEntries, l.HashValue}, "zset": {l.ZSetEntries, l.ZSetValue}, "set": {l.SetEntries, l.SetValue}}[kind]
	if texts = texts && (kind != "set" || p.own.PacksSets()); texts {
		raise(kind+"-max-"+compact+"-entries", own[0], count)
		raise(kind+"-max-"+compact+"-value", own[1], length)
	}
	// A load makes a table of any set that is over this limit, whatever its members are.
	if kind == "set" && (integers || texts) {
		raise("set-max-intset-entries", l.IntsetEntries, count)
	}
	return set
}

func (p *repricer) shorterNames(i int) Saving {
	f := &p.evidence.Keyspace.Families[i]
	saved, _ := f.saving(p.samples[i], func(s *Specimen) (float64, float64) { return p.own.ShorterName(s, f.SpareName), 0 })
	return Saving{
		Kind: SaveByNames, Pattern: f.Pattern, Bytes: saved,
		Summary: fmt.Sprintf("Shorten the names by %s, to a letter for each word", units.Plural(f.SpareName, "byte")),
		Cost:    "a change to every client, and renaming the keys",
	}
}

// sizeClass is for a family whose values crowd just past the end of one of the allocator's size classes.
// Some values of any family lie there by chance.
func (p *repricer) sizeClass(i int) Saving {
	const crowded, just, leastOver, shortest = 0.5, 0.05, 4, 64
	f := &p.evidence.Keyspace.Families[i]
	var held, justOver, mostOver float64
	saved, _ := f.saving(p.samples[i], func(s *Specimen) (saved, _ float64) {
		s.EachValue(func(length int64, values float64) {
			if s.Guessed || s.Encoding == memmodel.Embstr || length < shortest {
				return
			}
			own, over := p.own.Value(length), p.own.OverClass(length)
			if held += values * float64(own); over > 0 && float64(over) <= max(just*float64(length), leastOver) {
				justOver, mostOver = justOver+values*float64(own), max(mostOver, float64(over))
				saved += values / s.Keys * float64(own-p.own.Value(length-over))
			}
		})
		return saved, 0
	})
	if justOver < crowded*held {
		return Saving{}
	}
	return Saving{
		Kind: SaveBySizeClass, Pattern: f.Pattern, Bytes: saved,
		Summary: fmt.Sprintf("Trim the values by up to %s, into the allocator's next size class", units.Plural(int64(mostOver), "byte")),
		Cost:    "a tighter format for the values",
	}
}

func (f *Family) valueSavings() []Saving {
	v, sampled := f.Values.Get()
	if !sampled {
		return nil
	}
	duplicates := units.Plural(v.Duplicates.Value.Value, "duplicate")
	return []Saving{{
		Kind: SaveByCompression, Pattern: f.Pattern, Bytes: v.Compression, Summary: "Compress each value with zstd",
		Cost: "CPU in every client; the server can no longer look into the values",
	}, {
		Kind: SaveByDuplicates, Pattern: f.Pattern, Bytes: v.DuplicateBytes.Value, Summary: "Store equal values once: about " + duplicates,
		Cost: "a second lookup for each read, and a way to free shared values",
	}}
}
