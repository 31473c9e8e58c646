package workload

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// overrides are the inputs that the user gave.
type overrides struct {
	reads, hitRatio, skew, coldAfter diagnose.Maybe[float64]
	// newKeys holds writes, size and ttl, in the order given.
	newKeys []keyInput
	spelled []string
}

// describeTraffic reports whether the user's word stands in for what idle times would show.
func (o *overrides) describeTraffic() bool {
	return o.reads.Known || o.hitRatio.Known || o.skew.Known || o.coldAfter.Known || len(o.newKeys) > 0
}

type keyInput struct {
	name string
	// pattern is empty for all families.
	pattern string
	value   float64
}

const (
	inputNames = "writes, size and ttl (each also as NAME:PATTERN), reads, hit-ratio, skew and cold-after"
	mostRate   = 1e9
)

func parseOverrides(pairs []string) (overrides, error) {
	given := overrides{spelled: pairs}
	for _, pair := range pairs {
		at := strings.LastIndex(pair, "=")
		if at < 0 {
			return given, fmt.Errorf("workload input %q is not NAME=VALUE; the names are %s", pair, inputNames)
		}
		name, pattern, _ := strings.Cut(pair[:at], ":")
		if err := given.set(strings.ToLower(strings.TrimSpace(name)), pattern, strings.TrimSpace(pair[at+1:])); err != nil {
			return given, fmt.Errorf("workload input %s: %w", units.Name(pair), err)
		}
	}
	return given, nil
}

func (o *overrides) set(name, pattern, text string) (err error) {
	var value float64
	switch name {
	case "writes", "reads":
		value, err = number(text, 0, mostRate)
	case "hit-ratio":
		value, err = number(text, 0, 1)
	case "skew":
		value, err = number(text, 0, 2)
	case "size":
		var bytes int64
		bytes, err = units.ParseBytes(text)
		value = float64(min(max(bytes, 1), 1<<32))
	case "ttl", "cold-after":
		d, parseErr := units.ParseDuration(text)
		value, err = d.Seconds(), parseErr
	default:
		return errors.New("unknown name; the known ones are " + inputNames)
	}
	whole := map[string]*diagnose.Maybe[float64]{"reads": &o.reads, "hit-ratio": &o.hitRatio, "skew": &o.skew, "cold-after": &o.coldAfter}[name]
	switch {
	case whole == nil:
		o.newKeys = append(o.newKeys, keyInput{name, pattern, value})
	case pattern != "":
		return errors.New(name + " is for the whole server, and takes no pattern")
	default:
		*whole = diagnose.Known(value)
	}
	return err
}

func number(text string, least, most float64) (float64, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= least && value <= most) {
		return 0, fmt.Errorf("%q is not a number from %g to %.0f", text, least, most)
	}
	return value, nil
}

func (m *Model) override(f *flow, given overrides) error {
	if len(given.spelled) == 0 {
		return nil
	}
	// Rates come first, since a size or TTL applies to the groups that are written.
	for _, ratesNow := range []bool{true, false} {
		for _, input := range given.newKeys {
			if ratesNow != (input.name == "writes") {
				continue
			}
			if err := m.overrideKeys(input); err != nil {
				return err
			}
		}
	}
	if given.reads.Known || given.hitRatio.Known {
		m.overrideReads(f, given)
	}
	m.Workload.Kind = diagnose.WorkloadAssumed
	m.guessed("as given: %s", strings.Join(given.spelled, ", "))
	return nil
}

func (m *Model) overrideKeys(input keyInput) (err error) {
	groups := m.where(func(g *Group) bool { return !g.closed || g.Writes > 0 })
	if input.pattern != "" {
		if groups, err = m.Select(input.pattern); err != nil {
			return err
		}
	} else if len(groups) == 0 {
		const typicalKeyBytes = 1000
		groups = []*Group{{Pattern: AllKeys, Sizes: evenly(1, 1), KeyBytes: typicalKeyBytes, WrittenBytes: typicalKeyBytes}}
		m.Groups = append(m.Groups, groups[0])
		m.guessed("keys of %s with no TTL, unless given (size, ttl)", units.Bytes(typicalKeyBytes))
	}
	if input.name == "writes" {
		setWrites(groups, input.value)
		m.Workload.GuessedRate = false
		if input.pattern == "" {
			m.forgetGuesses("(writes)")
		}
		return nil
	}
	for _, g := range groups {
		if input.name == "size" {
			g.WrittenBytes = input.value
		} else {
			g.ShortestTTL, g.LongestTTL = input.value, input.value
		}
	}
	return nil
}

// setWrites keeps the groups' shares of the writes, where they have any.
func setWrites(groups []*Group, rate float64) {
	weight := writesOf
	if sum(groups, weight) == 0 {
		weight = func(g *Group) float64 { return max(g.Keys, 1) }
	}
	total := sum(groups, weight)
	for _, g := range groups {
		g.Writes, g.WritesAfter = rate*weight(g)/total, 0
	}
}

func (m *Model) overrideReads(f *flow, given overrides) {
	const usualHitRatio, usualReadsPerWrite = 0.9, 10
	reads, hitRatio := f.hits+f.misses, usualHitRatio
	switch {
	case reads > 0:
		hitRatio = f.hits / reads
	case !given.hitRatio.Known:
		m.guessed("a hit ratio of %s (hit-ratio)", units.Percent(hitRatio))
	case !given.reads.Known:
		reads = max(usualReadsPerWrite*sum(m.Groups, writesOf), 1)
		m.guessed("%s reads a second (reads)", perSecond(reads))
	}
	reads, hitRatio = given.reads.Or(reads), given.hitRatio.Or(hitRatio)
	f.hits, f.misses = reads*hitRatio, reads*(1-hitRatio)
	m.forgetGuesses("(reads, hit-ratio)")
}

func (m *Model) forgetGuesses(suffix string) {
	m.Workload.Guessed = slices.DeleteFunc(m.Workload.Guessed, func(guess string) bool { return strings.HasSuffix(guess, suffix) })
}
