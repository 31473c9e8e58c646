package embeddedsim

import (
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	// atOnce is the seconds within which relief counts as immediate.
	atOnce = 60
	// A fix that leaves its finding is partial when it cuts the harm to betterShare or less.
	betterShare = 0.75
)

// comparison is a fix's run beside the unchanged one, for one finding.
type comparison struct {
	finding       *diagnose.Finding
	before, after *trial
	// moments holds the looks at which the unchanged run has the finding. Others say nothing of a
	// fix: a storm passes and a backlog drains by itself.
	moments []moment
}

type moment struct {
	seconds       float64
	before, after findingState
}

// findingState is a finding as one look saw it. Its severity is OK when it is gone.
type findingState struct {
	severity diagnose.Severity
	// own is set when the finding itself is there, with so many bytes; symptom names one that is.
	own     bool
	bytes   int64
	symptom string
}

func newComparison(finding *diagnose.Finding, before, after *trial) *comparison {
	c := &comparison{finding: finding, before: before, after: after}
	for i, look := range before.looks {
		m := moment{look.seconds, c.stateAt(look), c.stateAt(after.looks[i])}
		if m.before.severity > diagnose.OK && look.sparse == after.looks[i].sparse {
			c.moments = append(c.moments, m)
		}
	}
	return c
}

// stateAt finds the finding or one of its symptoms, as grave as a warning or as the finding was.
func (c *comparison) stateAt(at look) findingState {
	var worst findingState
	for _, found := range at.findings {
		switch {
		case found.Rule == c.finding.Rule && found.Severity >= min(c.finding.Severity, diagnose.Warning) && c.isAbout(&found):
			worst.own, worst.bytes = true, max(worst.bytes, found.Bytes.Value)
		case !slices.Contains(c.finding.Symptoms, found.Rule) || found.Severity < diagnose.Warning || !c.isAbout(&found):
			continue
		case found.Severity == diagnose.Critical && !at.refusing:
			// A rule's forecast of refused writes gives way to the replay, which shows whether they come.
			continue
		default:
			worst.symptom = found.Rule
		}
		worst.severity = max(worst.severity, found.Severity)
	}
	return worst
}

// isAbout tells the finding from its rule's findings about other families.
func (c *comparison) isAbout(found *diagnose.Finding) bool {
	if len(c.finding.Families) == 0 || len(found.Families) == 0 {
		return true
	}
	return slices.ContainsFunc(found.Families, func(pattern string) bool { return slices.Contains(c.finding.Families, pattern) })
}

func (c *comparison) verdict() (diagnose.Verdict, string) {
	verdict, outcome := c.decide()
	return verdict, c.words(outcome)
}

// words gives a projected figure only as far as the load is known.
func (c *comparison) words(o outcome) string {
	switch load := c.after.node.model.Workload; {
	case o.atAnyLoad == "":
	case load.GuessedRate:
		return o.atAnyLoad
	case load.Kind == diagnose.WorkloadAssumed:
		return o.text + " (assumed load)"
	}
	return o.text
}

// sweepOutcome says what comes of a TTL fix whose writer is left as it is.
func (c *comparison) sweepOutcome() string {
	const onlyOldKeys = "new keys do not get it"
	if len(c.moments) == 0 {
		return onlyOldKeys
	}
	if after := &c.after.result; after.RefusedFrom.Value >= 1 && !c.stillRefusesAtFirst() {
		return c.words(projected("writes are refused again as new keys come", "writes are refused after %s", units.Seconds(after.RefusedFrom.Value)))
	}
	verdict, outcome := c.decide()
	if verdict == diagnose.Works && c.after.node.model.Workload.GuessedRate {
		return onlyOldKeys
	}
	return c.words(outcome)
}

