package live

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func startWithUsers(t *testing.T, b redistest.Build) *redistest.Server {
	s := b.Start(t)
	populate(s, 150_000, "user", 40)
	settle(t, s)
	return s
}

func TestSearchFindsAFewGiantsByName(t *testing.T) {
	// Other releases leave the allocator's rounding out of a list's size. That is a quarter here, so the search rightly goes on.
	rounds := func(b redistest.Build) bool { return b.AtLeast(7, 0) && (b.IsValkey() || b.Before(8, 6)) }
	s := startWithUsers(t, redistest.Find(t, "Redis 7.0 to 8.4, or Valkey", rounds))
	for i := range 22 {
		s.Do("RPUSH", fmt.Sprintf("%08x-0000-4000-8000-%012x.reply.celery.pidbox", i*0x9e3779b, i*0x1234567), strings.Repeat("x", 1<<20))
	}
	before := calls(s)
	e := examine(t, s, sampling)
	wantAccountedFor(t, e)
	if f := familyIn(t, e, "*.reply.celery.pidbox"); f.Keys != diagnose.Exactly(22) || !e.Keyspace.AllNamesSeen {
		t.Errorf("found %+v reply lists", f.Keys)
	}
	if after := calls(s); after["memory"]+after["memory|usage"]-before["memory"] > 100_000 {
		t.Error("asked every key's size, though the names were enough")
	}
}

func TestSearchFindsAGiantInsideAWellSampledFamily(t *testing.T) {
	redistest.Slow(t)
	s := startWithUsers(t, redistest.Builds(t)[0])
	s.Do("SETRANGE", "user:77777", 7<<20, "x")
	e := examine(t, s, sampling)
	wantAccountedFor(t, e)
	if f := familyIn(t, e, "user:*"); e.Keyspace.Biggest[0].Name != "user:77777" || f.Keys.Value != 150_000 {
		t.Errorf("the biggest of %+v keys is %s", f.Keys, e.Keyspace.Biggest[0].Name)
	}
}

func TestSearchWeighsExpiredGiantsThatNoSampleMeets(t *testing.T) {
	s := startWithUsers(t, redistest.Builds(t)[0])
	s.Do("DEBUG", "SET-ACTIVE-EXPIRE", 0)
	names := []string{"report:a", "report:b", "report:c"}
	for _, name := range names {
		s.Do("SETRANGE", name, 5<<20, "x")
	}
	size, _ := s.Do("MEMORY", "USAGE", names[0]).Int64()
	expire(s, names...)
	e := examine(t, s, sampling)
	wantAccountedFor(t, e)
	wantNear(t, "expired bytes", e.Keyspace.ExpiredBytes.Value.Value, 3*size, 0.1)
}

func TestSampledGiantIsNotScaledUp(t *testing.T) {
	s := startWithUsers(t, redistest.Builds(t)[0])
	// The same seed starts the same windows, so a key that was sampled once nearly always is again.
	for _, example := range familyIn(t, examine(t, s, sampling), "user:*").Examples {
		s.Do("SETRANGE", string(example.Name), 7<<20, "x")
		e := examine(t, s, sampling)
		if wantAccountedFor(t, e); e.Keyspace.NamesSeen == 0 && e.Keyspace.Biggest[0].Name == example.Name {
			if keys := familyIn(t, e, "user:*").Keys; keys.Value != 150_000 {
				t.Errorf("the family has %+v keys", keys)
			}
			return
		}
		s.Do("SET", string(example.Name), "small again")
	}
	t.Error("no giant was found by the sample alone")
}

func TestSampledKeyWithAConstantNameIsOneKey(t *testing.T) {
	s := redistest.Start(t)
	populate(s, 30_000, "user", 40)
	words := strings.Fields("north south east west spring summer autumn winter morning night flags rates locales banner footer")
	for _, word := range words {
		s.Do("SET", word, "value")
		s.Do("SADD", word+"set", "member")
	}
	settle(t, s)
	k := examine(t, s, sampling).Keyspace
	if k.Exact || len(k.Families) < 2 || k.Keys.Value != int64(30_000+2*len(words)) {
		t.Fatalf("sampled %d families of %+v keys", len(k.Families), k.Keys)
	}
	for _, f := range k.Families[1:] {
		if f.Keys != diagnose.Exactly(1) {
			t.Errorf("%s has %+v keys", f.Pattern, f.Keys)
		}
	}
}

