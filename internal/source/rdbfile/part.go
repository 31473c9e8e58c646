package rdbfile

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/source/contents"
	"github.com/rmemdiag/rmemdiag/rdbscan"
)

// takePart counts the keys that match the part, and sums the memory of the others.
func takePart(f *file, options Options) (k *diagnose.Keyspace, others int64) {
	census := contents.NewPartCensus(f.part.Pattern, options.Patterns, options.Claims)
	var insides []diagnose.Inside
	count := func(name []byte, key *diagnose.Key) error {
		if !glob.Match(f.part.Pattern, name) {
			others += key.Bytes
			return nil
		}
		census.Add(name, key, 1)
		if parts := f.opened[key.DB]; parts != nil {
			named := *key
			named.Name = diagnose.Name(name)
			insides = append(insides, f.inside(named, parts))
		}
		return nil
	}
	for keys, more := newBatch(), true; more; {
		more = f.fill(keys)
		_ = keys.inFileOrder().each(count)
		f.names.store(keys)
	}
	k = census.Keyspace()
	k.Inside = insides
	return k, others
}

// enterPart reports whether the key is in the part, and has its elements sorted if its inside was asked for.
func (f *file) enterPart(stored *rdbscan.Key) bool {
	f.loader.contents.parts = nil
	if name, asked := f.part.Inside.Get(); asked && string(name) == string(stored.Name.Data) {
		f.opened[stored.DB] = contents.NewParts(f.pricer.model, stored.Type.String(), f.pricer.now)
		f.loader.contents.parts = f.opened[stored.DB]
	}
	return glob.Match(f.part.Pattern, stored.Name.Data)
}

func (f *file) inside(key diagnose.Key, parts *contents.Parts) diagnose.Inside {
	if parts.Examined() == 0 && key.Type != "stream" {
		return contents.Outline(key, "A value of this type is not taken apart.")
	}
	return parts.Inside(key, float64(key.Bytes)-f.pricer.model.Key(int64(len(key.Name)), key.HasTTL()).Bytes)
}
