package jsonreport

import (
	"encoding/base64"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

type keyspace struct {
	Exact         bool                              `json:"exact"`
	Sampled       int64                             `json:"sampled"`
	AllNamesSeen  bool                              `json:"all_names_seen"`
	SearchSeconds int64                             `json:"search_seconds,omitempty"`
	SizesGuessed  bool                              `json:"sizes_guessed"`
	Keys          diagnose.Maybe[int64]             `json:"keys"`
	WithTTL       diagnose.Maybe[int64]             `json:"with_ttl"`
	Bytes         diagnose.Maybe[diagnose.Estimate] `json:"bytes"`
	NoTTLBytes    diagnose.Maybe[diagnose.Estimate] `json:"no_ttl_bytes"`
	ExpiredKeys   diagnose.Maybe[diagnose.Estimate] `json:"expired_keys"`
	ExpiredBytes  diagnose.Maybe[diagnose.Estimate] `json:"expired_bytes"`
	Families      []family                          `json:"families"`
	Biggest       []bigKey                          `json:"biggest"`
	Pattern       diagnose.Maybe[string]            `json:"pattern"`
	Savings       []saving                          `json:"savings"`
}

type family struct {
	owned
	Pattern    string                         `json:"pattern"`
	CatchAll   bool                           `json:"catch_all"`
	Role       diagnose.Role                  `json:"role"`
	RoleBasis  string                         `json:"role_basis"`
	Keys       diagnose.Estimate              `json:"keys"`
	Bytes      diagnose.Estimate              `json:"bytes"`
	NoTTLKeys  diagnose.Estimate              `json:"no_ttl_keys"`
	NoTTLBytes diagnose.Estimate              `json:"no_ttl_bytes"`
	Expired    diagnose.Maybe[diagnose.Tally] `json:"expired"`
	Sampled    int64                          `json:"sampled"`
	Databases  []int                          `json:"databases"`
	Types      []typeTally                    `json:"types"`
	TTL        []diagnose.Bucket              `json:"ttl_seconds"`
	Idle       []diagnose.Bucket              `json:"idle_seconds"`
	Frequency  []diagnose.Bucket              `json:"lfu_counter"`
	Examples   []string                       `json:"examples"`
	familyContents
}

type typeTally struct {
	Type diagnose.Maybe[string] `json:"type"`
	diagnose.Tally
}

// bigKey has the fields of a KeyWriter's line.
type bigKey struct {
	DB          int                    `json:"db"`
	Key         string                 `json:"key"`
	KeyBase64   string                 `json:"key_base64"`
	Type        diagnose.Maybe[string] `json:"type"`
	Encoding    diagnose.Maybe[string] `json:"encoding"`
	Elements    diagnose.Maybe[int64]  `json:"elements"`
	ExpireAt    diagnose.Maybe[int64]  `json:"expire_at_ms"`
	Bytes       int64                  `json:"bytes"`
	MemoryUsage diagnose.Maybe[int64]  `json:"memory_usage"`
}

func newKeyspace(e *diagnose.Evidence, roles *diagnose.Roles) keyspace {
	out := keyspace{Families: []family{}, Biggest: []bigKey{}, Savings: each(e.Savings(), newSaving)}
	out.Keys, out.WithTTL = e.KeyCounts()
	k := e.Keyspace
	if k == nil {
		return out
	}
	if out.Pattern = given(k.Part); !out.Keys.Known || out.Pattern.Known {
		out.Keys = diagnose.Known(k.Keys.Value)
	}
	if !out.WithTTL.Known || out.Pattern.Known {
		out.WithTTL = diagnose.Known(k.Keys.Value - k.NoTTLKeys.Value)
	}
	out.Exact, out.Sampled, out.AllNamesSeen, out.SizesGuessed = k.Exact, k.Sampled, k.AllNamesSeen, k.SizesGuessed
	out.SearchSeconds = k.SearchSeconds
	out.Bytes, out.NoTTLBytes = diagnose.Known(k.Bytes), diagnose.Known(k.NoTTLBytes)
	out.ExpiredKeys, out.ExpiredBytes = k.ExpiredKeys, k.ExpiredBytes
	out.Families = each(k.Families, func(f *diagnose.Family) family { return newFamily(f, roles.Of(f.Pattern)) })
	out.Biggest = each(k.Biggest, newBigKey)
	return out
}

func newFamily(f *diagnose.Family, role diagnose.FamilyRole) family {
	types := each(f.Types, func(t *diagnose.TypeTally) typeTally { return typeTally{given(t.Type), t.Tally} })
	return family{owned{}, f.Pattern, f.IsCatchAll(), role.Role, role.Basis, f.Keys, f.Bytes, f.NoTTLKeys, f.NoTTLBytes, given(f.Expired), f.Sampled, list(f.Databases), types, list(f.TTL), list(f.Idle), list(f.Frequency), view.ExampleNames(f), newFamilyContents(f)}
}

func newBigKey(k *diagnose.Key) bigKey {
	return bigKey{k.DB, string(k.Name), base64.StdEncoding.EncodeToString([]byte(k.Name)), given(k.Type), given(k.Encoding), k.Elements, k.ExpireAt, k.Bytes, k.MemoryUsage}
}
