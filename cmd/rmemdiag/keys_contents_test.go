package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

type (
	jsonEstimate struct{ Value, Low, High int64 }
	jsonPart     struct {
		Name            string
		Elements, Bytes int64
	}
	jsonFamily struct {
		Pattern     string
		Keys, Bytes jsonEstimate
		Fields      []jsonPart
		Values      struct{ Duplicates jsonEstimate }
	}
	jsonSaving struct {
		Kind, Pattern string
		Bytes         jsonEstimate
		Set           []string
	}
	jsonKeys struct {
		Keyspace struct {
			Exact    bool
			Keys     int64
			Bytes    jsonEstimate
			Families []jsonFamily
			Savings  []jsonSaving
		}
		Key struct {
			jsonPart
			Parts, Largest []jsonPart
			Age            *struct{ Oldest, Newest time.Time }
		}
		Notes []string
	}
)

func (u *user) keys(args ...string) jsonKeys {
	u.Helper()
	return decode[jsonKeys](u, append([]string{"keys", "--observe", "0", "--seed", "1", "--budget", "2m"}, args...)...)
}

func (k jsonKeys) family(pattern string) jsonFamily {
	if i := slices.IndexFunc(k.Keyspace.Families, func(f jsonFamily) bool { return f.Pattern == pattern }); i >= 0 {
		return k.Keyspace.Families[i]
	}
	return jsonFamily{}
}

func (k jsonKeys) saving(kind, pattern string) jsonSaving {
	if i := slices.IndexFunc(k.Keyspace.Savings, func(s jsonSaving) bool { return s.Kind == kind && s.Pattern == pattern }); i >= 0 {
		return k.Keyspace.Savings[i]
	}
	return jsonSaving{}
}

func (u *user) near(what string, got, want int64, tolerance float64) {
	u.Helper()
	if u.Logf("%s: %d for %d", what, got, want); math.Abs(float64(got-want)) > tolerance*float64(want) {
		u.Errorf("%s is %d, which is not within %v%% of %d", what, got, 100*tolerance, want)
	}
}

// freedBy is the fall in the memory of a server's data over a change.
func freedBy(server *redistest.Server, change func()) int64 {
	if server.Build.AtLeast(7, 0) {
		// Or a command's first use would allocate its histogram.
		server.Do("CONFIG", "SET", "latency-tracking", "no")
	}
	data := func() int64 {
		server.AwaitRehash()
		return server.InfoInt("used_memory") - server.InfoInt("mem_clients_normal")
	}
	before := data()
	change()
	return before - data()
}

func noise(r *rand.Rand, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte(r.Uint32())
	}
	return string(text)
}

// expectUntouched checks that no value was fetched, and no key used, while look ran.
func (u *user) expectUntouched(server *redistest.Server, keys []string, look func()) {
	u.Helper()
	server.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
	server.Do("CONFIG", "SET", "lfu-log-factor", 0)
	server.Do("CONFIG", "SET", "lfu-decay-time", 0)
	counters := func() (all []any) {
		for _, key := range keys {
			all = append(all, server.Do("OBJECT", "FREQ", key).Val())
		}
		return all
	}
	server.Do("CONFIG", "SET", "slowlog-log-slower-than", 0)
	server.Do("CONFIG", "SET", "slowlog-max-len", 1000000)
	before := counters()
	look()
	server.Do("CONFIG", "SET", "slowlog-log-slower-than", -1)
	if after := counters(); !slices.Equal(before, after) {
		u.Errorf("the LFU counters went from %v to %v", before, after)
	}
	logged, _ := server.Do("SLOWLOG", "GET", 1000000).Slice()
	for _, entry := range logged {
		words := entry.([]any)[3].([]any)
		name, last := strings.ToUpper(words[0].(string)), words[len(words)-1]
		if name == "HSCAN" && last != "NOVALUES" || last == "WITHVALUES" || strings.Contains(name, "GET") || strings.Contains(name, "RANGE") ||
			slices.Contains([]string{"HVALS", "SSCAN", "ZSCAN", "SRANDMEMBER", "DUMP"}, name) {
			u.Fatalf("%v fetches values", words)
		}
	}
	server.Do("SLOWLOG", "RESET")
}

