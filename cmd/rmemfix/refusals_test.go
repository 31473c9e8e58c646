package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/live/livetest"
)

func TestRefusalsChangeNothing(t *testing.T) {
	u, s, other := newUser(t), redistest.Start(t), redistest.Start(t)
	fill(s, 300, "page:%d")
	fill(other, 100, "page:%d")
	refuses := func(phrase string, args ...string) {
		t.Helper()
		changes := s.Info("rdb_changes_since_last_save") + other.Info("rdb_changes_since_last_save")
		u.sees(phrase, exitFailure, append([]string{"apply", "fix.json"}, args...)...)
		if files, _ := os.ReadDir(u.dir); len(files) != 1 || changes != s.Info("rdb_changes_since_last_save")+other.Info("rdb_changes_since_last_save") {
			t.Fatalf("%q changed a server, or left files: %v", args, files)
		}
	}
	p := planFor(t, s, remove)
	u.saves(p)
	refuses("another server", other.URL(), "--yes")
	refuses("the answer was not yes")
	refuses("give the server as", "", "--yes")
	refuses("over --max-keys", "--yes", "--max-keys", "299")
	p.Verdict, p.Outcome = diagnose.Unsafe, "deletes a queue"
	u.saves(p)
	refuses("unsafe: deletes a queue", "--yes", "--confirm", "all")
	p.Verdict, p.Conditions = diagnose.Conditional, []string{"page:* is a cache", "it is Friday"}
	u.saves(p)
	refuses("--confirm 'page:* is a cache'", "--yes")
	refuses("--confirm 'it is Friday'", "--yes", "--confirm", "page:* is a cache")

	source, err := rmemdiag.Open(t.Context(), s.Save())
	if err != nil {
		t.Fatal(err)
	}
	report, err := rmemdiag.Check(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	u.saves(applytest.PlanFrom(t, report, remove))
	u.env = append(u.env, "REDIS_URL="+s.URL())
	refuses("name the server", "--yes")
	refuses("may be another server", other.URL(), "--yes")
	u.sees("300 keys of type string", exitDone, "apply", "fix.json", s.URL(), "--dry-run")

	u.saves(p)
	fill(s, 700, "page:%d")
	refuses("far more than the 300 planned", "--yes", "--confirm", "all")
	u.stdin = "y\nyes\ny\n"
	u.sees("It holds the deleted values", exitDone, "apply", "fix.json", "--max-keys", "700")
	fill(s, 5, "page:%d")
	if u.sees("applied already", exitDone, "apply", "fix.json", "--yes"); s.Do("DBSIZE").Val() != int64(5) {
		t.Errorf("%v keys are left", s.Do("DBSIZE").Val())
	}
}

func TestTheDocumentedACLIsEnough(t *testing.T) {
	page, err := os.ReadFile("../../docs/rmemfix.md")
	if err != nil {
		t.Fatal(err)
	}
	lines := regexp.MustCompile(`(?m)^ACL SETUSER .*`).FindAllString(string(page), -1)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		u, s, line := newUser(t), build.Start(t), lines[2]
		if build.AtLeast(7, 2) {
			line = lines[0]
		} else if build.AtLeast(7, 0) {
			line = lines[1]
		}
		grant := func(more ...string) {
			var words []any
			for _, word := range append(strings.Fields(strings.Replace(line, "~*", "~page:* ~user:* ~events ~uploads:* ~upload:*", 1)), more...) {
				words = append(words, word)
			}
			s.Do(words...)
		}
		fill(s, 100, "page:%d")
		fill(s, 100, "user:%d")
		s.Load(6000, func(i int) []any { return []any{"HSET", "page:hash", i, strings.Repeat("x", 80)} })
		s.Load(100, func(i int) []any { return []any{"XADD", "events", "*", "n", i} })
		s.Do("XGROUP", "CREATE", "events", "old", 0)
		s.Do("XGROUP", "CREATE", "events", "live", "$")
		s.Do("XGROUP", "CREATECONSUMER", "events", "live", "gone")
		name := func(i int) string { return fmt.Sprintf("upload:%032x", uint64(i)*0x9e3779b97f4a7c15) }
		s.Load(1000, func(i int) []any { return []any{"SADD", "uploads:index", name(i)} })
		s.Load(100, func(i int) []any { return []any{"SET", name(i), i} })
		stream := func(kind diagnose.ChangeKind, group diagnose.Name) diagnose.Change {
			return diagnose.Change{Kind: kind, Key: diagnose.Known[diagnose.Name]("events"), Group: group, Keep: 10}
		}
		ttl := addTTL
		ttl.Pattern = "user:*"
		u.saves(planFor(t, s, remove, ttl, diagnose.Change{Kind: diagnose.DeleteKey, Key: diagnose.Known[diagnose.Name]("page:hash")},
			stream(diagnose.DropGroup, "old"), stream(diagnose.DropConsumers, "live"), stream(diagnose.DropDeletedPending, ""), stream(diagnose.TrimStream, ""),
			diagnose.Change{Kind: diagnose.PruneMembers, Pattern: "uploads:index", Link: diagnose.Link{Collections: "uploads:index", Keys: "upload:*"}}))
		u.env = append(u.env, "REDISCLI_AUTH=PASSWORD")
		changes := s.Info("rdb_changes_since_last_save")
		for _, command := range []string{"restore", "persist", "renamenx", "exec", "multi"} {
			grant("-" + command)
			u.sees("+"+command, exitFailure, "apply", "fix.json", "--user", "rmemfix", "--yes")
		}
		grant("resetkeys", "~user:*")
		if u.sees("NOPERM", exitFailure, "apply", "fix.json", "--user", "rmemfix", "--yes"); s.Info("rdb_changes_since_last_save") != changes {
			t.Fatal("a refusal changed the server")
		}
		grant()
		s.Do("ACL", "LOG", "RESET")
		u.sees("900 members changed", exitDone, "apply", "fix.json", "--user", "rmemfix", "--yes")
		u.sees("Nothing that could be checked goes against", exitDone, "verify", "fix.json", "--user", "rmemfix")
		u.sees("100 TTLs, 101 keys, 900 members, 1 consumer and 1 group", exitDone, "undo", "fix.json", "--user", "rmemfix", "--yes")
		if denied, _ := s.Do("ACL", "LOG").Slice(); len(denied) > 0 {
			t.Errorf("denied: %v", denied)
		}
	})
}

