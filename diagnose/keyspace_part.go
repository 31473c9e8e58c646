package diagnose

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// Narrow returns the families that lie wholly within a glob, for evidence that was gathered without it.
// It also lists those that it left out although some of their keys may match.
func (k *Keyspace) Narrow(pattern string) (part *Keyspace, straddling []string) {
	part = &Keyspace{
		Part: pattern, Exact: k.Exact, AllNamesSeen: k.AllNamesSeen, Patterns: k.Patterns, Claims: k.Claims, FieldsUnread: k.FieldsUnread, SizesGuessed: k.SizesGuessed,
		Families: []Family{}, References: k.References, MembersRead: k.MembersRead,
	}
	var expired Tally
	for _, f := range k.Families {
		switch {
		case glob.Covers(pattern, f.Pattern):
			part.Families, part.Sampled, expired = append(part.Families, f), part.Sampled+f.Sampled, expired.Plus(f.Expired)
			part.Keys, part.Bytes = part.Keys.Plus(f.Keys), part.Bytes.Plus(f.Bytes)
			part.NoTTLKeys, part.NoTTLBytes = part.NoTTLKeys.Plus(f.NoTTLKeys), part.NoTTLBytes.Plus(f.NoTTLBytes)
		case k.MayOwn(f.Pattern, pattern):
			straddling = append(straddling, f.Pattern)
			part.Exact, part.AllNamesSeen = false, false
		}
	}
	if expired.Keys > 0 {
		part.ExpiredKeys, part.ExpiredBytes = Known(Exactly(expired.Keys)), Known(Exactly(expired.Bytes))
	}
	outside := func(key Key) bool { return !glob.Match(pattern, key.Name) }
	part.Biggest, part.Streams = slices.DeleteFunc(slices.Clone(k.Biggest), outside), slices.DeleteFunc(slices.Clone(k.Streams), outside)
	return part, straddling
}

// addContents adds what the samples of another node show of the same family.
func (f *Family) addContents(part *Family) {
	f.Sample, f.SpareName = slices.Concat(f.Sample, part.Sample), min(cmp.Or(f.SpareName, part.SpareName), part.SpareName)
	for _, field := range part.Fields {
		if i := slices.IndexFunc(f.Fields, func(own Field) bool { return own.Name == field.Name }); i >= 0 {
			f.Fields[i].Bytes += field.Bytes
		} else {
			f.Fields = append(f.Fields, field)
		}
	}
	f.Fields = leading(f.Fields, func(field Field) int64 { return field.Bytes })
	if own, theirs := &f.Values.Value, part.Values.Value; f.Values.Known && part.Values.Known {
		own.Sampled, own.Bytes, own.Compression = own.Sampled+theirs.Sampled, own.Bytes+theirs.Bytes, own.Compression.Plus(theirs.Compression)
		own.Duplicates, own.DuplicateBytes = addEstimates(own.Duplicates, theirs.Duplicates), addEstimates(own.DuplicateBytes, theirs.DuplicateBytes)
	} else if part.Values.Known {
		f.Values = part.Values
	}
}