func TestFieldsOfAFamily(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		const jobs = 1500
		u, server, r := newUser(t), build.Start(t, "--hz", "200"), rand.New(rand.NewPCG(1, 1))
		var names []string
		server.Load(jobs, func(i int) []any {
			names = append(names, fmt.Sprint("bull:mail:", i))
			job := []any{"HSET", names[i], "data", noise(r, 100+r.IntN(200)), "attempts", 3, fmt.Sprint("log:", r.Uint32()), "sent"}
			if i%3 == 0 {
				job = append(job, "stacktrace", noise(r, 2000+r.IntN(6000)))
			}
			return job
		})
		server.Load(200, func(i int) []any { return []any{"HSET", fmt.Sprint("seen:", i), r.Uint32(), 1, r.Uint32(), 1} })
		reports := map[string]jsonKeys{"dump": u.keys(server.Save())}
		u.expectUntouched(server, names[:300], func() { reports["server"] = u.keys(server.URL()) })
		if build.Before(7, 2) {
			u.finds(strings.Join(reports["server"].Notes, " "), "fields of hashes were not read", "--read-members")
			reports["server"] = u.keys(server.URL(), "--read-members")
		}
		u.run(exitPassed, "snapshot", server.Save(), "-o", "taken.snap")
		reports["snapshot"] = u.keys("taken.snap")

		freed := freedBy(server, func() { server.Load(jobs, func(i int) []any { return []any{"HDEL", names[i], "stacktrace"} }) })
		for source, report := range reports {
			fields := report.family("bull:mail:*").Fields
			if len(fields) != 4 || fields[0].Name != "stacktrace" || !slices.ContainsFunc(fields, func(f jsonPart) bool { return f.Name == "log:*" }) {
				t.Fatalf("%s: the fields are %v", source, fields)
			}
			u.near(source+": stacktrace", fields[0].Bytes, freed, 0.05)
			if ids := report.family("seen:*"); len(ids.Fields) > 0 || ids.Keys.Value == 0 {
				t.Errorf("%s: fields that never repeat are listed: %v", source, ids)
			}
		}
		u.sees("stacktrace", exitPassed, "keys", "taken.snap")
		u.run(exitPassed, "snapshot", "taken.snap", "--redact", "-o", "public.snap")
		if shown, _ := u.run(exitPassed, "keys", "taken.snap", "--redact"); strings.Contains(shown+u.opens("public.snap"), "stacktrace") {
			t.Error("--redact leaves a field's name")
		}
	})
}

func TestInsideAKey(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		const n = 3000
		u, server, r := newUser(t), build.Start(t, "--hz", "200"), rand.New(rand.NewPCG(1, 1))
		newest := time.Now().Truncate(time.Second)
		oldest := newest.Add(-(n - 1) * time.Hour)
		server.Load(4*n, func(i int) []any {
			at := oldest.Add(time.Duration(i/4) * time.Hour).UnixMilli()
			return [][]any{
				{"HSET", "state[1]", fmt.Sprint("avatar:", i), noise(r, 700+r.IntN(600)), fmt.Sprint("email:", i), "someone@example.com"},
				{"ZADD", "done", at, fmt.Sprint("job:", i)},
				{"XADD", "events", fmt.Sprint(at, "-0"), "payload", noise(r, 300), "kind", "click"},
				{"RPUSH", "queue", noise(r, 200)},
			}[i%4]
		})
		dump := server.Save()
		inside := func(source, key string, more ...string) jsonKeys {
			return u.keys(append(more, source, "--inside", key)...)
		}
		var hash, zset, stream jsonKeys
		u.expectUntouched(server, []string{"state[1]", "done", "events"}, func() {
			hash, zset, stream = inside(server.URL(), "state[1]"), inside(server.URL(), "done"), inside(server.URL(), "events")
		})
		u.finds(strings.Join(zset.Notes, " "), "--read-members", "RDB file")
		u.finds(strings.Join(stream.Notes, " "), "--read-members", "RDB file")
		hashes := []jsonKeys{inside(dump, "state[1]"), inside(server.URL(), "state[1]", "--read-members")}
		aged := []jsonKeys{inside(dump, "done"), inside(server.URL(), "done", "--read-members"), inside(dump, "events"), inside(server.URL(), "events", "--read-members")}
		if build.Before(7, 2) {
			u.finds(strings.Join(hash.Notes, " "), "NO-TOUCH", "--read-members")
		} else {
			hashes, aged = append(hashes, hash), append(aged, zset)
		}
		for i, report := range aged {
			if age := report.Key.Age; age == nil || !age.Oldest.Equal(oldest) || !age.Newest.Equal(newest) {
				t.Errorf("report %d: the age is %v, not %v to %v", i, age, oldest, newest)
			}
		}
		for i, want := range []string{"job:*", "job:*", "payload", "payload"} {
			if part := aged[i].Key.Parts[0]; part.Name != want || part.Elements != n {
				t.Errorf("report %d: the first part is %v, not %s", i, part, want)
			}
		}
		if list := inside(server.URL(), "queue", "--read-members").Key; len(list.Parts) != 1 || list.Parts[0].Elements != n || list.Age != nil {
			t.Errorf("the list is %v", list)
		}
		freed := freedBy(server, func() {
			server.Load(n, func(i int) []any { return []any{"HDEL", "state[1]", fmt.Sprint("avatar:", 4*i)} })
		})
		for _, report := range hashes {
			if parts := report.Key.Parts; len(parts) != 2 || parts[0].Name != "avatar:*" || parts[1].Name != "email:*" {
				t.Fatalf("the parts are %v", parts)
			}
			u.near("avatars", report.Key.Parts[0].Elements, n, 0.05)
			u.near("their bytes", report.Key.Parts[0].Bytes, freed, 0.05)
		}

		u.finds(u.sees("avatar:*", exitPassed, "keys", dump, "--inside", "state[1]"), "Element sizes", "Largest fields")
		if shown, _ := u.run(exitPassed, "keys", dump, "--inside", "state[1]", "--redact"); strings.Contains(shown, "avatar") || strings.Contains(shown, "state") {
			t.Errorf("--redact leaves a name:\n%s", shown)
		}
		u.run(exitPassed, "snapshot", dump, "-o", "taken.snap")
		u.sees("not its elements", exitPassed, "keys", "taken.snap", "--inside", "events")
		u.isRefused("not among them", "keys", "taken.snap", "--inside", "absent")
		u.isRefused("there is no key", "keys", dump, "--inside", "state*")
		u.isRefused("there is no key", "keys", server.URL(), "--observe", "0", "--inside", "done", "--db", "1")
		u.isRefused("one key", "keys", dump, "--inside", "done", "--each")
	})
}

