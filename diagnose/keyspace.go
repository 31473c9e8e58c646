package diagnose

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// Key is one measured key.
type Key struct {
	DB   int  `json:"db"`
	Name Name `json:"name"`
	// Type and Encoding are as TYPE and OBJECT ENCODING spell them. Empty is unknown.
	Type     string `json:"type"`
	Encoding string `json:"encoding,omitempty"`
	// Bytes is what the key adds to used_memory, its share of the key and TTL tables included.
	Bytes int64 `json:"bytes"`
	// BytesBelow and BytesAbove are how far the truth may lie from Bytes, with 95% confidence. They are
	// set where a server tells too little, as of a collection that is too long to measure whole.
	BytesBelow int64 `json:"bytes_below,omitempty"`
	BytesAbove int64 `json:"bytes_above,omitempty"`
	// MemoryUsage is what the MEMORY USAGE command says, or would say.
	MemoryUsage Maybe[int64] `json:"memory_usage,omitzero"`
	// Guessed marks a size that is neither measured nor modelled, such as a module value's in a file.
	Guessed bool `json:"guessed,omitempty"`
	// Elements is a collection's length, or a string's length in bytes.
	Elements Maybe[int64] `json:"elements,omitzero"`

	// ExpireAt is Unix milliseconds; unknown means that the key has no TTL.
	ExpireAt Maybe[int64] `json:"expire_at_ms,omitzero"`
	// TTLMillis is the time that was left when the key was seen, negative once expired.
	TTLMillis   int64        `json:"ttl_ms,omitempty"`
	IdleSeconds Maybe[int64] `json:"idle_seconds,omitzero"`
	// Frequency is the logarithmic LFU counter.
	Frequency Maybe[int64] `json:"frequency,omitzero"`

	// LongestElement and PayloadBytes describe a table-encoded collection's elements. Only files tell.
	LongestElement Maybe[int64] `json:"longest_element,omitzero"`
	PayloadBytes   Maybe[int64] `json:"payload_bytes,omitzero"`
	// FieldTTLs marks a hash whose fields expire on their own. UntimedFields counts those that do not, in a file.
	FieldTTLs     bool               `json:"field_ttls,omitempty"`
	UntimedFields int64              `json:"untimed_fields,omitempty"`
	Stream        Maybe[StreamState] `json:"stream,omitzero"`
}

// Size returns Bytes with its bounds.
func (k *Key) Size() Estimate {
	return Estimate{k.Bytes, k.Bytes - k.BytesBelow, k.Bytes + k.BytesAbove}
}

// HasTTL reports whether the key has an expiry time.
func (k *Key) HasTTL() bool { return k.ExpireAt.Known }

// Expired reports whether the key was past its expiry time when seen. Only files show such keys.
func (k *Key) Expired() bool { return k.ExpireAt.Known && k.TTLMillis < 0 }

// Tally is a number of keys and their bytes, scaled up to the keyspace when they were sampled.
type Tally struct {
	Keys  int64 `json:"keys"`
	Bytes int64 `json:"bytes"`
}

// Plus returns the sum of two tallies.
func (t Tally) Plus(other Tally) Tally { return Tally{t.Keys + other.Keys, t.Bytes + other.Bytes} }

// Bucket tallies the keys whose value is at least From and below To.
type Bucket struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
	Tally
}

// Histogram holds the occupied buckets in rising order. Buckets are one wide up to 8, and from there
// split each doubling in four.
type Histogram []Bucket

// Total tallies every bucket.
func (h Histogram) Total() Tally { return h.AtLeast(0) }

// AtLeast tallies the keys whose value is least or more, interpolating inside a bucket.
func (h Histogram) AtLeast(least int64) Tally {
	var sum Tally
	for _, b := range h {
		share := min(max(float64(b.To-least)/float64(b.To-b.From), 0), 1)
		sum = sum.Plus(Tally{int64(share * float64(b.Keys)), int64(share * float64(b.Bytes))})
	}
	return sum
}

// Quantile returns the value below which the given share of the keys lie; 0 when there are none.
func (h Histogram) Quantile(share float64) float64 {
	left := share * float64(h.Total().Keys)
	for i, b := range h {
		if keys := float64(b.Keys); keys > 0 && left <= keys || i == len(h)-1 {
			return float64(b.From) + float64(b.To-b.From)*min(left/max(keys, 1), 1)
		}
		left -= float64(b.Keys)
	}
	return 0
}