func TestAHostedServiceGetsItsOwnCommand(t *testing.T) {
	u, s := newUser(t), redistest.Start(t, "--rename-command", "CONFIG", "")
	p := planFor(t, s, diagnose.Change{Kind: diagnose.SetSetting, Setting: "maxmemory-policy", Value: "allkeys-lru"})
	u.saves(p)
	u.sees("+config|set", exitFailure, "apply", "fix.json", "--yes")
	p.Recheck.Assume = []string{"service=heroku"}
	u.saves(p)
	u.sees("heroku redis:maxmemory --policy allkeys-lru", exitFailure, "apply", "fix.json", "--yes")
	u.sees("noeviction", exitParted, "verify", "fix.json")
}

func TestVerifyNoticesWhatWasNotPredicted(t *testing.T) {
	u, s := newUser(t), redistest.Start(t)
	fill(s, 500, "page:%d")
	p := planFor(t, s, addTTL)
	p.Prediction.HitRatio = diagnose.Known(0.9)
	u.saves(p)
	u.sees("has not been applied", exitFailure, "verify", "fix.json")
	u.sees("500 keys changed", exitDone, "apply", "fix.json", "--yes")
	// A check's own lookups are no reads.
	for range 8 {
		livetest.Examine(t, s, live.Options{})
	}
	u.sees("too few reads", exitDone, "verify", "fix.json")
	parts := func(want ...string) {
		t.Helper()
		var rows []string
		for _, row := range regexp.MustCompile(`(?m)^  (\S+).*NOT AS PREDICTED$`).FindAllStringSubmatch(u.sees("has not done as predicted", exitParted, "verify", "fix.json"), -1) {
			rows = append(rows, row[1])
		}
		if !slices.Equal(rows, want) {
			t.Errorf("%q part, want %q", rows, want)
		}
	}
	s.Do("SET", "page:new", 1)
	parts("page:*")
	s.Do("DEL", "page:new")
	s.Load(400, func(i int) []any { return []any{"GET", fmt.Sprint("page:", 300+i)} })
	parts("Hit")
	s.Do("CONFIG", "SET", "maxmemory", "5mb")
	fill(s, 30_000, "other:%d")
	parts("Memory", "Hit", "Refused")
}

// The files in testdata were written by the first release that had plans. They are never edited.
func TestThePlanAndJournalOfVersion1(t *testing.T) {
	s := redistest.Find(t, "Redis 7.2 or later, which reads the journal's dumps", func(b redistest.Build) bool { return b.AtLeast(7, 2) }).Start(t)
	read := func(name string) []byte {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	with := func(name string, content []byte) *user {
		u := newUser(t)
		if err := os.WriteFile(filepath.Join(u.dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return u
	}
	undo, journal := []string{"undo", "old.journal", s.URL(), "--restarted", "--yes"}, read("version1.journal")
	with("old.journal", journal).sees("add --restarted", exitFailure, "undo", "old.journal", s.URL(), "--yes")
	for _, content := range [][]byte{journal, journal[:len(journal)-5], append(slices.Clip(journal), make([]byte, 100)...)} {
		s.Do("FLUSHALL")
		with("old.journal", content).sees("Put back 31 keys", exitDone, undo...)
		if s.Do("GET", "page:7").Val() != "value 7" || s.Do("LLEN", "large").Val() != int64(600) {
			t.Fatal("the keys are not back")
		}
	}
	damaged := slices.Clone(journal)
	damaged[len(damaged)-20] ^= 1
	with("old.journal", damaged).sees("the journal is damaged", exitFailure, undo...)

	text := read("version1.json")
	for _, content := range [][]byte{text, append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)} {
		with("fix.json", content).sees("30 keys of type string", exitDone, "apply", "fix.json", s.URL(), "--dry-run")
	}
	for phrase, edit := range map[string][2]string{
		"version 2": {`"version": 1`, `"version": 2`}, `unknown field "spares"`: {`"pattern"`, `"spares"`}, "no kind": {`"delete"`, `"flush"`}, "not a plan in JSON": {"{", "Plan:\n{"},
	} {
		with("fix.json", bytes.Replace(text, []byte(edit[0]), []byte(edit[1]), 1)).sees(phrase, exitFailure, "apply", "fix.json", s.URL(), "--yes")
	}
}