func (c *comparison) decide() (diagnose.Verdict, outcome) {
	gone := func(m moment) bool { return m.after.severity == diagnose.OK }
	first, last := slices.IndexFunc(c.moments, gone), c.moments[len(c.moments)-1]
	persists := last.seconds == c.before.looks[len(c.before.looks)-1].seconds
	switch {
	// A guess at the load cannot show that the limit is ever reached.
	case c.startsRefusals() && !c.after.node.model.Workload.GuessedRate:
		return diagnose.Unsafe, c.refusals()
	case first < 0 && c.startsRefusals():
		return diagnose.Fails, c.refusals()
	case c.startsRefusals():
		return diagnose.Partial, c.refusals()
	case gone(last) && c.reordersEviction() && c.hitsGained() <= -noticeableHits:
		// Modelled reads have popularity but little recency, so they cannot speak against LRU.
		return diagnose.NotSimulated, stated("only a trace can show its hit ratio")
	case first < 0 && c.better():
		return diagnose.Partial, c.improvement()
	// Only a measured load can show that the room is used up at once.
	case first < 0 && c.after.node.model.Workload.GuessedRate && c.onlyRaisesLimit() && c.before.result.RejectedWrites > 0:
		return diagnose.Partial, stated(fillsAgain)
	case first < 0 && c.liftsLimitThatBinds():
		return diagnose.Partial, stated(causeStays)
	case first < 0:
		return diagnose.Fails, c.noChange()
	case !gone(last):
		return diagnose.Partial, c.relapse(c.moments[first:])
	}
	clear := len(c.moments)
	for clear > 0 && gone(c.moments[clear-1]) {
		clear--
	}
	switch back := c.putOffUntil(last); {
	case back > 0:
		return diagnose.Partial, projected("only puts it off", "puts it off by under %s", units.Seconds(back))
	case c.after.result.RejectedWrites > 0 && (c.refusalsMatter() || c.isMeantToMakeRoom()):
		return diagnose.Partial, c.refusals()
	case clear > 0 && c.moments[clear-1].seconds >= atOnce && !persists:
		return diagnose.Partial, c.sooner(clear)
	case c.growsIntoNewRoom():
		return diagnose.Partial, projected(fillsAgain, "full in about %s", units.Seconds(c.fullBeyondHorizon()))
	case c.guessesThatRoomLasts():
		return diagnose.Partial, stated("makes room; whether that is enough depends on the load")
	}
	return diagnose.Works, c.success(clear)
}

// liftsLimitThatBinds reports whether a higher limit lets a server take writes that has nothing to evict.
// Its refusals need not show in the replay, which adds nothing to a single key that fills the server.
func (c *comparison) liftsLimitThatBinds() bool {
	before, after := &c.before.result, &c.after.result
	return c.onlyRaisesLimit() && before.EvictedKeys == 0 &&
		before.FullAfterSeconds.Or(endless) <= atOnce && after.FullAfterSeconds.Or(endless) > atOnce
}

// growsIntoNewRoom reports whether a higher limit ends the finding only because the replay ends first.
func (c *comparison) growsIntoNewRoom() bool {
	return c.onlyRaisesLimit() && c.finding.Topic != diagnose.TopicEviction && c.fullBeyondHorizon() > 0
}

// guessesThatRoomLasts reports whether a higher limit on a full server ends the finding only by a guess
// at the load: that keys come no faster than they expire, or that other keys are evicted instead.
func (c *comparison) guessesThatRoomLasts() bool {
	const nearlyFull = 0.9
	model := c.after.node.model
	if !model.Workload.GuessedRate || !c.onlyRaisesLimit() || model.Source.Fullness().Value < nearlyFull {
		return false
	}
	return model.Source.Settings.Policy.Value == diagnose.NoEviction || c.after.result.EvictedKeys > 0 && c.hitsGained() < noticeableHits
}

func (c *comparison) onlyRaisesLimit() bool {
	before := c.before.result.MaxMemory
	return len(c.after.changes) == 1 && before > 0 && c.after.result.MaxMemory > before
}

