package memmodel

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

type observation struct {
	Observed
	usage int64
}

// observe asks the server all that it will tell about each key.
func observe(t *testing.T, server *redistest.Server) []observation {
	t.Helper()
	ctx := t.Context()
	names, _ := server.Do("KEYS", "*").StringSlice()
	kind, _ := server.Do("TYPE", names[0]).Text()
	length := map[string]string{"string": "STRLEN", "list": "LLEN", "set": "SCARD", "zset": "ZCARD", "hash": "HLEN", "stream": "XLEN", "array": "ARCOUNT"}[kind]
	pipe := server.Client.Pipeline()
	replies := make([][5]*redis.Cmd, len(names))
	for i, name := range names {
		replies[i] = [5]*redis.Cmd{
			pipe.Do(ctx, "OBJECT", "ENCODING", name), pipe.Do(ctx, "OBJECT", "REFCOUNT", name), pipe.Do(ctx, "PTTL", name),
			pipe.Do(ctx, length, name), pipe.Do(ctx, "MEMORY", "USAGE", name, "SAMPLES", 0),
		}
	}
	if _, err := pipe.Exec(ctx); err != nil {
		t.Fatal(err)
	}
	keys := make([]observation, len(names))
	for i, name := range names {
		number := func(reply int) int64 { return replies[i][reply].Val().(int64) }
		key := Observed{Type: kind, Encoding: replies[i][0].Val().(string), NameLen: int64(len(name)), RefCount: number(1), TTL: number(2) > 0, Elements: number(3)}
		if kind == "stream" {
			for _, group := range server.Client.XInfoGroups(ctx, name).Val() {
				key.Groups++
				key.Pending += group.Pending
			}
		}
		keys[i] = observation{key, number(4)}
	}
	return keys
}

func offBy(modelled, actual int64) float64 { return float64(modelled-actual) / float64(actual) }

// statedError is the range of the error that docs/accuracy.md states, with a margin.
func statedError(build redistest.Build, shape redistest.Shape, key observation) (least, most float64) {
	switch {
	case shape.HasFieldTTLs() && key.Encoding == Hashtable && !build.IsValkey():
		// Nothing that Redis tells about such a key shows its index of field TTLs.
		return -0.07, -0.04
	case shape.HasFieldTTLs() || key.Type == "stream":
		return -0.045, 0.035
	}
	return -0.02, 0.02
}

func TestKeysSumToUsedMemory(t *testing.T) {
	redistest.Slow(t)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		for _, shape := range redistest.Shapes() {
			t.Run(shape.Name, func(t *testing.T) {
				server := build.Start(t, "--hz", "200")
				server.LoadShape(shape)
				model := modelOf(server)
				keys := observe(t, server)
				var total, estimate, usage, withTTL int64
				for _, key := range keys {
					total += model.FromUsage(key.Observed, key.usage)
					estimate += model.Estimate(key.Observed)
					usage += key.usage
					if key.TTL {
						withTTL++
					}
				}
				tables := model.Tables(int64(len(keys)), withTTL)
				server.AwaitRehash()
				actual := server.Flush()
				t.Logf("real %d: %+.1f%%, from lengths alone %+.1f%%, MEMORY USAGE %+.1f%%", actual, 100*offBy(total+tables, actual), 100*offBy(estimate+tables, actual), 100*offBy(usage, actual))
				if least, most := statedError(build, shape, keys[0]); offBy(total+tables, actual) < least || offBy(total+tables, actual) > most {
					t.Errorf("the error is not from %+.1f%% to %+.1f%%", 100*least, 100*most)
				}
				// Only a string's length tells its size.
				if keys[0].Type == "string" && estimate != total {
					t.Errorf("from lengths alone, strings take %d and not %d", estimate, total)
				}
			})
		}
	})
}
