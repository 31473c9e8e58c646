package live

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// conclude reads the counters once more, to see what looking did and whether the keys are still
// those that the evidence describes, and then reports them.
func (s *inspection) conclude(ctx context.Context, k *diagnose.Keyspace) error {
	if len(s.touched) > 0 {
		s.report.Notes = append(s.report.Notes, "This server has no CLIENT NO-TOUCH, so --read-members counted as a use of "+units.Plural(int64(len(s.touched)), "key")+", and reset their idle times.")
	}
	fields, err := s.info(ctx)
	if err != nil {
		return err
	}
	after := infoevidence.From(fields)
	s.recordFootprint(after)
	hidden := s.sumOver(func(db *database) int64 { return db.hidden })
	switch {
	case fields["run_id"] != s.fields["run_id"]:
		s.report.Lack(diagnose.NeedKeys, "another server took over during the scan; run again")
	case wasEmptied(s.evidence, after):
		s.report.Lack(diagnose.NeedKeys, "the keys were flushed or mostly deleted during the scan; run again")
	case k.Sampled == 0 && (hidden > 0 || len(s.databases) > 0 && s.sumOver(keysIfRefused) == s.totalKeys()):
		s.report.Lack(diagnose.NeedKeys, "no key could be measured: the user may not read them, or their slots are not served here")
	default:
		s.report.Keyspace = k
		s.report.Settings.AllocatorQuantum = s.evidence.Settings.AllocatorQuantum
		s.report.Notes = append(s.report.Notes, s.caveats(k, hidden)...)
		if s.can.noUse != "" {
			s.report.Lack(diagnose.NeedUsage, s.can.noUse)
		}
	}
	return nil
}

func keysIfRefused(db *database) int64 {
	if db.refused {
		return db.keys
	}
	return 0
}

func (s *inspection) recordFootprint(after *diagnose.Evidence) {
	footprint, before := &s.report.Footprint, s.evidence
	footprint.Hits = s.hits
	footprint.Reclaimed = s.sumOver(func(db *database) int64 { return db.reclaimed.Keys })
	usual := before.Rates.Evicted.Value * time.Since(s.start).Seconds()
	beyond := after.Counters.Evicted.Value - before.Counters.Evicted.Value - int64(usual)
	// More than would make room for our buffers is a change in the traffic.
	keysPerBuffer := float64(largeBuffer) * float64(s.totalKeys()) / float64(max(s.keyMemory, 1))
	footprint.Evicted = min(max(beyond, 0), int64(keysPerBuffer)+1)
}

// wasEmptied reports whether keys went in bulk, other than by expiry or eviction.
func wasEmptied(before, after *diagnose.Evidence) bool {
	flushes := func(e *diagnose.Evidence) (calls int64) {
		for _, command := range e.Commands.Value {
			if slices.Contains([]string{"flushall", "flushdb", "swapdb"}, command.Name) {
				calls += command.Calls
			}
		}
		return calls
	}
	left := func(e *diagnose.Evidence) int64 { return e.Counters.Expired.Value + e.Counters.Evicted.Value }
	had, _ := before.KeyCounts()
	has, _ := after.KeyCounts()
	// A replica's keys expire by its primary's deletions, which no counter shows.
	deleted := had.Value - has.Value - (left(after) - left(before))
	const many = 1000
	return flushes(after) > flushes(before) || has.Known && deleted > max(had.Value/2, many)
}

// caveats says what the figures rest on, where that is less than usual.
func (s *inspection) caveats(k *diagnose.Keyspace, hidden int64) (notes []string) {
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	note(!s.can.usage && s.can.lengths, "MEMORY USAGE is not allowed: sizes are estimated from lengths, and those of collections scaled to fit used_memory.")
	note(!s.can.usage && !s.can.lengths, "MEMORY USAGE is not allowed and lengths cannot be read untouched: used_memory is apportioned among the keys by type, so large keys go unseen.")
	note(!s.isRedisLike() && s.can.usage, "This server does not store keys as Redis does: sizes are its own MEMORY USAGE figures.")
	note(s.profiled != nil, "Every key's size and TTL were read. In a large family of one type, the type and the idle times are those of its first %s keys.", units.Count(firstOfFamily))
	note(hidden > 0, "%s could not be measured, being barred by the user's ACL or in a slot that moved; they and their like count as unexplained.", units.Plural(hidden, "key"))
	for _, db := range s.databases {
		note(db.refused, "The keys of database %d could not be read: SELECT or SCAN was refused.", db.index)
		note(s.sawFirstSlotsOnly(db), "The sample of database %d covers its first slots only, so its bounds are wide; raise --budget, or allow CLUSTER COUNTKEYSINSLOT.", db.index)
	}
	unvisited := s.sumOver(func(db *database) int64 {
		if len(db.records) == 0 && len(db.strata) == 0 && s.options.Part.IsAll() && !db.lastWalk.complete && !db.refused {
			return 1
		}
		return 0
	})
	note(unvisited > 0, "The budget ended before %s could be looked at; raise --budget.", units.Plural(unvisited, "database"))
	note(s.stretched > 0, "The longest collections could be measured only in part, and are taken to hold the %s that no other key accounts for; an RDB file gives their exact sizes.", units.Bytes(s.stretched))
	note(k.SearchCutShort, "%s", describeCutSearch(k))
	note(s.nearThreshold && !k.Exact, "A figure is close to a rule's threshold, so another sample could change the status; --full settles it.")
	return notes
}

func describeCutSearch(k *diagnose.Keyspace) string {
	if k.SearchSeconds == 0 {
		return "The budget ended during the search for large keys; raise --budget, or use --full."
	}
	return fmt.Sprintf("The budget ended during the search for large keys, and a giant is likely among the rest. Finding it takes up to about %s: use %s, or --full.",
		units.Seconds(float64(k.SearchSeconds)), units.BudgetFlag(k.SearchSeconds))
}
