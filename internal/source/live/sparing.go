package live

import (
	"context"
	"math/bits"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/family"
)

// A key's size costs the server no hit, but its type, TTL and idle time cost one each. So a sparing look
// asks those of some strings only, and lets each stand for the next few of its family and size.
const (
	// firstOfKind keys are asked everything. If all are strings, the rest are taken to be.
	firstOfKind = 100
	// A replay is given the idle times of about askedForReplay keys. A capture needs far fewer TTLs.
	askedForReplay, askedForRoutine, askedForCapture = 5000, 1500, 500
)

// kindred is the keys of one family whose sizes are within a factor of two.
type kindred struct {
	strings, met int
	mixed        bool
	// latest was asked the most recently.
	latest *record
}

// Absorb is called when two families turn out to be one, which then starts anew.
func (k *kindred) Absorb(*kindred) { *k = kindred{} }

// Bytes ranks the family, for when there are too many.
func (k *kindred) Bytes() float64 { return float64(k.strings + k.met) }

// sparing is the state of a sparing look.
type sparing struct {
	// asked is how many keys of a first sample to ask.
	asked int64
	// everyTTL has each key asked its own TTL, and keeps those with one apart from those without.
	everyTTL bool
	kinds    family.Table[kindred, *kindred]
	// largestSpared is the size of the largest key that another has stood for.
	largestSpared int64
}

// dropBorrowed takes the idle times and counters of other keys off those that are shown by name.
func (s *sparing) dropBorrowed(keys []diagnose.Key) {
	for i := range keys {
		if key := &keys[i]; key.Type == "string" && key.MemoryUsage.Value <= s.largestSpared {
			key.IdleSeconds, key.Frequency = diagnose.Maybe[int64]{}, diagnose.Maybe[int64]{}
		}
	}
}

// measureSparingly gives each record its size, type, TTL and use.
func (l *keyReader) measureSparingly(ctx context.Context, records []*record) error {
	for _, r := range records {
		l.ask(r, factUsage, "MEMORY", "USAGE", r.name)
	}
	if err := l.send(ctx); err != nil {
		return err
	}
	if l.sparing.everyTTL {
		if err := l.measureTTLs(ctx, records); err != nil {
			return err
		}
	}
	kindOf := func(r *record) *kindred {
		class := byte(bits.Len64(uint64(r.usage)) % 32)
		if l.sparing.everyTTL {
			if class %= 16; r.ttl != unknown {
				class += 16
			}
		}
		return &l.sparing.kinds.Place([]byte(r.name), class).Tally
	}
	every := int(max((min(l.totalKeys(), firstSample)+l.sparing.asked/2)/l.sparing.asked, 1))
	var typed []*record
	var stands [][2]*record
	for _, r := range records {
		if r.gone || r.hidden {
			continue
		}
		kind := kindOf(r)
		if kind.mixed || kind.strings < firstOfKind || r.usage >= l.largeKey() {
			l.askLookups(r, tallying)
			typed = append(typed, r)
			continue
		}
		if r.kind = "string"; kind.met%every == 0 {
			kind.latest = r
			l.askLookups(r, tallying)
		} else {
			stands = append(stands, [2]*record{r, kind.latest})
		}
		kind.met++
	}
	if err := l.send(ctx); err != nil {
		return err
	}
	for _, r := range typed {
		if kind := kindOf(r); r.kind == "string" {
			kind.strings++
		} else if !r.gone {
			kind.mixed = true
		}
	}
	for _, pair := range stands {
		r, asked := pair[0], pair[1]
		r.use, l.sparing.largestSpared = asked.use, max(l.sparing.largestSpared, r.usage)
		if !l.sparing.everyTTL {
			r.ttl, r.expireAt, r.gone = asked.ttl, asked.expireAt, asked.gone
		}
	}
	return nil
}

func (l *keyReader) measureTTLs(ctx context.Context, records []*record) error {
	for _, r := range records {
		if !r.gone && !r.hidden && !l.untimed {
			l.ask(r, factTTL, l.can.ttl, r.name)
		}
	}
	return l.send(ctx)
}
