package live

import (
	"context"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
)

// wants puts a question to the caller, with the evidence so far, when there is more to look at.
func (s *inspection) wants(question func(*diagnose.Evidence) bool) bool {
	return question != nil && s.hasTime() && len(s.unfinished()) > 0 && question(s.evidenceWith(s.keyspace()))
}

func (s *inspection) evidenceWith(k *diagnose.Keyspace) *diagnose.Evidence {
	soFar := *s.report
	soFar.Keyspace = k
	return &soFar
}

// narrowOnRequest measures more while a budget or the report's status is in doubt: a larger sample,
// then every key that the user's patterns match, then every key.
func (s *inspection) narrowOnRequest(ctx context.Context) error {
	for triedGiven := len(s.options.Patterns) == 0; ; {
		wanted := s.wants(s.options.WantMoreKeys)
		if s.nearThreshold = s.statusWavers(); !wanted && !s.nearThreshold {
			return nil
		}
		grew, err := s.growSample(ctx)
		switch {
		case err != nil:
			return err
		case grew:
		case wanted && !triedGiven:
			triedGiven = true
			if err := s.measureGiven(ctx); err != nil {
				return err
			}
		case s.hasTime() && s.canAffordCensus():
			return s.takeCensus(ctx)
		default:
			return nil
		}
	}
}

// statusWavers reports whether some part of the sample gives another status than the whole. An eighth
// errs 2.6 times as far as the whole does, so one nearly always disagrees where two samples could.
func (s *inspection) statusWavers() bool {
	const parts = 8
	if s.options.Status == nil || len(s.unfinished()) == 0 || !s.can.usage {
		return false
	}
	whole := s.keyspace()
	var status diagnose.Severity
	for part := -1; part < parts; part++ {
		k := whole
		if part >= 0 {
			k = s.partOfSample(whole, part, parts)
		}
		// A line more or less of information is not worth the server's time.
		if found := max(s.options.Status(s.evidenceWith(k)), diagnose.Info); part < 0 {
			status = found
		} else if found != status {
			return true
		}
	}
	return false
}

// partOfSample is the keyspace as one of so many equal parts of the sample shows it.
func (s *inspection) partOfSample(whole *diagnose.Keyspace, part, parts int) *diagnose.Keyspace {
	census, drawn := diagnose.NewCensus(s.options.Patterns...).Claiming(s.options.Claims), 0
	s.eachKey(func(name []byte, key *diagnose.Key, weight float64) {
		if weight == 1 || s.isOutlier(key, weight) {
			census.Add(name, key, 1)
		} else if drawn++; drawn%parts == part {
			census.Add(name, key, weight*float64(parts))
		}
	})
	k, own := *whole, census.Keyspace()
	k.Families, k.Bytes, k.NoTTLKeys, k.NoTTLBytes = own.Families, own.Bytes, own.NoTTLKeys, own.NoTTLBytes
	k.Bytes.High = max(k.Bytes.High, whole.Bytes.High)
	return &k
}

// measureGiven measures every key that one of the user's patterns matches. A sample cannot vouch for a
// small family, whose one large key it would miss.
func (s *inspection) measureGiven(ctx context.Context) error {
	census, open := diagnose.NewCensus(s.options.Patterns...).Claiming(s.options.Claims), s.unfinished()
	given := func(name string) bool {
		return slices.ContainsFunc(s.options.Patterns, func(pattern string) bool { return glob.Match(pattern, name) })
	}
	count := func(db *database, records []*record) {
		for _, r := range records {
			census.Add([]byte(r.name), new(s.key(db, r, 1)), 1)
		}
	}
	walked, err := s.search(ctx, "Measuring the keys that have a budget", func(db *database, names []string) error {
		records, _, err := s.measure(ctx, slices.DeleteFunc(names, func(name string) bool { return !given(name) }), tallying)
		count(db, records)
		return err
	})
	if err != nil || len(walked) < len(open) || !s.can.usage {
		return err
	}
	for _, db := range s.databases {
		if !slices.Contains(open, db) {
			count(db, slices.DeleteFunc(slices.Clone(db.records), func(r *record) bool { return !given(r.name) }))
		}
	}
	s.given = census.Keyspace()
	return nil
}
