package live

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

const (
	// Keys are followed in an observation of leastFollowed or more, and families captured in one of leastCaptured.
	leastFollowed, leastCaptured = 5 * time.Second, 10 * time.Second
	// observingRate bounds the panel's commands a second. An observation is short, and so can afford more than a recorder.
	observingRate = 1500
)

func (o *Options) looksAtKeys() bool { return (o.Budget > 0 || o.Full) && o.KeysFrom == nil }

// startPanel returns a panel, if the observation is long enough and the server allows its commands. They are
// tried before the first reading, since a refusal can close the connection and a first use allocates.
func (s *server) startPanel(ctx context.Context, options Options) (*Panel, error) {
	if options.Observe < leastFollowed || !options.looksAtKeys() || !s.isRedisLike() || s.evidence.Replication.IsReplica() {
		return nil, nil
	}
	l := &keyReader{server: s}
	if err := l.probe(ctx); err != nil || !l.can.usage || l.can.use == "" {
		return nil, err
	}
	return NewPanel(PanelOptions{Patterns: options.Patterns, CommandsPerSecond: observingRate, Seed: options.Seed}), nil
}

func (o *Options) captures() bool { return o.Observe >= leastCaptured && o.looksAtKeys() }

// capturesAt reports whether the families are captured with this reading: the first, and evenly spaced later
// ones. The last reading's capture waits until the keys have been looked at, since it frees expired ones.
func capturesAt(step, steps int, options Options) bool {
	const most, leastApart = 7, 5 * time.Second
	if !options.captures() {
		return false
	}
	apart := steps / min(int(options.Observe/leastApart), most)
	return step%apart == 0 && step+apart <= steps
}

// capture adds the sizes of the families to a reading, from a small sample. Every capture draws it from the
// same part of the key table, so that a key that stays the same adds no noise to the change.
func (s *server) capture(ctx context.Context, reading *diagnose.Reading, options Options) error {
	const budget, smallestSample = time.Second, 12
	s.sparing, s.captureSeed = &sparing{asked: askedForCapture}, cmp.Or(s.captureSeed, ^cmp.Or(options.Seed, rand.Uint64())|1)
	defer func() { s.sparing = nil }()
	l, err := newKeyReader(ctx, s)
	if err != nil || l.can.noKeys != "" || !l.can.usage {
		return err
	}
	e := *s.evidence
	look := &inspection{
		keyReader: l, options: Options{Shards: smallestSample, Patterns: options.Patterns, Claims: options.Claims}, report: &e,
		random: rand.New(rand.NewPCG(s.captureSeed, 0)), salt: s.captureSeed, start: time.Now(),
	}
	l.deadline, l.patterns, l.can.use = look.start.Add(budget), options.Patterns, ""
	if err := look.countSlots(ctx); err != nil {
		return err
	}
	if _, err := look.growSample(ctx); err != nil {
		return err
	}
	if err := look.probeQueues(ctx); err != nil {
		return err
	}
	s.observed.Hits += l.hits
	s.observed.Reclaimed += l.sumOver(func(db *database) int64 { return db.reclaimed.Keys })
	if e.Keyspace = look.keyspace(); e.Keyspace.Sampled == 0 && l.totalKeys() > 0 {
		return nil
	}
	capture := e.Reading().Capture
	if capture.Clients = nil; reading.Capture != nil {
		capture.Clients = reading.Capture.Clients
	}
	reading.Capture = capture
	return nil
}

// lookCost is what looking at keys has added to the server's counters, as far as INFO does not show it.
type lookCost struct {
	// hits are those of commands that read, such as HLEN, and misses those of commands that only inspect.
	hits, misses, bytes int64
}

// discount takes the cost out of a reading that follows old.
func (c *lookCost) discount(old, e *diagnose.Evidence) {
	if e.Counters.Commands.Value < old.Counters.Commands.Value {
		*c = lookCost{}
	}
	discountLookups(e, c.hits, c.misses)
}

// note counts one lookup of ours.
func (c *lookCost) note(inspects, found bool) {
	if !inspects {
		c.hits++
	}
	if !found {
		c.misses++
	}
}
