package engine

import (
	"math"
	"slices"
	"strings"
	"unsafe"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// ranking is how a policy chooses its victim.
type ranking int

const (
	neverEvict ranking = iota
	byIdleTime
	byFrequency
	byDeadline
	atRandom
	exactRecency
)

const (
	noLimit = math.MaxInt64
	// clockMask is the LRU clock's 24 bits of seconds.
	clockMask               = 1<<24 - 1
	newCounter, fullCounter = 5, 255
	// mostSamples is the servers' own cap from 7.4. More would not change which keys go.
	mostSamples = 64
)

type evictor struct {
	limit                   int64
	ranking                 ranking
	volatile, writesOnly    bool
	samples                 int
	logFactor, decayMinutes int64

	pool pool
	// drawn holds the next two samples, as fractions of the number of entries, and turn counts those taken.
	drawn [2][mostSamples]uint32
	turn  uint

	// uses lists keys by last use, for exact LRU. A use is void once its key is used again.
	uses   []use
	oldest int
	serial uint32
}

type use struct {
	id     ID
	serial uint32
}

func newEvictor(config *Config) evictor {
	s, policy := &config.Settings, config.Settings.Policy.Value
	_, order, _ := strings.Cut(string(policy), "-")
	ev := evictor{
		limit:        s.MaxMemory.Value,
		ranking:      map[string]ranking{"lru": byIdleTime, "lrm": byIdleTime, "lfu": byFrequency, "ttl": byDeadline, "random": atRandom}[order],
		volatile:     policy.Volatile(),
		writesOnly:   order == "lrm",
		samples:      int(min(max(s.Samples.Value, 1), mostSamples)),
		logFactor:    min(max(s.LFULogFactor.Value, 0), math.MaxInt32),
		decayMinutes: max(s.LFUDecayTime.Value, 0),
	}
	if config.ExactLRU {
		ev.ranking, ev.volatile, ev.writesOnly = exactRecency, false, false
	}
	random := Random(NumberID(config.Seed + 1))
	for i := range mostSamples {
		ev.drawn[0][i], ev.drawn[1][i] = uint32(random.Uint64()), uint32(random.Uint64())
	}
	if ev.limit <= 0 || config.Replica {
		ev.limit = noLimit
	}
	return ev
}

// MakeRoom evicts until memory is within the limit, as a server does before every command. It
// reports whether that succeeded.
func (e *Engine) MakeRoom() bool {
	if e.used <= e.limit {
		return true
	}
	made := e.evict()
	e.closeHole()
	return made
}

// evict leaves the last victim's slot as the hole.
func (e *Engine) evict() bool {
	if e.FullAt == 0 {
		e.FullAt = e.now
	}
	for e.used > e.limit {
		e.closeHole()
		if e.ranking == neverEvict || len(e.entries) == 0 || e.volatile && e.deadlines.count == 0 {
			return false
		}
		slot := e.victim()
		entry := &e.entries[slot]
		tally := &e.Tallies[entry.Class]
		tally.Evicted += tally.Weight
		tally.EvictedBytes += tally.Weight * entry.Bytes
		e.vacate(slot)
	}
	return true
}

func (e *Engine) victim() (slot int) {
	switch e.ranking {
	case atRandom:
		return e.drawSlot()
	case exactRecency:
		return e.leastRecent()
	}
	// A pool of keys that have gone can turn the first sample away, but is empty for the second.
	for range 2 {
		e.sample()
		for e.pool.size > 0 {
			if slot, found := e.seek(e.pool.take()); found {
				return slot
			}
		}
	}
	panic("engine: a key that was just sampled is not in its table")
}

// seek finds a candidate, which has seldom moved. Keys can share a hash, so it accepts only one that may be evicted.
func (e *Engine) seek(c candidate) (slot int, found bool) {
	accept := func(slot int) bool {
		return e.sampled[slot].hash == c.hash && (!e.volatile || e.entries[slot].ExpireAt != 0)
	}
	if slot = int(c.slot); slot < len(e.sampled) && accept(slot) {
		return slot, true
	}
	return e.slots.find(c.hash, accept)
}

// sample offers the pool maxmemory-samples keys. The usual policy draws them two turns ahead, so as not
// to wait for memory.
func (e *Engine) sample() {
	if e.ranking != byIdleTime || e.volatile {
		for range e.samples {
			slot := e.drawSlot()
			if score := e.score(slot); score > e.pool.bar() {
				e.nominate(slot, score)
			}
		}
		return
	}
	sampled, keys := e.sampled, uint64(len(e.sampled))
	now, next := e.drawn[e.turn&1][:e.samples], e.drawn[^e.turn&1][:e.samples]
	e.turn++
	random, worst, oldest := e.random, e.pool.bar(), uint64(math.MaxUint64)
	for i := range now {
		slot := int(uint64(now[i]) * keys >> 32)
		if score := e.idleSeconds(slot); score > worst {
			e.nominate(slot, score)
			worst = e.pool.bar()
		}
		now[i] = uint32(random.Uint64())
		oldest = min(oldest, uint64(sampled[uint64(next[i])*keys>>32].lastUse)<<32|uint64(i))
	}
	e.random = random
	// The oldest key of the next sample is the likely victim then.
	e.prefetchVictim(int(uint64(next[uint32(oldest)]) * keys >> 32))
	prefetchDrawn(sampled, now)
}

func (e *Engine) nominate(slot int, score int64) {
	e.prefetchVictim(slot)
	e.pool.offer(candidate{score, e.sampled[slot].hash, uint32(slot)})
}

// prefetchVictim has what a key's eviction will touch fetched meanwhile.
func (e *Engine) prefetchVictim(slot int) {
	name := unsafe.Pointer(nil)
	if slot < len(e.Names) {
		name = unsafe.Pointer(&e.Names[slot])
	}
	entry := &e.entries[slot]
	prefetch(unsafe.Pointer(&e.slots.groups[e.slots.home(e.sampled[slot].hash)]), unsafe.Pointer(entry), unsafe.Pointer(&entry.counter), name)
}

func (e *Engine) drawSlot() int {
	// When every key has a TTL the two tables hold the same keys, and entries is the quicker to draw from.
	if !e.volatile || e.deadlines.count == len(e.entries) {
		return e.random.Below(len(e.entries))
	}
	return e.deadlines.draw(&e.random)
}

func (e *Engine) score(slot int) int64 {
	switch e.ranking {
	case byFrequency:
		return fullCounter - e.frequency(slot)
	case byDeadline:
		return -int64(e.entries[slot].ExpireAt)
	}
	return e.idleSeconds(slot)
}

// idleSeconds wraps as the 24-bit clock does. A postponed key's last use can lie ahead.
func (e *Engine) idleSeconds(slot int) int64 {
	return int64(max(int32(e.second-e.sampled[slot].lastUse), 0) & clockMask)
}

func (e *Engine) decay(lastUse uint32) int64 {
	minutes := int64(e.second/60) - int64(lastUse/60)
	if e.decayMinutes == 0 || minutes <= 0 {
		return 0
	}
	return minutes / e.decayMinutes
}

func (e *Engine) frequency(slot int) int64 {
	return max(int64(e.entries[slot].counter)-e.decay(e.sampled[slot].lastUse), 0)
}

// usage returns a key's idle seconds or its LFU counter, whichever the policy keeps.
func (e *Engine) usage(slot int) (idleSeconds, frequency diagnose.Maybe[int64]) {
	switch e.ranking {
	case byFrequency:
		frequency = diagnose.Known(e.frequency(slot))
	case exactRecency:
	default:
		idleSeconds = diagnose.Known(e.idleSeconds(slot))
	}
	return idleSeconds, frequency
}

func (e *Engine) touch(slot int) {
	switch e.ranking {
	case exactRecency:
		e.recordUse(slot)
		return
	case byFrequency:
		counter := e.frequency(slot)
		if odds := max(counter-newCounter, 0)*e.logFactor + 1; counter < fullCounter && e.random.Below(int(odds)) == 0 {
			counter++
		}
		e.entries[slot].counter = uint8(counter)
	}
	e.sampled[slot].lastUse = e.second
}

func (e *Engine) recordUse(slot int) {
	e.serial++
	e.sampled[slot].lastUse = e.serial
	if len(e.uses) == cap(e.uses) && len(e.uses) > 2*len(e.entries) {
		e.uses = slices.DeleteFunc(e.uses, func(u use) bool {
			_, stands := e.standing(u)
			return !stands
		})
		e.oldest = 0
	}
	e.uses = append(e.uses, use{e.idAt(slot), e.serial})
}

func (e *Engine) standing(u use) (slot int, stands bool) {
	slot, found := e.find(u.id)
	return slot, found && e.sampled[slot].lastUse == u.serial
}

func (e *Engine) leastRecent() int {
	for ; ; e.oldest++ {
		if slot, stands := e.standing(e.uses[e.oldest]); stands {
			return slot
		}
	}
}