// putOffUntil is the seconds at which the fix's run has the finding or refuses writes, where the unchanged
// run stopped evicting only by going on to refuse writes. It is 0 otherwise.
func (c *comparison) putOffUntil(last moment) float64 {
	if c.finding.Topic != diagnose.TopicEviction {
		return 0
	}
	for i, at := range c.after.looks {
		if at.seconds > last.seconds && c.before.looks[i].refusing && (at.refusing || c.stateAt(at).own) {
			return at.seconds
		}
	}
	return 0
}

// startsRefusals reports whether the fix has writes refused that would have been accepted: at all, or much sooner.
func (c *comparison) startsRefusals() bool {
	before, after := &c.before.result, &c.after.result
	return after.RejectedWrites > 0 && (before.RejectedWrites == 0 || before.RefusedFrom.Value > 2*after.RefusedFrom.Value+atOnce)
}

// isMeantToMakeRoom is false for a fix such as jitter, which is no worse for a server that fills up anyway.
func (c *comparison) isMeantToMakeRoom() bool {
	return slices.ContainsFunc(c.after.changes, func(change diagnose.Change) bool {
		return change.NeedsWriter() || change.Kind == diagnose.DeleteFamily || change.Setting == limitSetting || change.Setting == policySetting
	})
}

// reordersEviction reports whether the fix is another policy over the same keys.
func (c *comparison) reordersEviction() bool {
	before, after := c.before.result.Settings.Policy.Value, c.after.result.Settings.Policy.Value
	return before != after && before.AllKeys() == after.AllKeys() && before.Volatile() == after.Volatile()
}

// refusalsMatter reports whether the finding is one that ends in refused writes.
func (c *comparison) refusalsMatter() bool {
	return c.before.result.RejectedWrites > 0 && slices.ContainsFunc(c.moments, func(m moment) bool { return m.before.severity == diagnose.Critical })
}

// stillRefusesAtFirst reports whether writes that are failing now go on failing after the fix.
func (c *comparison) stillRefusesAtFirst() bool {
	before, after := &c.before.result, &c.after.result
	return before.RefusedFrom.Known && before.FullAfterSeconds.Value <= atOnce && after.RefusedUntil.Value > atOnce &&
		after.FullAfterSeconds.Value <= before.FullAfterSeconds.Value && after.RefusedFrom.Value <= 2*before.RefusedFrom.Value+atOnce
}

// better reports whether a finding that stays is at least clearly smaller.
func (c *comparison) better() bool {
	before, after := &c.before.result, &c.after.result
	if c.refusalsMatter() {
		return float64(after.RejectedWrites) <= betterShare*float64(before.RejectedWrites) ||
			after.FullAfterSeconds.Or(endless) > max(before.FullAfterSeconds.Value/betterShare, atOnce) && !c.stillRefusesAtFirst()
	}
	var bytesBefore, bytesAfter float64
	for _, m := range c.moments {
		bytesBefore, bytesAfter = bytesBefore+float64(m.before.bytes), bytesAfter+float64(m.after.bytes)
	}
	last := c.moments[len(c.moments)-1]
	return last.after.severity < last.before.severity || last.before.own && !last.after.own || bytesBefore > 0 && bytesAfter <= betterShare*bytesBefore || c.hitsGained() >= noticeableHits
}

const (
	endless = 1e18
	// noticeableHits is the least change in hit ratio that is worth a word.
	noticeableHits = 0.02
)

// merit ranks fixes beyond their verdicts.
type merit struct {
	// slow is set when writes go on failing for now.
	slow bool
	// hits is 1 for noticeably more hits, and -1 for fewer.
	hits int
}

// compare is above zero when m is the better.
func (m merit) compare(other merit) int {
	switch {
	case m.slow == other.slow:
		return m.hits - other.hits
	case m.slow:
		return -1
	}
	return 1
}

func (c *comparison) merit() merit {
	return merit{c.stillRefusesAtFirst(), min(max(int(c.hitsGained()/noticeableHits), -1), 1)}
}

func (c *comparison) hitsGained() float64 {
	return c.after.result.HitRatio.Value - c.before.result.HitRatio.Value
}