// Plus returns the sum of two histograms.
func (h Histogram) Plus(other Histogram) Histogram {
	sum := slices.Clone(h)
	for _, b := range other {
		i, found := slices.BinarySearchFunc(sum, b.From, func(b Bucket, from int64) int { return cmp.Compare(b.From, from) })
		if found {
			sum[i].Tally = sum[i].Plus(b.Tally)
		} else {
			sum = slices.Insert(sum, i, b)
		}
	}
	return sum
}

// Family is the unexpired keys whose names share a shape.
type Family struct {
	// Pattern is a Redis glob in printable UTF-8. It can match other families' keys too: a key
	// belongs to the most specific pattern that matches it.
	Pattern    string   `json:"pattern"`
	Keys       Estimate `json:"keys"`
	Bytes      Estimate `json:"bytes"`
	NoTTLKeys  Estimate `json:"no_ttl_keys"`
	NoTTLBytes Estimate `json:"no_ttl_bytes"`
	// Mixed marks several families that were folded under one pattern, because there were too many.
	Mixed bool `json:"mixed,omitempty"`
	// Sampled counts the keys that were measured.
	Sampled int64 `json:"sampled"`
	// Expired tallies keys past their expiry time, which only files can name. No other figure has them.
	Expired   Tally `json:"expired,omitzero"`
	Databases []int `json:"databases"`
	// FieldTTLs tallies the hashes whose fields expire. A running server shows that only for compact ones.
	FieldTTLs Tally `json:"field_ttls,omitzero"`
	// Claimed divides the keys by Keyspace.Claims, as they were counted.
	Claimed []Claimed `json:"claimed,omitempty"`
	// Types is largest first.
	Types []TypeTally `json:"types"`

	// TTL is by seconds left, of the keys that have one. LongestTTLMillis is the most that was seen.
	TTL              Histogram `json:"ttl,omitempty"`
	LongestTTLMillis int64     `json:"longest_ttl_ms,omitempty"`
	// Idle is by seconds, Frequency by LFU counter, and Sizes by bytes.
	Idle      Histogram `json:"idle,omitempty"`
	Frequency Histogram `json:"frequency,omitempty"`
	Sizes     Histogram `json:"sizes,omitempty"`
	// Examples are measured keys chosen without regard to size, with at least one of each type.
	// Their names are cut at 512 bytes.
	Examples []Key `json:"examples,omitempty"`
	// Fields says which fields hold the bytes, for hashes whose fields repeat. It is largest first.
	Fields []Field `json:"fields,omitempty"`
	// Sample holds keys that were drawn by their size, to be priced on other releases and settings.
	Sample []Specimen `json:"sample,omitempty"`
	// SpareName is how many bytes each name would lose if the pattern's words were cut to a letter each.
	SpareName int64 `json:"spare_name,omitempty"`
	// Values describes the long values. Only files tell.
	Values Maybe[Values] `json:"values,omitzero"`
}

// Specimen is a sampled key without its name or its value: only their lengths.
type Specimen = memmodel.Specimen

// Values is what a sample shows of a family's values of 64 bytes or more.
type Values struct {
	// Sampled counts the values that were compressed, and Bytes is the length of all such values.
	Sampled int64 `json:"sampled"`
	Bytes   int64 `json:"bytes"`
	// Compression is the memory that compressing each value by itself would save.
	Compression Estimate `json:"compression"`
	// Duplicates counts the values beyond the first of each content, and DuplicateBytes is what a
	// reference in their place would save. Both are unknown for lists and streams.
	Duplicates     Maybe[Estimate] `json:"duplicates,omitzero"`
	DuplicateBytes Maybe[Estimate] `json:"duplicate_bytes,omitzero"`
}

// Field is one field of a family's hashes, estimated from a sample of them.
type Field struct {
	// Name has a * where the names differ, as a family's pattern has.
	Name Name `json:"name"`
	// Bytes is what the field's name and values take in all of the family's hashes.
	Bytes int64 `json:"bytes"`
}

// TypeTally is a family's keys of one type.
type TypeTally struct {
	Type string `json:"type"`
	Tally
	// InTables is the part held in a hashtable or skiplist, not a compact encoding.
	InTables Tally `json:"in_tables,omitzero"`
}

