package engine

import "math"

const (
	// What the cycle spends on a key, in microseconds, as measured on real servers.
	lookMicros, deleteMicros = 0.05, 1.5
	// batchesPerClockCheck is how often a cycle looks at its budget.
	batchesPerClockCheck = 16
	// staleWeight is a cycle's weight in expired_stale_perc.
	staleWeight = 0.05
	// These are the servers' own limits on hz and active-expire-effort.
	mostHz, mostEffort = 500, 10
)

// expirer is the state of the periodic expiry cycle.
type expirer struct {
	// Stale is the running share of expired keys among those that the cycle saw.
	Stale float64
	// TimeCaps counts the cycles that ran out of time, and CycleMicros the time spent in all of them.
	TimeCaps    int64
	CycleMicros float64

	// draws is set up to Redis 5.0, which draws keys at random and has no cursor.
	draws bool
	// A batch looks at batchKeys keys, and repeats when more than tolerated of them had expired.
	batchKeys, tolerated   int
	period                 Time
	slowBudget, fastBudget Time

	cursor             int
	nextTick, nextFast Time
	outOfTime          bool
	// No key expires before quietUntil, so cycles until then can be skipped. liveRun counts the keys
	// seen since the last expired one.
	quietUntil Time
	liveRun    int

	steady steadyCursor
}

func newExpirer(config *Config, now Time) expirer {
	effort, draws := int(min(max(config.Settings.ExpireEffort.Value, 1), mostEffort)-1), config.Release.Before(6, 0)
	stalePercent := 10 - effort
	if draws {
		effort, stalePercent = 0, 25
	}
	x := expirer{draws: draws, batchKeys: 20 + 5*effort, period: Second / Time(min(max(config.Settings.Hz.Value, 1), mostHz)), quietUntil: Forever}
	// The server compares whole percents, rounded down.
	for (x.tolerated+1)*100/x.batchKeys <= stalePercent {
		x.tolerated++
	}
	x.slowBudget = x.period * Time(25+2*effort) / 100
	x.fastBudget = Time(1000 + 250*effort)
	x.nextTick = now + x.period
	if config.Grain > 0 {
		x.steady = newSteadyCursor(&x, config.Grain)
	}
	return x
}

// AdvanceTo moves the clock forward, running the expiry cycles that fall due. The call also counts
// as a turn of the server's event loop, in which a fast cycle can run.
func (e *Engine) AdvanceTo(now Time) {
	switch now = max(now, e.now); {
	case e.replica:
	case e.steady.grain > 0:
		e.moveCursor(now)
	case now >= e.nextTick:
		e.runTicks(now)
	case e.outOfTime && now >= e.nextFast:
		e.setClock(now)
		e.nextFast = now + 2*e.fastBudget
		e.cycle(e.fastBudget)
	}
	e.setClock(now)
}

func (e *Engine) runTicks(until Time) {
	for e.nextTick <= until {
		if e.nextTick <= e.quietUntil {
			skipped := (min(until, e.quietUntil)-e.nextTick)/e.period + 1
			e.nextTick += skipped * e.period
			e.Stale *= math.Pow(1-staleWeight, float64(skipped))
			e.outOfTime = false
			continue
		}
		e.setClock(e.nextTick)
		// The server sets its next timer when this one's work is done.
		e.nextTick += e.period + e.cycle(e.slowBudget)
	}
}

// cycle runs batches until one finds few expired keys or the budget is spent, and returns its cost.
func (e *Engine) cycle(budget Time) Time {
	var seen, expired int
	var spent float64
	e.outOfTime = false
	for batches := 1; e.deadlines.count > 0; batches++ {
		size, found := min(e.batchKeys, e.deadlines.count), 0
		for range size {
			if slot := e.upcoming(); e.entries[slot].ExpireAt < e.now {
				e.reclaim(slot)
				found++
			} else {
				e.pass()
			}
		}
		seen, expired = seen+size, expired+found
		spent = float64(seen)*lookMicros + float64(expired)*deleteMicros
		if batches%batchesPerClockCheck == 0 && spent > float64(budget) {
			e.outOfTime = true
			e.TimeCaps++
			break
		}
		if found*e.batchKeys <= e.tolerated*size {
			break
		}
	}
	e.Stale += staleWeight * (float64(expired)/float64(max(seen, 1)) - e.Stale)
	e.CycleMicros += spent
	e.noteQuiet()
	return Time(spent)
}

// upcoming moves the cursor to the cycle's next key, and returns its slot.
func (e *Engine) upcoming() (slot int) {
	if e.draws {
		return e.deadlines.draw(&e.random)
	}
	slot, e.cursor = e.deadlines.next(e.cursor)
	return slot
}

func (e *Engine) pass() {
	e.cursor++
	e.liveRun++
}

// reclaim leaves the cursor, since closing the gap can move a key that it has not seen into this cell.
func (e *Engine) reclaim(slot int) {
	e.liveRun = 0
	e.expire(slot)
}

// noteQuiet looks for the earliest expiry time once a whole sweep has found nothing.
func (e *Engine) noteQuiet() {
	if e.liveRun < e.deadlines.count {
		return
	}
	e.liveRun, e.quietUntil = 0, Forever
	for slot := range e.deadlines.all {
		e.quietUntil = min(e.quietUntil, e.entries[slot].ExpireAt)
	}
}
