package engine

import (
	"fmt"
	"math"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

func limited(policy diagnose.Policy, bytes int64) Config {
	return Config{Settings: diagnose.Settings{Policy: diagnose.Known(policy), MaxMemory: diagnose.Known(bytes)}}
}

// Among 100,000 keys, two share the half of an ID by which the eviction pool knows them.
func TestTheLastKeyWithATTLIsEvictedThoughAnotherSharesItsHash(t *testing.T) {
	const kept, evictable ID = 1<<32 | 7, 2<<32 | 7
	for _, policy := range diagnose.Policies() {
		if !policy.Volatile() {
			continue
		}
		e := New(limited(policy, 150))
		class := e.AddClass(1)
		e.Set(kept, class, 100, 0)
		e.Set(evictable, class, 100, e.Now()+Second)
		if !e.MakeRoom() || !e.Get(kept, class) || e.Get(evictable, class) {
			t.Errorf("%s did not evict just the key with a TTL", policy)
		}
	}
}

// checkBooks recounts what the engine keeps in step.
func (e *Engine) checkBooks() error {
	var keys, withTTL, used int64
	deadlines := 0
	for slot, entry := range e.entries {
		weight := e.Tallies[entry.Class].Weight
		keys, used = keys+weight, used+weight*entry.Bytes
		if entry.ExpireAt != 0 {
			withTTL, deadlines = withTTL+weight, deadlines+1
		}
		if at, found := e.find(e.idAt(slot)); !found || at != slot {
			return fmt.Errorf("the key table has lost slot %d", slot)
		}
		if _, found := e.deadlines.find(e.sampled[slot].hash, func(at int) bool { return at == slot }); found != (entry.ExpireAt != 0) {
			return fmt.Errorf("the TTL table is wrong about slot %d", slot)
		}
	}
	got := [...]int64{e.Keys, e.WithTTL, e.used, int64(e.slots.count), int64(e.deadlines.count), int64(e.hole)}
	if want := [...]int64{keys, withTTL, used, int64(len(e.entries)), int64(deadlines), noHole}; got != want {
		return fmt.Errorf("the counts are %v, want %v", got, want)
	}
	return nil
}

// play makes a random call. Its keys share a few hashes, so that what is rare in a replay is common here.
func (e *Engine) play(random *Random) {
	id := ID(random.Below(8))<<32 | ID(uint32(NumberID(uint64(random.Below(12)))))
	class, span := Class(random.Below(len(e.Tallies))), Time(1+random.Below(5000))*Millisecond
	expireAt := Time(random.Below(2)) * (e.Now() + span)
	switch random.Below(12) {
	case 0:
		e.Delete(id)
	case 1:
		e.Expire(id, expireAt)
	case 2:
		e.Get(id, class)
	case 3:
		e.Shrink(id, int64(random.Below(100)), 10)
	case 4:
		e.AdvanceTo(e.Now() + span/4)
	case 5:
		e.Postpone(class, span/10)
	default:
		e.Set(id, class, int64(random.Below(200)), expireAt)
	}
}

func TestRandomCallsEndAndKeepTheBooks(t *testing.T) {
	policies := diagnose.Policies()
	for seed := range uint64(400) {
		random, policy := Random(NumberID(seed)), policies[int(seed)%len(policies)]
		config := limited(policy, int64(500+random.Below(8000)))
		config.Seed, config.Grain = seed, Time(random.Below(2))*Second
		config.Release = release.Release{Version: []string{"5.0.0", "7.2.0"}[random.Below(2)]}
		config.ExactLRU = policy.AllKeys() && random.Below(4) == 0
		config.Settings.Samples = diagnose.Known(int64(random.Below(20)))
		e := New(config)
		e.AddClass(1)
		e.AddClass(3)
		for call := range 500 {
			e.play(&random)
			withoutTTL := e.Keys - e.WithTTL
			if !e.MakeRoom() && (policy.AllKeys() || policy.Volatile() && e.WithTTL > 0) {
				t.Fatalf("seed %d, call %d: %s left keys that it could evict", seed, call, policy)
			}
			if !policy.AllKeys() && e.Keys-e.WithTTL != withoutTTL {
				t.Fatalf("seed %d, call %d: %s evicted a key without a TTL", seed, call, policy)
			}
			if err := e.checkBooks(); err != nil {
				t.Fatalf("seed %d, call %d, %s: %v", seed, call, policy, err)
			}
		}
	}
}

// A snapshot or a Go caller can give settings that no server would take.
func TestImpossibleSettingsAreBroughtIntoRange(t *testing.T) {
	for _, value := range []int64{math.MinInt64, -3, 0, 2_000_000, math.MaxInt64} {
		for _, grain := range []Time{0, Second} {
			config, setting := limited(diagnose.AllKeysLFU, 1000), diagnose.Known(value)
			s := &config.Settings
			s.Hz, s.ExpireEffort, s.Samples, s.LFULogFactor, s.LFUDecayTime, config.Grain = setting, setting, setting, setting, setting, grain
			e := New(config)
			class := e.AddClass(1)
			for i := range uint64(100) {
				e.Set(NumberID(i), class, 100, e.Now()+Second)
				e.Get(NumberID(i), class)
			}
			e.AdvanceTo(e.Now() + 60*Second)
			if total := e.Total(); total.Evicted != 90 || total.Expired != 10 {
				t.Errorf("with settings of %d: %+v", value, total)
			}
		}
	}
}