// Keyspace is what looking at the keys showed. Its figures leave out expired keys, but for Expired.
type Keyspace struct {
	// Part is a glob when only the keys that match it were looked at.
	Part string `json:"part,omitempty"`
	// Inside describes the one key that was asked for, in each database that has it.
	Inside []Inside `json:"inside,omitempty"`
	// FieldsUnread is set when the server would not name the fields of some hashes, or time ran out.
	FieldsUnread bool `json:"fields_unread,omitempty"`
	// Exact is set when every key was measured. Bytes has bounds even then, if a key's size has.
	Exact bool `json:"exact"`
	// Sampled counts the keys measured, and NamesSeen the names read in looking for rare keys.
	Sampled   int64 `json:"sampled"`
	NamesSeen int64 `json:"names_seen,omitempty"`
	// AllNamesSeen is set when every name was read, so that no family, however small, was missed.
	AllNamesSeen bool `json:"all_names_seen"`
	// Patterns lists the families that were given and not inferred, in the order in which they take keys.
	Patterns []string `json:"patterns,omitempty"`
	// Claims lists the owners' patterns by which each family was also counted, the most specific first.
	Claims []string `json:"claims,omitempty"`
	// SizesGuessed is set when sizes were apportioned from INFO or estimated from lengths.
	SizesGuessed bool `json:"sizes_guessed,omitempty"`
	// AllSized is set when every key's size was read, so that no large one was missed. SearchCutShort is
	// set when the time ran out in a search for large keys.
	AllSized       bool `json:"all_sized,omitempty"`
	SearchCutShort bool `json:"search_cut_short,omitempty"`
	// SearchSeconds is about how long that search would have taken to its end, when a giant key is the
	// likely holder of the memory that is missing. Otherwise it is 0.
	SearchSeconds int64 `json:"search_seconds,omitempty"`
	// HiddenKeys counts the keys that were met and could not be measured, being barred by an ACL or in
	// a slot that moved. HiddenPatterns lists those of Patterns that match one.
	// AllNamesRead is AllNamesSeen but for such keys.
	AllNamesRead   bool     `json:"all_names_read,omitempty"`
	HiddenKeys     int64    `json:"hidden_keys,omitempty"`
	HiddenPatterns []string `json:"hidden_patterns,omitempty"`

	Keys       Estimate `json:"keys"`
	Bytes      Estimate `json:"bytes"`
	NoTTLKeys  Estimate `json:"no_ttl_keys"`
	NoTTLBytes Estimate `json:"no_ttl_bytes"`
	// ExpiredKeys and ExpiredBytes are the keys past their expiry time that were still resident.
	ExpiredKeys  Maybe[Estimate] `json:"expired_keys,omitzero"`
	ExpiredBytes Maybe[Estimate] `json:"expired_bytes,omitzero"`

	// Families, Biggest, Streams and HashTags are largest first, and Storms by most keys.
	Families []Family `json:"families"`
	Biggest  []Key    `json:"biggest"`
	// Streams holds the largest streams seen.
	Streams  []Key     `json:"streams,omitempty"`
	HashTags []HashTag `json:"hash_tags,omitempty"`
	Storms   []Storm   `json:"storms,omitempty"`
	// Slots holds the cluster slots with the most keys, where they were counted.
	Slots []Slot `json:"slots,omitempty"`
	// References says which collections list which keys. MembersRead is set when it rests on their members.
	References  []Reference `json:"references,omitempty"`
	MembersRead bool        `json:"members_read,omitempty"`
}

// HashTag is the keys that share a {tag}, and so a cluster slot.
type HashTag struct {
	// Tag is the text between the braces.
	Tag   Name     `json:"tag"`
	Keys  Estimate `json:"keys"`
	Bytes Estimate `json:"bytes"`
	// Pattern is the family that most of the keys belong to.
	Pattern string `json:"pattern"`
}

// Slot is the number of keys in one cluster slot.
type Slot struct {
	Slot int   `json:"slot"`
	Keys int64 `json:"keys"`
}

// Family returns the family with exactly this pattern, or nil.
func (k *Keyspace) Family(pattern string) *Family {
	if i := slices.IndexFunc(k.Families, func(f Family) bool { return f.Pattern == pattern }); i >= 0 {
		return &k.Families[i]
	}
	return nil
}

func (k *Keyspace) hasUsage() bool {
	return len(k.Families) == 0 || slices.ContainsFunc(k.Families, func(f Family) bool { return len(f.Idle)+len(f.Frequency) > 0 })
}
