// Package diff says what grew between two readings of the same data.
package diff

import "github.com/rmemdiag/rmemdiag/diagnose"

// Result is the difference between two sources, each summed over its nodes.
type Result struct {
	Old, New *diagnose.Evidence
	// Seconds is the time from Old to New. Without it every rate is unknown.
	Seconds diagnose.Maybe[float64]
	// Used is used_memory, and Keys the number of keys. Each is unknown unless both sides know it.
	Used, Keys diagnose.Maybe[Change]
	// FullAfterSeconds is how long after New the limit is reached at this growth, 0 when it is
	// reached already. It is unknown without a limit, a time between the two, or growth.
	FullAfterSeconds diagnose.Maybe[float64]
	// FullNode is the node that FullAfterSeconds is for; nil where it is for New as a whole.
	FullNode *diagnose.Evidence
	// Families has those that grew, largest growth first; then those whose change is within the
	// error; then those that shrank. It is empty unless keys were looked at on both sides.
	Families []Family
	// Owners is ordered as Families is, with diagnose.Nobody last. FamilyOwners says who has keys of each
	// of Families, and Ownership whose the keys of New are. They are empty without owners.
	Owners       []Owner
	FamilyOwners map[string][]string
	Ownership    *diagnose.Ownership
	// Rows is the ledger of used_memory, largest growth first.
	Rows []Row
	// Notes are caveats for the reader, a sentence each.
	Notes []string
}

// Change is how one quantity moved.
type Change struct {
	Old, New int64
	// By is New less Old, with 95% bounds.
	By      diagnose.Estimate
	PerHour diagnose.Maybe[float64]
}

// Grew reports whether the quantity rose by more than the sampling error.
func (c Change) Grew() bool { return c.By.Low > 0 }

// Shrank reports whether the quantity fell by more than the sampling error.
func (c Change) Shrank() bool { return c.By.High < 0 }

// Family is the change in one family of keys.
type Family struct {
	Pattern                 string
	Bytes, Keys, NoTTLBytes Change
	// MeanBytes is the size of a key, and TTLShare the share of the keys that have a TTL. They are
	// unknown unless both sides have keys.
	MeanBytes, TTLShare diagnose.Maybe[Shift]
	// New and Gone are set when one side has none of its keys, and would have met some by chance.
	New, Gone bool
}

// Changed reports whether anything about the family moved by more than the error.
func (f *Family) Changed() bool {
	return f.Bytes.direction() != 0 || f.Keys.direction() != 0 || f.MeanBytes.Value.Moved() || f.TTLShare.Value.Moved()
}

// Row is the change in one row of the ledger.
type Row struct {
	// Name is one of the diagnose.Row names.
	Name  string
	Bytes Change
}
