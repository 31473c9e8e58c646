package replay

import (
	"math"

	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/workload"
)

// writtenSizes is the number of sizes that new keys take in turn.
const writtenSizes = 64

// stream is the traffic on one group.
type stream struct {
	group   *workload.Group
	class   engine.Class
	weight  float64
	changes keyChanges
	// sizes are those of new keys, to which a change can add a TTL's bytes.
	sizes    []float64
	ttlBytes int64
	// next is the time of the next request and interval that between two, in microseconds from the start.
	next, interval float64
	// written counts the keys written, and firstNumber is the number of the first new one.
	written, firstNumber uint64
	draw                 workload.Draw
	// gathering is the seconds in which gathered different keys are asked for.
	gathered, gathering float64
	rounds
}

func (r *run) newStream(g *workload.Group, class engine.Class, changes keyChanges, loaded int) *stream {
	s := &stream{group: g, class: class, weight: float64(r.Tallies[class].Weight), changes: changes, firstNumber: uint64(loaded)}
	if !s.active() {
		return s
	}
	if !g.HasTTL() && changes.added > 0 {
		s.ttlBytes = r.ttlBytes
	}
	s.sizes = r.shuffled(g.Sizes.Slices(writtenSizes))
	switch {
	case g.Popular != nil:
		s.draw = g.Popular.Draw()
		s.pace(r, g.Popular.Residence, false)
	case g.Growth > 0:
		s.interval = leastGrowthInterval
	default:
		s.interval = s.weight / g.Writes * float64(engine.Second)
	}
	s.next = g.WritesAfter*float64(engine.Second) + s.interval/2
	return s
}

func (s *stream) active() bool {
	return s.group.Writes > 0 || s.group.Popular != nil || s.group.Growth > 0
}

// pace leaves out the reads that cannot matter, of keys that stay for residence seconds.
func (s *stream) pace(r *run, residence float64, evicting bool) {
	residence = min(residence, r.plan.Horizon.Seconds()/2)
	if ttl := s.changes.ttl(engine.Seconds((s.group.ShortestTTL+s.group.LongestTTL)/2), 0.5); ttl > 0 {
		residence = min(residence, ttl.Seconds())
	}
	rate := workload.RequestsPerResidence / residence
	if settings := &r.config.Settings; evicting && settings.Policy.Value.LFU() && settings.LFUDecayTime.Value > 0 {
		// A popular key's counter has to outrun its decay.
		rate = max(rate, workload.RequestsPerResidence/float64(60*settings.LFUDecayTime.Value))
	}
	s.draw.Limit(rate)
	s.interval = s.weight / s.draw.Requests * float64(engine.Second)
}

func (s *stream) request(r *run) {
	switch {
	case s.group.Popular != nil:
		s.ask(r)
	case s.group.Growth > 0:
		s.grow(r)
	default:
		s.write(r, keyID(s.class, s.firstNumber+s.written), 1)
	}
	s.next += s.interval
}

// write writes a key of a kind whose mean size is a share of the group's.
func (s *stream) write(r *run, id engine.ID, share float64) {
	s.written++
	r.Set(id, s.class, int64(math.Round(s.sizes[s.written%writtenSizes]*share*s.group.WrittenBytes))+s.ttlBytes, s.expireAt(r))
}

func (s *stream) expireAt(r *run) engine.Time {
	var ttl engine.Time
	if g := s.group; g.HasTTL() {
		ttl = max(engine.Seconds(g.ShortestTTL+(g.LongestTTL-g.ShortestTTL)*scatter(s.written)), 1)
	}
	if ttl = s.changes.ttl(ttl, r.random.Float()); ttl == 0 {
		return 0
	}
	return r.Now() + ttl
}

// ask reads a key by popularity, and writes it when it is absent.
func (s *stream) ask(r *run) {
	number, size := s.draw.Next(r.random.Float(), s.weight)
	id := keyID(s.class, number)
	if r.Get(id, s.class) {
		if s.group.Renewed {
			r.Expire(id, s.expireAt(r))
		}
		return
	}
	if s.filling(r) {
		r.Tallies[s.class].Misses -= int64(s.weight)
		return
	}
	if !s.group.Popular.Refills {
		return
	}
	s.write(r, id, size)
}

// filling reports whether a write now would run ahead of the measured rate. The popularity is fitted
// to a group that has settled, and one that is still on its way there would miss too often.
func (s *stream) filling(r *run) bool {
	g, tally := s.group, &r.Tallies[s.class]
	seconds := r.elapsed(r.Now())
	return g.Popular.Filling && seconds < g.LongestTTL && float64(tally.Misses)-s.weight > g.Writes*seconds
}

const leastGrowthInterval = float64(20 * engine.Millisecond)

// grow adds to the group's one key, in steps that lengthen as the run goes on.
func (s *stream) grow(r *run) {
	id := keyID(s.class, 0)
	// Eviction comes first, and may take this very key.
	r.MakeRoom()
	entry, found := r.Peek(id)
	if !found {
		entry.ExpireAt = s.expireAt(r)
	}
	seconds := s.interval / float64(engine.Second)
	if _, accepted := r.Set(id, s.class, entry.Bytes+int64(s.group.Growth*seconds), entry.ExpireAt); !accepted {
		// The step stands for all the commands of its time.
		r.Tallies[s.class].Rejected += max(int64(s.group.Appends*seconds-s.weight), 0)
	}
	s.interval = max(min(s.next/50, float64(r.config.Grain)/4), leastGrowthInterval)
}
