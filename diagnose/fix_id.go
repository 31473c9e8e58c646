package diagnose

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strconv"
	"time"
)

// TouchesKeys reports whether the change is made to keys, which only a plan can do.
func (c Change) TouchesKeys() bool {
	return deadParts[c.Kind] != "" ||
		slices.Contains([]ChangeKind{AddTTL, CapTTL, ShortenTTL, AddJitter, DeleteFamily, DeleteIdle, DeleteKey, ReclaimExpired}, c.Kind)
}

// NeedsPlan reports whether the fix changes keys, so that its commands make a plan and apply it.
func (f Fix) NeedsPlan() bool { return slices.ContainsFunc(f.Changes, Change.TouchesKeys) }

// ID names the fix to a later check, as in ttl-3fa2c1-6h: what it does, to what, and by how much.
// It is empty for a fix that no plan can hold.
func (f Fix) ID() string {
	if !f.all(func(c Change) bool { return c.TouchesKeys() || c.Kind == SetSetting }) {
		return ""
	}
	var kind ChangeKind
	var amount string
	var targets []string
	for _, c := range f.Changes {
		if c.Kind == ByHand || c.Kind == Inspect {
			continue
		}
		if kind == "" {
			kind = c.Kind
		}
		switch {
		case amount != "":
		case c.Duration > 0:
			amount = "-" + shortDuration(c.Duration)
		case c.Keep > 0:
			amount = "-" + strconv.FormatInt(c.Keep, 10)
		}
		targets = append(targets, fmt.Sprintf("%q %q %q %q %q %d %q %d", c.Kind, c.Setting, c.Value, c.Pattern, c.Key.Value, c.DB, c.Group, c.Removes))
	}
	// Another sample can rank the same families differently.
	slices.Sort(targets)
	sum := fnv.New32a()
	_, _ = fmt.Fprint(sum, targets)
	return fmt.Sprintf("%s-%06x%s", kind, sum.Sum32()>>8, amount)
}

func shortDuration(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	case d%time.Minute == 0:
		return fmt.Sprintf("%dm", d/time.Minute)
	}
	return fmt.Sprintf("%ds", max(d/time.Second, 1))
}

// Assess gives a fix that no rule made its losses and conditions, and the verdict that follows from those alone.
func (r *Report) Assess(finding *Finding, fix *Fix) {
	fix.Verdict = NotSimulated
	fix.take(r.riskOf(finding, fix.Changes))
}

// Declared returns the globs that the user declared to be state, and to be a cache.
func (r *Roles) Declared() (mustKeep, cache []string) { return r.mustKeep, r.cache }

// RefusesWrites reports whether writes are failing for lack of memory.
func (e *Evidence) RefusesWrites() bool { return e.refusesWrites() }
