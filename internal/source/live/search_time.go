package live

import (
	"math"
	"time"
)

// searchSpeed is how fast a search has gone, while it read names alone and while it asked for sizes too.
type searchSpeed struct {
	naming, sizing stint
	// began is when the search started, and noted when its latest names came.
	began, noted time.Time
}

// stint is some keys, and the time that they took. The latest count the most, as flights start short.
type stint struct {
	keys                      int64
	recentKeys, recentSeconds float64
}

func (s *searchSpeed) restart() {
	if s.noted = time.Now(); s.began.IsZero() {
		s.began = s.noted
	}
}

// note is called as each lot of names comes.
func (s *searchSpeed) note(keys int, sized bool) {
	const halfLife = 0.5
	t, now := &s.naming, time.Now()
	if sized {
		t = &s.sizing
	}
	took := now.Sub(s.noted).Seconds()
	kept := math.Exp2(-took / halfLife)
	t.keys, t.recentKeys, t.recentSeconds = t.keys+int64(keys), kept*t.recentKeys+float64(keys), kept*t.recentSeconds+took
	s.noted = now
}

func (t *stint) secondsFor(keys int64) float64 {
	return float64(keys) * t.recentSeconds / max(t.recentKeys, 1)
}

// secondsToFindGiants is about how long a look takes that asks every key's size, or 0 when that is not known.
func (s *inspection) secondsToFindGiants() float64 {
	speed, keys := &s.speed, s.totalKeys()
	if speed.sizing.keys == 0 {
		return 0
	}
	seconds := speed.began.Sub(s.start).Seconds() + speed.sizing.secondsFor(keys)
	if s.pace.baseline <= slowLink {
		seconds += speed.naming.secondsFor(keys)
	}
	return max(seconds, s.options.Budget.Seconds())
}