func TestKeySizesRevealAGiantThatLeavesNoGap(t *testing.T) {
	s := redistest.Find(t, "Redis 8 or later", func(b redistest.Build) bool { return b.Server == release.Redis && b.AtLeast(8, 0) }).Start(t)
	populate(s, 150_000, "page", 1500)
	s.Load(70_000, func(i int) []any { return []any{"ZADD", "ranking", i, i} })
	if e := examine(t, s, sampling); !isAmongBiggest(e, "ranking") {
		t.Errorf("missed the ranking, with %.1f%% unexplained", 100*unexplainedShare(e))
	}
}

func TestSkewedCollectionIsMeasuredFromManyElements(t *testing.T) {
	redistest.Each(t, func(t *testing.T, b redistest.Build) {
		s := b.Start(t)
		s.Load(20_000, func(i int) []any {
			return []any{"HSET", "documents", fmt.Sprint("field", i), strings.Repeat("x", 10+2000*(i%10/9))}
		})
		exact, _ := s.Do("MEMORY", "USAGE", "documents", "SAMPLES", 0).Int64()
		wantNear(t, "MEMORY USAGE", examine(t, s, sampling).Keyspace.Biggest[0].MemoryUsage.Value, exact, 0.4)
	})
}

func TestWellKnownQueuesAreProbed(t *testing.T) {
	s := startWithUsers(t, redistest.Builds(t)[0])
	s.Do("RPUSH", "queue:mailers", "job")
	e := examine(t, s, sampling)
	if f := familyIn(t, e, "queue:mailers"); f.Keys != diagnose.Exactly(1) || e.Keyspace.NamesSeen > 0 {
		t.Errorf("found %+v queues after reading %d names", f.Keys, e.Keyspace.NamesSeen)
	}
}

func TestCallerCanAskForEveryName(t *testing.T) {
	s := startWithUsers(t, redistest.Builds(t)[0])
	s.Do("RPUSH", "billing:outbox", "job")
	options := sampling
	options.WantAllNames = func(soFar *diagnose.Evidence) bool { return soFar.Keyspace.Family("user:*") != nil }
	e := examine(t, s, options)
	if f := familyIn(t, e, "billing:outbox"); f.Keys != diagnose.Exactly(1) || !e.Keyspace.AllNamesSeen || e.Keyspace.Exact {
		t.Errorf("found %+v keys, with all names seen = %v", f.Keys, e.Keyspace.AllNamesSeen)
	}
}

func TestCallerCanAskForMoreKeys(t *testing.T) {
	redistest.Slow(t)
	s := startWithUsers(t, redistest.Builds(t)[0])
	populate(s, 15_000, "cart", 40)
	settle(t, s)
	for _, margin := range []float64{0.045, 0} {
		options := sampling
		options.Patterns = []string{"ca*"}
		options.WantMoreKeys = func(soFar *diagnose.Evidence) bool { return soFar.Keyspace.Family("ca*").Keys.Margin() > margin }
		e := examine(t, s, options)
		if f := familyIn(t, e, "ca*"); f.Keys.Margin() > margin || (f.Keys.Margin() == 0) != (margin == 0) {
			t.Errorf("asked for a margin of %g, and got %+v", margin, f.Keys)
		}
	}
}

func TestSearchKeepsBoundedRecordsOfManySmallFamilies(t *testing.T) {
	redistest.Slow(t)
	s := redistest.Start(t)
	word := func(n int) string {
		return string([]byte{"bcdfghjklmnp"[n%12], 'a', "bcdfghjklmnp"[n/12%12], 'o', "rstvwxyz"[n/144%8]})
	}
	// Long names, so that few records fill the room for them.
	s.Load(60_000, func(i int) []any {
		return []any{"SET", fmt.Sprintf("%s:%d:%s", word(i%1000), i, strings.Repeat("suffix", 40)), "value"}
	})
	s.Do("SETRANGE", "blob", 10<<20, "x")
	settle(t, s)
	e := examine(t, s, Options{Budget: ample, Seed: 1, Shards: 12})
	wantAccountedFor(t, e)
	if !isAmongBiggest(e, "blob") || e.Keyspace.Sampled > 40_000 {
		t.Errorf("kept %d keys, the biggest being %.20s", e.Keyspace.Sampled, e.Keyspace.Biggest[0].Name)
	}
}
