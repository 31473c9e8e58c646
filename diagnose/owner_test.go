package diagnose

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// Acme has a twentieth of the family's keys, and they are five times as large as the rest.
func TestOwnersBoundsHoldOnSamplesAndGuesses(t *testing.T) {
	const keys, weight, rounds = 20_000, 20, 100
	owners := Owners{{"acme", []string{"tenant:7:*"}}, {"platform", []string{"tenant:*"}}}
	random := rand.New(rand.NewPCG(1, 2))
	misses := map[string]int{}
	for round := range rounds {
		counted, plain, truth := NewCensus().Claiming(owners.Patterns()), NewCensus(), map[string]int64{}
		for i := range keys {
			owner, key := "platform", Key{Type: "string", Bytes: 64 + int64(200*math.Exp(random.NormFloat64()/2))}
			if i%20 == 7 {
				owner, key.Bytes = "acme", 5*key.Bytes
			}
			if truth[owner] += key.Bytes; random.IntN(weight) == 0 {
				name := fmt.Appendf(nil, "tenant:%d:doc:%d", i%20, round*keys+i)
				counted.Add(name, &key, weight)
				plain.Add(name, &key, weight)
			}
		}
		for kind, census := range map[string]*Census{"counted": counted, "guessed": plain} {
			ownership := owners.Divide(&Evidence{Keyspace: census.Keyspace()})
			for owner, bytes := range truth {
				total := ownership.Total(owner)
				if total.Guessed != (kind == "guessed") {
					t.Fatalf("%s: %+v", kind, total)
				}
				// The bounds take the number of keys to be known, and this draw lets it vary by about 3%.
				scaled := int64(float64(bytes) * float64(census.Keyspace().Keys.Value) / keys)
				if scaled < total.Bytes.Low || scaled > total.Bytes.High {
					misses[kind+" "+owner]++
				}
			}
		}
	}
	t.Log(misses)
	for what, n := range misses {
		if n > rounds/10 {
			t.Errorf("the 95%% bounds of %s missed in %d of %d rounds", what, n, rounds)
		}
	}
}