func TestPatternSpendsTheSampleOnAPart(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		const crowd, few = 45000, 600
		u, server := newUser(t), build.Start(t, "--hz", "200")
		setStrings(server, crowd, "page:%d", 10)
		server.Do("SET", "page:77", strings.Repeat("x", 2<<20))
		server.Load(few, func(i int) []any {
			return []any{"SET", fmt.Sprintf("cart:%d:%d", 100+i%3, i), strings.Repeat("x", 1000*(1+i%3))}
		})
		dump := server.Save()
		whole := u.keys(dump, "--assume", fmt.Sprint("allocator-quantum=", server.Quantum()))
		for _, source := range []string{server.URL(), dump} {
			part := u.keys(source, "--pattern", "cart:*")
			if k := part.Keyspace; !k.Exact || k.Keys != few || len(k.Families) != 3 || k.Families[0].Pattern != "cart:102:*" || k.Families[0].Keys.Value != few/3 {
				t.Errorf("%s: the part is %+v", source, k)
			}
			u.near("the part", part.Keyspace.Bytes.Value, whole.family("cart:*:*").Bytes.Value, 0.01)
		}
		// More keys match than a sample holds, and one of them is a giant.
		sampled := u.keys(server.URL(), "--pattern", "page:*").Keyspace
		u.near("the keys of a large part", sampled.Keys, crowd, 0.001)
		u.near("its bytes", sampled.Bytes.Value, whole.family("page:*").Bytes.Value, 0.03)

		u.run(exitPassed, "snapshot", dump, "-o", "taken.snap")
		if k := u.keys("taken.snap", "--pattern", "cart:*").Keyspace; k.Keys != few || len(k.Families) != 1 {
			t.Errorf("the snapshot's part is %+v", k)
		}
		u.isRefused("holds whole families", "keys", "taken.snap", "--pattern", "cart:100:*")
		u.isRefused("holds whole families", "keys", "taken.snap", "--pattern", "*9999")
		u.sees("No key was found", exitPassed, "keys", dump, "--pattern", "absent:*")
	})
}

