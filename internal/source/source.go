// Package source says what every source of evidence can do, and holds what they share: opening files,
// assumptions, and reading several as one. Each kind of source has a package below this one.
package source

import (
	"context"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// Source is an open server or file. It can be read any number of times, one at a time.
type Source interface {
	// Examine gathers the evidence, which is the caller's own. It returns an error when it has none.
	Examine(context.Context, Request) (Reading, error)
	// Each visits every key that passes the filter, one call at a time, and returns notes for the
	// reader. A list that is not whole ends with an error.
	Each(context.Context, Request, Filter, Visit) (notes []string, err error)
	Close()
}

// Request is what one reading asks of any source.
type Request struct {
	Assume Assumptions
	// Patterns are the user's own families.
	Patterns []string
	// Claims are the owners' patterns, by which each family is also counted.
	Claims []string
	// Part narrows the reading to some keys. A source that cannot do that gives them all.
	Part Part
	// Shards is the user's word that the nodes are the parts of one dataset, and all of them.
	Shards   bool
	Sampling Sampling
	// At is the moment of a recording, as the user wrote it; empty for all of it. AtExactly prefers that
	// moment's figures to the keys, where they were changing too fast to have both.
	At        string
	AtExactly bool
	// Progress may be nil. It is called one call at a time.
	Progress func(Progress)
}

// Part is some of the keys. The zero Part is all of them.
type Part struct {
	// Pattern is a glob.
	Pattern string
	// Inside asks what the key of that name is made of.
	Inside diagnose.Maybe[diagnose.Name]
}

// IsAll reports whether nothing is left out.
func (p Part) IsAll() bool { return p == Part{} }

// Sampling says how closely to look at a running server. Files are always read whole, and heed only Savings.
type Sampling struct {
	// Budget is the time allowed for looking at keys, unless Full asks for them all.
	Budget time.Duration
	Full   bool
	// ReadMembers allows a sample of the members of collections to be read.
	ReadMembers bool
	// Sparing asks only some strings for their TTL and idle time, which count as hits. It is enough for a replay.
	Sparing bool
	// Routine spares likewise, but asks every key for its TTL. It suits a look that comes again and again.
	Routine bool
	// Savings asks for what only the savings need: a sample of a file's values, and the field lengths of a
	// server's lone hashes.
	Savings bool
	// Observe is how long to watch the counters for rates.
	Observe time.Duration
	// Seed chooses the sample; 0 chooses at random.
	Seed uint64
	// WantAllNames and WantMoreKeys are asked whether to spend more of the budget on reading every name,
	// and on narrowing the bounds. Either may be nil, and both are called concurrently.
	WantAllNames, WantMoreKeys func(*diagnose.Evidence) bool
	// Status, if set, gives the status of a report on the evidence, so that more keys are measured near a threshold.
	Status func(*diagnose.Evidence) diagnose.Severity
}

// Progress is how far one step has come. Total is 0 when unknown.
type Progress struct {
	Step        string
	Done, Total int64
	InBytes     bool
}

// Filter chooses the keys that Each lists.
type Filter struct {
	// Pattern is a glob, and Type is as TYPE spells it. Empty is any.
	Pattern, Type string
	DB            diagnose.Maybe[int]
	NoTTL         bool
	MinBytes      int64
}

// Passes reports whether the filter chooses the key.
func (f *Filter) Passes(name []byte, key *diagnose.Key) bool {
	return key.Bytes >= f.MinBytes && f.DB.Or(key.DB) == key.DB && (f.Type == "" || f.Type == key.Type) &&
		(!f.NoTTL || !key.HasTTL()) && (f.Pattern == "" || glob.Match(f.Pattern, name))
}

// Visit receives a key, and must keep neither it nor its name.
type Visit = func(name []byte, key *diagnose.Key) error
