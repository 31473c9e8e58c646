package live

import (
	"math"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// eachKey hands over every kept key, with the number of keys that it stands for.
func (s *inspection) eachKey(visit func(name []byte, key *diagnose.Key, weight float64)) {
	s.eachScaledKey(1, visit)
}

func (s *inspection) eachScaledKey(scale float64, visit func(name []byte, key *diagnose.Key, weight float64)) {
	for _, db := range s.databases {
		s.eachKeyIn(db, scale, visit)
	}
}

func (s *inspection) eachKeyIn(db *database, scale float64, visit func(name []byte, key *diagnose.Key, weight float64)) {
	var name []byte
	var key diagnose.Key
	weight := s.weight(db)
	for _, r := range db.records {
		name, key = append(name[:0], r.name...), s.key(db, r, scale)
		if !db.allMeasured {
			s.addModelDoubt(r, &key)
		}
		if r.certain {
			visit(name, &key, 1)
		} else {
			visit(name, &key, weight)
		}
	}
}

// weight is the number of keys that each sampled key of the database stands for.
func (s *inspection) weight(db *database) float64 {
	if db.allMeasured {
		return 1
	}
	unexpired, drawn := float64(db.keys-s.expiredIn(db).keys.Value), float64(db.hidden)
	if db.lastWalk.complete {
		unexpired = float64(db.lastWalk.names)
	}
	for _, r := range db.records {
		if r.certain {
			unexpired--
		} else {
			drawn++
		}
	}
	return max(unexpired/max(drawn, 1), 1)
}

// isOutlier reports whether a sampled key is so large that scaling it up would sway the total.
func (s *inspection) isOutlier(key *diagnose.Key, weight float64) bool {
	const timesMean, shareOfAll = 100, 0.01
	return weight > 1 && key.Bytes > timesMean*s.keyMemory/max(s.totalKeys(), 1) && weight*float64(key.Bytes) > shareOfAll*float64(s.keyMemory)
}

// tally counts the kept keys. An outlier stands for itself, and for that share of its other keys. The
// rest of those still exist, so the ordinary keys of the sample stand for them.
func (s *inspection) tally(scale float64, outlierShare func(name []byte) float64) *diagnose.Census {
	census := diagnose.NewCensus(s.options.Patterns...).Claiming(s.options.Claims)
	for _, db := range s.databases {
		var unclaimed, ordinary float64
		s.eachKeyIn(db, scale, func(name []byte, key *diagnose.Key, weight float64) {
			if s.isOutlier(key, weight) {
				unclaimed += (weight - 1) * (1 - outlierShare(name))
			} else if weight > 1 {
				ordinary++
			}
		})
		s.eachKeyIn(db, scale, func(name []byte, key *diagnose.Key, weight float64) {
			if s.isOutlier(key, weight) {
				weight = 1 + (weight-1)*outlierShare(name)
			} else if weight > 1 {
				weight += unclaimed / ordinary
			}
			census.Add(name, key, weight)
		})
	}
	return census
}

// markLoneKeys stops a sampled key whose name has no variable part from being reported as many. The
// other lone keys that it stood for become unexplained, so this goes only as far as they hold little.
func (s *inspection) markLoneKeys() {
	const shareOfAll = 0.01
	if len(s.unfinished()) == 0 {
		return
	}
	allowance := int64(shareOfAll * float64(s.keyMemory))
	for _, f := range s.tally(1, noOthers).Keyspace().Families {
		name, single := glob.OnlyName(f.Pattern)
		if !single || f.Keys.Exact() || f.Bytes.Value > allowance {
			continue
		}
		allowance -= f.Bytes.Value
		for _, db := range s.databases {
			db.markCertain([]string{name})
		}
	}
}

func noOthers([]byte) float64 { return 0 }

// gap is the memory that the keys found so far leave unexplained, with the margin of its 95% bounds.
func (s *inspection) gap() (gap, margin float64) {
	bytes := s.tally(1, noOthers).Keyspace().Bytes.Plus(s.expired().bytes)
	return float64(s.keyMemory - bytes.Value), float64(bytes.High-bytes.Low) / 2
}

// keyspace is the best estimate so far.
func (s *inspection) keyspace() *diagnose.Keyspace {
	census := s.census
	if census == nil {
		census = s.tallyWithOutliers()
	}
	k := census.Keyspace()
	if s.profiled != nil {
		s.profiled.dropBorrowed(k)
	}
	k.Exact, k.AllNamesRead = true, true
	allSized := true
	for _, db := range s.databases {
		k.Exact = k.Exact && db.allMeasured && db.hidden == 0
		k.AllNamesRead = k.AllNamesRead && db.lastWalk.complete
		allSized = allSized && db.allSized
	}
	if !k.Exact {
		k.NamesSeen = s.namesSeen()
	}
	if s.given != nil && s.census == nil {
		k.Refine(s.given)
	}
	k.AllSized = allSized
	s.addHidden(k)
	for _, db := range s.databases {
		if db.index == 0 {
			k.Slots = fullestSlots(db.slots)
		}
	}
	s.addExpired(k, allSized)
	if !s.can.usage {
		s.widenGuesses(k)
	}
	room := s.keyMemory - k.ExpiredBytes.Value.Value
	s.fit(k, room, allSized)
	s.widenForUnseenSlots(k)
	k.SearchCutShort = s.searched && !allSized && !s.hasTime() && float64(room-k.Bytes.Value) > doubtfulGap*float64(s.evidence.Memory.Used.Value)
	// The sample's own error, keys that are barred, or a module could as well account for what is missing.
	if k.SearchCutShort && float64(room-k.Bytes.High) > modelError*float64(room) && k.HiddenKeys == 0 && !s.hasModuleMemory() {
		k.SearchSeconds = int64(math.Ceil(s.secondsToFindGiants()))
	}
	if !allSized {
		// What is unexplained may be keys that no sample would meet.
		k.Bytes.High = max(k.Bytes.High, room)
	}
	return k
}

// addHidden records the keys that could not be measured. Those of a database that was refused could have any name.
func (s *inspection) addHidden(k *diagnose.Keyspace) {
	refused := s.sumOver(keysIfRefused)
	k.HiddenKeys, k.HiddenPatterns = refused+s.sumOver(func(db *database) int64 { return db.hidden }), s.hiddenPatterns
	if s.metHidden {
		k.HiddenKeys = max(k.HiddenKeys, 1)
	}
	if refused > 0 {
		k.HiddenPatterns = k.Patterns
	}
	k.AllNamesSeen, k.AllSized = k.AllNamesRead && k.HiddenKeys == 0, k.AllSized && k.HiddenKeys == 0
}

// widenForUnseenSlots lets the slots that a sample never reached hold any family, or none of it.
func (s *inspection) widenForUnseenSlots(k *diagnose.Keyspace) {
	unseen := s.sumOver(func(db *database) int64 {
		if s.sawFirstSlotsOnly(db) {
			return max(db.keys-db.lastWalk.names, 0)
		}
		return 0
	})
	if unseen == 0 {
		return
	}
	seen := 1 - float64(unseen)/float64(s.totalKeys())
	widen := func(e *diagnose.Estimate, rest int64) {
		e.Low, e.High = int64(seen*float64(e.Low)), max(int64(seen*float64(e.High))+rest, e.High)
	}
	rest := max(s.keyMemory-int64(seen*float64(k.Bytes.Low)), 0)
	widen(&k.Bytes, rest)
	widen(&k.NoTTLKeys, unseen)
	widen(&k.NoTTLBytes, rest)
	for i := range k.Families {
		f := &k.Families[i]
		widen(&f.Keys, unseen)
		widen(&f.Bytes, rest)
		widen(&f.NoTTLKeys, unseen)
		widen(&f.NoTTLBytes, rest)
	}
}

// tallyWithOutliers scales outliers up as far as there is memory for their like. One that has no
// family, such as leaderboard:global, has no like.
func (s *inspection) tallyWithOutliers() *diagnose.Census {
	scale := s.guessScale()
	cautious := s.tally(scale, noOthers)
	var counted, claimed float64
	s.eachScaledKey(scale, func(name []byte, key *diagnose.Key, weight float64) {
		if !s.isOutlier(key, weight) {
			counted += weight * float64(key.Bytes)
			return
		}
		if counted += float64(key.Bytes); cautious.Peers(name) > 1 {
			claimed += (weight - 1) * float64(key.Bytes)
		}
	})
	spare := float64(s.keyMemory-s.expired().bytes.Value) - counted
	if claimed == 0 || spare <= 0 {
		return cautious
	}
	return s.tally(scale, func(name []byte) float64 {
		if cautious.Peers(name) > 1 {
			return min(spare/claimed, 1)
		}
		return 0
	})
}

// guessScale is the factor that makes guessed sizes fill the memory that the other keys leave.
func (s *inspection) guessScale() float64 {
	if s.can.usage {
		return 1
	}
	total := func(scale float64) (bytes float64) {
		s.eachScaledKey(scale, func(_ []byte, key *diagnose.Key, weight float64) {
			if s.isOutlier(key, weight) {
				weight = 1
			}
			bytes += weight * float64(key.Bytes)
		})
		return bytes
	}
	firm := total(0)
	guessed, spare := total(1)-firm, float64(s.keyMemory-s.expired().bytes.Value)-firm
	// A few collections beside many strings must not be blamed for the strings' sampling error.
	if guessed <= 0 || math.Abs(spare-guessed) < max(modelError*firm, leastGap/4) {
		return 1
	}
	const least = 0.25
	return max(spare/guessed, least)
}

// widenGuesses widens the bounds of sizes that were guessed. Their total is known from INFO, so
// the doubt is in each part's share of it.
func (s *inspection) widenGuesses(k *diagnose.Keyspace) {
	k.SizesGuessed = true
	odds := 2.0
	if !s.can.lengths {
		// No key is known to be larger than another.
		odds, k.Biggest = 8, []diagnose.Key{}
	}
	total := float64(max(k.Bytes.Value, 1))
	widen := func(bytes *diagnose.Estimate) {
		part := float64(bytes.Value)
		bytes.Low = min(bytes.Low, int64(total*part/(part+(total-part)*odds)))
		bytes.High = max(bytes.High, int64(total*part/(part+(total-part)/odds)))
	}
	widen(&k.NoTTLBytes)
	for i := range k.Families {
		f := &k.Families[i]
		if !s.can.lengths || slices.ContainsFunc(f.Types, func(t diagnose.TypeTally) bool { return t.Type != "string" }) {
			widen(&f.Bytes)
			widen(&f.NoTTLBytes)
		}
	}
}