// Each saving is made on the server, and has to free what was promised.
func TestSavingsFreeWhatTheyPromise(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		u, server, r := newUser(t), build.Start(t, "--hz", "200"), rand.New(rand.NewPCG(1, 1))
		const n, named = 2000, 20000
		encoder, _ := zstd.NewWriter(nil)
		var pages, shared []string
		for i := range n {
			var page strings.Builder
			for range 20 + r.IntN(60) {
				fmt.Fprintf(&page, `{"id":%d,"status":"active","plan":"basic"},`, r.Uint32())
			}
			if pages, shared = append(pages, page.String()), append(shared, noise(r, 1500)); i%5 >= 2 {
				shared[i] = shared[i%2]
			}
		}
		set := func(n int, format string, value func(int) string) func() {
			return func() { server.Load(n, func(i int) []any { return []any{"SET", fmt.Sprintf(format, i), value(i)} }) }
		}
		set(n, "page:%d", func(i int) string { return pages[i] })()
		set(n, "logo:%d", func(i int) string { return shared[i] })()
		set(n, "tile:%d", func(int) string { return noise(r, 2060) })()
		set(named, "company:production:preferences:%d", func(int) string { return "on" })()
		report := u.keys(server.Save(), "--assume", fmt.Sprint("allocator-quantum=", server.Quantum()))

		u.near("duplicates", report.family("logo:*").Values.Duplicates.Value, 3*n/5, 0.1)
		for _, c := range []struct {
			kind, pattern string
			change        func()
		}{
			{"compression", "page:*", set(n, "page:%d", func(i int) string { return string(encoder.EncodeAll([]byte(pages[i]), nil)) })},
			{"size-class", "tile:*", set(n, "tile:%d", func(int) string { return noise(r, 2042) })},
			{"duplicates", "logo:*", set(n, "logo:%d", func(i int) string { return map[bool]string{true: noise(r, 32), false: shared[i]}[i%5 >= 2] })},
			{"key-names", "company:production:preferences:*", func() {
				server.Load(named, func(i int) []any { return []any{"DEL", fmt.Sprint("company:production:preferences:", i)} })
				set(named, "c:p:p:%d", func(int) string { return "on" })()
			}},
		} {
			u.near(c.kind, report.saving(c.kind, c.pattern).Bytes.Value, freedBy(server, c.change), 0.1)
		}
		for _, none := range [][2]string{{"compression", "tile:*"}, {"duplicates", "page:*"}, {"duplicates", "tile:*"}, {"size-class", "page:*"}, {"encoding", ""}} {
			if s := report.saving(none[0], none[1]); s.Kind != "" {
				t.Errorf("there is nothing to save by %v", s)
			}
		}
	})
}

func TestEncodingSavingCanBeSimulated(t *testing.T) {
	u, server := newUser(t), redistest.Start(t)
	server.Load(50*600, func(i int) []any { return []any{"HSET", fmt.Sprint("visits:", i%50), fmt.Sprint("day:", i/50), "seen"} })
	dump := server.Save()
	saving := u.keys(dump).saving("encoding", "")
	if len(saving.Set) != 1 || !strings.HasSuffix(saving.Set[0], "-entries=1024") {
		t.Fatalf("the saving is %+v", saving)
	}
	runs := decode[struct {
		Runs []struct {
			Start int64 `json:"start_bytes"`
		}
	}](u, "simulate", dump, "--set", saving.Set[0], "--set", "hz=10,20").Runs
	if len(runs) != 3 || runs[0].Start-runs[2].Start != saving.Bytes.Value {
		t.Errorf("the runs start at %v, for a saving of %d", runs, saving.Bytes.Value)
	}
	u.sees("What would make them smaller", exitPassed, "keys", dump)
	u.isRefused("valkey-9.1", "simulate", dump, "--set", "version=latest")
	u.isRefused("set twice", "simulate", dump, "--set", "version=8.8", "--set", "version=7.4")
}

func TestContentsOfACluster(t *testing.T) {
	u, r := newUser(t), rand.New(rand.NewPCG(1, 1))
	build := redistest.Find(t, "Redis 7.2 or later", func(b redistest.Build) bool { return b.AtLeast(7, 2) })
	cluster := build.StartCluster(t, redistest.ClusterShape{Shards: 2})
	const n = 600
	cluster.Load(2*n, func(i int) []any {
		return [][]any{{"HSET", fmt.Sprint("job:", i), "result", noise(r, 2000), "id", i}, {"SET", fmt.Sprint("page:", i), "x"}}[i%2]
	})
	for _, node := range cluster.Primaries {
		part := u.keys(node.URL(), "--pattern", "job:*")
		if jobs := part.family("job:*"); part.Keyspace.Keys != n || len(part.Keyspace.Families) != 1 || len(jobs.Fields) != 2 {
			t.Fatalf("the part is %+v", part.Keyspace)
		}
		u.near("results", part.family("job:*").Fields[0].Bytes, n*2048, 0.1)
		if key := u.keys(node.URL(), "--inside", "job:0").Key; len(key.Parts) != 2 || key.Parts[0].Name != "result" {
			t.Errorf("the key is %+v", key)
		}
	}
}

func TestARefusalToReadFieldsIsExplained(t *testing.T) {
	u := newUser(t)
	server := redistest.Find(t, "Redis 7.2 or later", func(b redistest.Build) bool { return b.AtLeast(7, 2) }).Start(t)
	server.Load(10, func(i int) []any { return []any{"HSET", fmt.Sprint("job:", i), "result", "ok"} })
	server.Do("ACL", "SETUSER", "default", "-hstrlen")
	u.finds(strings.Join(u.keys(server.URL()).Notes, " "), "fields of hashes were not read")
	u.finds(strings.Join(u.keys(server.URL(), "--inside", "job:1").Notes, " "), "refuses", "RDB file")
}
