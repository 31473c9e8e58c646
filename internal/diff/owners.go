package diff

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Owner is the change in all the keys of one owner, or of diagnose.Nobody.
type Owner struct {
	Name                    string
	Bytes, Keys, NoTTLBytes Change
	// Guessed is set when either side had to divide a family by its example keys.
	Guessed bool
}

// AddOwners says in the result whose keys changed.
func AddOwners(r *Result, owners diagnose.Owners) {
	if len(owners) == 0 {
		return
	}
	old, now := owners.Divide(r.Old), owners.Divide(r.New)
	if reason := cmp.Or(old.Unknown, now.Unknown); reason != "" {
		r.note("Owners are not compared: %s.", reason)
		return
	}
	r.Ownership, r.Owners = now, r.compareOwners(old, now)
	r.FamilyOwners = map[string][]string{}
	common := lineUp(r.Old.Keyspace, r.New.Keyspace)
	for _, side := range []*diagnose.Ownership{now, old} {
		for _, total := range side.Totals {
			for _, h := range total.Holdings {
				if pattern := common(h.Family); !slices.Contains(r.FamilyOwners[pattern], h.Owner) {
					r.FamilyOwners[pattern] = append(r.FamilyOwners[pattern], h.Owner)
				}
			}
		}
	}
}

func (r *Result) compareOwners(old, now *diagnose.Ownership) (changes []Owner) {
	widen := simultaneous(len(now.Totals))
	for _, after := range now.Totals {
		before := old.Total(after.Name)
		change := Owner{Name: after.Name, Guessed: before.Guessed || after.Guessed}
		change.Keys, change.Bytes, change.NoTTLBytes = r.volumeChange(before.Volume, after.Volume, widen)
		changes = append(changes, change)
	}
	slices.SortStableFunc(changes[:len(changes)-1], func(a, b Owner) int { return largestGrowthFirst(a.Bytes, b.Bytes) })
	return changes
}

// AddOwnerGrowth measures each owner's growth from the baseline or, when that is nil, from the first
// look at the keys among the report's readings.
func AddOwnerGrowth(report *diagnose.Report, owners diagnose.Owners, baseline *diagnose.Evidence) {
	now := report.Owners
	if now == nil || now.Unknown != "" {
		return
	}
	for _, node := range report.Nodes {
		AddOwnerGrowth(node, owners, nil)
	}
	r := &Result{Old: baseline, New: report.Evidence}
	if baseline == nil {
		if r.Old, r.New = firstAndLastLook(r.New, owners.Patterns()); r.Old == nil {
			return
		}
	}
	old := owners.Divide(r.Old)
	if old.Unknown != "" {
		report.Evidence.Notes = append(slices.Clip(report.Evidence.Notes), "Growth by owner is unknown, because in the baseline "+old.Unknown+".")
		return
	}
	before, after := r.Old.Reading(), r.New.Reading()
	r.describeInterval(diagnose.Between(before, after))
	r.Keys = r.exactChange(before.Keys, after.Keys)
	now.Since, now.GrowthSeconds = r.Old.Taken, r.Seconds
	for _, change := range r.compareOwners(old, now) {
		total := now.Total(change.Name)
		total.Growth, total.GrowthGuessed = diagnose.Known(change.Bytes.By), change.Guessed
	}
}

// firstAndLastLook returns the earliest look at the keys among the readings, and the evidence as of its own
// look. They are nil unless those are two looks.
func firstAndLastLook(e *diagnose.Evidence, patterns []string) (first, last *diagnose.Evidence) {
	i := slices.IndexFunc(e.Readings, func(r diagnose.Reading) bool {
		return r.Capture != nil && len(r.Capture.Families) > 0 || r.Keys == diagnose.Known[int64](0)
	})
	if i < 0 {
		return nil, nil
	}
	// A recording joins the figures of one moment with the nearest look.
	last, own := new(*e), e.Reading().Capture.Families
	for _, r := range e.Readings {
		if r.Capture != nil && len(own) > 0 && slices.Equal(r.Capture.Families, own) {
			last.Taken = r.At
		}
	}
	if !e.Readings[i].At.Before(last.Taken) {
		return nil, nil
	}
	k := &diagnose.Keyspace{AllNamesSeen: true}
	if capture := e.Readings[i].Capture; capture != nil {
		k = capturedKeyspace(capture, e.Keyspace, patterns)
	}
	return &diagnose.Evidence{Source: e.Source, Taken: e.Readings[i].At, Keyspace: k}, last
}

// capturedKeyspace takes from a later keyspace what a capture does not keep: how the keys were looked at.
func capturedKeyspace(c *diagnose.Capture, later *diagnose.Keyspace, patterns []string) *diagnose.Keyspace {
	k := &diagnose.Keyspace{AllNamesSeen: later.AllNamesSeen, Sampled: later.Sampled, Patterns: later.Patterns, SizesGuessed: later.SizesGuessed}
	var weight float64
	for _, f := range c.Families {
		k.Families = append(k.Families, diagnose.Family{Pattern: f.Pattern, Keys: f.Keys, Bytes: f.Bytes, NoTTLBytes: diagnose.Exactly(f.NoTTLBytes)})
		k.Keys, k.Bytes = k.Keys.Plus(f.Keys), k.Bytes.Plus(f.Bytes)
		// A capture can rest on a much smaller sample, whose size shows in its bounds.
		if above := float64(f.Keys.High-f.Keys.Value) / z95; above > 0 {
			weight = max(weight, above*above/float64(max(f.Keys.Value, 1)))
		}
		k.AllNamesSeen = k.AllNamesSeen && f.Keys.Exact() && (f.Bytes.Exact() || len(c.Families) > 1)
	}
	if weight > 0 {
		k.Sampled = min(k.Sampled, int64(float64(k.Keys.Value)/weight))
	}
	all := diagnose.Family{Pattern: "*"}
	var claims []string
	for _, size := range c.Claims {
		if size.Pattern != "" {
			claims = append(claims, size.Pattern)
		}
		all.Keys, all.Bytes = all.Keys.Plus(size.Keys), all.Bytes.Plus(size.Bytes)
		all.Claimed = append(all.Claimed, diagnose.Claimed{Claim: size.Pattern, Volume: diagnose.Volume{Keys: size.Keys, Bytes: size.Bytes}})
	}
	if slices.Equal(claims, patterns) {
		k.Claims, k.Families = claims, []diagnose.Family{all}
	}
	return k
}
