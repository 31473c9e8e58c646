package embeddedsim

import (
	"fmt"
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// sameMemory is the share by which two runs' memory can differ and be not worth telling apart.
const sameMemory = 0.03

// outcome is the few words behind a verdict.
type outcome struct {
	text string
	// atAnyLoad says the same without figures. It is empty when the text does not rest on the rate of writes.
	atAnyLoad string
}

func stated(format string, args ...any) outcome { return outcome{text: fmt.Sprintf(format, args...)} }

func projected(atAnyLoad, format string, args ...any) outcome {
	return outcome{fmt.Sprintf(format, args...), atAnyLoad}
}

// success describes a fix that works. clear is the first moment from which the finding is gone.
func (c *comparison) success(clear int) outcome {
	after := &c.after.result
	switch change := c.after.changes[0]; {
	case change.Kind == diagnose.AddJitter:
		return stated("expiry is spread over %s", units.Duration(change.Duration))
	case change.Kind == diagnose.ReclaimExpired || change.Kind == diagnose.DeleteFamily && !c.refusalsMatter():
		return stated("frees %s at once", units.Bytes(c.freed()))
	case (change.Setting == "hz" || change.Setting == "active-expire-effort") && c.moments[0].before.bytes > 0:
		return stated("clears within %s", units.Seconds(c.moments[clear].seconds))
	case c.hitsGained() >= noticeableHits && (after.EvictedKeys > 0 || c.finding.Rule == missesRule) && c.before.result.RejectedWrites == 0:
		return c.hitRatios()
	case after.EvictedKeys == 0 && math.Abs(float64(after.FinalBytes-c.before.result.FinalBytes)) < sameMemory*float64(after.FinalBytes):
		if c.before.result.Settings.Policy.Value == diagnose.NoEviction && after.Settings.Policy.Value != diagnose.NoEviction {
			return stated("at the limit, keys are evicted and writes go through")
		}
		return stated("the finding is gone")
	}
	course := c.course()
	if c.hitsGained() <= -noticeableHits {
		return stated("%s, but %s", c.words(course), c.hitRatios().text)
	}
	return course
}

// course describes where memory goes after the fix.
func (c *comparison) course() outcome {
	const level, wavering, full = 0.01, 0.1, 0.98
	after := &c.after.result
	if len(after.Evicted) > 0 && float64(after.FinalBytes) >= full*float64(after.MaxMemory) {
		if pattern := c.newlyEvicted(); pattern != "" {
			return stated("writes go through, and now %s is evicted too", units.Name(pattern))
		}
		if most := after.Evicted[0]; most.Pattern != workload.AllKeys && most.Keys*2 > after.EvictedKeys {
			return stated("writes go through, and %s is evicted to make room", units.Name(most.Pattern))
		}
		return stated("writes go through, and keys are evicted to make room")
	}
	// Memory can fall that far by eviction only when a large key goes whole.
	if len(after.Evicted) > 0 && after.ExpiredKeys == 0 && after.FinalBytes < after.MaxMemory/2 {
		return stated("%s is evicted whole", units.Name(after.Evicted[0].Pattern))
	}
	// A sample wavers around a level, so a trend has to be unbroken or large.
	late := after.Memory[len(after.Memory)*7/8:]
	trend, span := late[len(late)-1]-late[0], slices.Max(late)-slices.Min(late)
	horizon := units.Duration(c.after.node.model.Workload.Horizon)
	switch steady := slices.IsSorted(late) || float64(max(span, after.FinalBytes-after.Memory[len(after.Memory)/2])) > wavering*float64(after.FinalBytes); {
	case steady && float64(trend) > level*float64(after.FinalBytes):
		return projected("memory grows as new keys come", "memory grows to %s in %s", units.Bytes(after.FinalBytes), horizon)
	case steady && float64(-trend) > level*float64(after.FinalBytes):
		return projected("memory falls", "memory falls to %s in %s", units.Bytes(after.FinalBytes), horizon)
	}
	if after.Settings.Policy.Value == diagnose.NoEviction && after.MaxMemory > 0 {
		return projected("memory levels off, unless the load fills the limit first", "memory levels off at %s", units.Bytes(after.FinalBytes))
	}
	return projected("memory levels off", "memory levels off at %s", units.Bytes(after.FinalBytes))
}

// newlyEvicted is the largest family that a server which evicts anyway loses only with the fix.
func (c *comparison) newlyEvicted() string {
	before := c.before.result.Evicted
	for _, family := range c.after.result.Evicted {
		already := slices.ContainsFunc(before, func(f diagnose.FamilyTally) bool { return f.Pattern == family.Pattern })
		if len(before) > 0 && !already && family.Pattern != workload.AllKeys {
			return family.Pattern
		}
	}
	return ""
}

func (c *comparison) hitRatios() outcome {
	text := fmt.Sprintf("hits go from %s to %s", units.Percent(c.before.result.HitRatio.Value), hitRatio(&c.after.result))
	if r := c.after.result.HitRange; r != nil {
		return stated("%s, perhaps %s (%s)", text, units.Percent(c.after.result.HitRatio.Value), remedy(r))
	}
	return stated("%s", text)
}

func (c *comparison) refusals() outcome {
	after := &c.after.result
	if after.RefusedUntil.Value < 0.9*c.after.node.model.Workload.Horizon.Seconds() {
		return projected("writes are refused at the limit until keys expire", "writes are refused for up to %s", units.Seconds(after.RefusedUntil.Value))
	}
	if from := after.RefusedFrom.Value; !c.stillRefusesAtFirst() && from >= 1 {
		return projected("writes are refused once the limit is reached", "writes are refused after %s", units.Seconds(from))
	}
	return stated("writes are refused")
}

// relapse describes a finding that is gone at the first of the moments, and back at the last.
func (c *comparison) relapse(moments []moment) outcome {
	if again, known := c.fullAgain(); known {
		return again
	}
	back := slices.IndexFunc(moments, func(m moment) bool { return m.after.severity >= m.before.severity && m.after.bytes >= m.before.bytes/2 })
	if back < 0 {
		return c.improvement()
	}
	if freed := c.freed(); float64(freed) > sameMemory*float64(c.before.result.Memory[0]) {
		return projected("frees "+units.Bytes(freed)+", but is back as new keys come", "frees %s, but is back within %s", units.Bytes(freed), units.Seconds(moments[back].seconds))
	}
	return projected("it is back as new keys come", "it is back within %s", units.Seconds(moments[back].seconds))
}

func (c *comparison) freed() int64 { return c.before.result.Memory[0] - c.after.result.Memory[0] }

const (
	fillsAgain = "makes room, until new keys fill it"
	causeStays = "makes room, but the cause stays"
)

// fullAgain says how long the fix puts off the limit, if it does and that is all.
func (c *comparison) fullAgain() (outcome, bool) {
	// A cache that evicts is meant to be full, so more room shows in its hits.
	if c.before.result.RejectedWrites == 0 && c.before.result.EvictedKeys > 0 && c.hitsGained() >= noticeableHits {
		return c.hitRatios(), true
	}
	before, after, about := c.before.result.FullAfterSeconds, c.after.result.FullAfterSeconds, ""
	if !after.Known {
		after.Value, about = c.fullBeyondHorizon(), "about "
	}
	if !before.Known || after.Value <= before.Value || units.Seconds(after.Value) == units.Seconds(before.Value) {
		return outcome{}, false
	}
	if before.Value <= atOnce {
		return projected(fillsAgain, "full again in %s%s", about, units.Seconds(after.Value)), true
	}
	return projected(fillsAgain, "full in %s%s, not %s", about, units.Seconds(after.Value), units.Seconds(before.Value)), true
}

// fullBeyondHorizon carries unbroken growth on to the limit; 0 when there is no such growth.
func (c *comparison) fullBeyondHorizon() float64 {
	after, horizon := &c.after.result, c.after.node.model.Workload.Horizon.Seconds()
	late := after.Memory[len(after.Memory)/2:]
	middle := late[len(late)/2]
	if after.MaxMemory == 0 || !slices.IsSorted(late) || after.FinalBytes == middle || after.FinalBytes-middle < (middle-late[0])/2 {
		return 0
	}
	return horizon + float64(after.MaxMemory-after.FinalBytes)/float64(after.FinalBytes-late[0])*horizon/2
}

func (c *comparison) sooner(clear int) outcome {
	return stated("clears sooner, within %s", units.Seconds(c.moments[clear].seconds))
}

// improvement describes a finding that stays, but smaller.
func (c *comparison) improvement() outcome {
	before, after := &c.before.result, &c.after.result
	if again, known := c.fullAgain(); known {
		return again
	}
	switch last := c.moments[len(c.moments)-1]; {
	case c.refusalsMatter() && after.RejectedWrites > 0:
		return projected("fewer writes are refused", "%s fewer writes are refused", units.Percent(1-float64(after.RejectedWrites)/float64(before.RejectedWrites)))
	case c.refusalsMatter():
	case c.hitsGained() >= noticeableHits:
		return c.hitRatios()
	case !last.after.own:
		return stated("%s stays", last.after.symptom)
	case last.after.bytes < last.before.bytes:
		return projected("smaller, but still there", "down from %s to %s", units.Bytes(last.before.bytes), units.Bytes(last.after.bytes))
	}
	if c.onlyRaisesLimit() {
		return stated(causeStays)
	}
	return c.course()
}

// noChange describes a fix that fails.
func (c *comparison) noChange() outcome {
	after := &c.after.result
	switch last := c.moments[len(c.moments)-1]; {
	case c.refusalsMatter() && c.stillRefusesAtFirst():
		return stated("writes are still refused")
	case c.refusalsMatter() && after.RejectedWrites > 0:
		return c.refusals()
	case c.finding.Topic != diagnose.TopicExpiry && after.EvictedKeys > 0:
		return c.evictions()
	case c.onlyRaisesLimit():
		return stated(causeStays)
	case last.after.bytes > 0:
		return projected("the finding stays", "%s is still at stake", units.Bytes(last.after.bytes))
	}
	return stated("the finding stays")
}

func (c *comparison) evictions() outcome {
	evicted, horizon := c.after.result.EvictedKeys, c.after.node.model.Workload.Horizon
	if rate := float64(evicted) / horizon.Seconds(); rate >= 1 {
		return projected("keys are still evicted", "still evicts %s a second", units.Plural(int64(math.Round(rate)), "key"))
	}
	return projected("keys are still evicted", "still evicts %s in %s", units.Plural(evicted, "key"), units.Duration(horizon))
}
