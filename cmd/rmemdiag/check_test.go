package main

import (
	"compress/gzip"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func TestCheckNamesTheCauseOnAFullServer(t *testing.T) {
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		u := newUser(t)
		screen := u.sees("CRITICAL", exitFinding, "check", fullWithoutTTLs(t, build).URL(), "--observe", "100ms")
		u.finds(screen, "volatile-without-ttl", "render:*:html", "conditional", "--assume cache='render:*:html'", "unsafe", "queue:mailers", "redis-cli")
		for line := range strings.Lines(screen) {
			// A command is never wrapped, since it must paste as one line.
			command := strings.Contains(line, "redis-cli") || strings.HasPrefix(line, "    rmemdiag check ")
			if strings.Contains(line, "\x1b") || utf8.RuneCountInString(line) > 101 && !command {
				t.Errorf("too wide, or in colour: %q", line)
			}
		}
	})
}

func TestEveryWayToNameAServer(t *testing.T) {
	u := newUser(t)
	socketDir, err := os.MkdirTemp("", "rmemdiag")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(socketDir) })
	socket := socketDir + "/s"
	server := redistest.Start(t, "--unixsocket", socket, "--maxmemory", "100mb")
	server.Do("CONFIG", "SET", "requirepass", "s3cret")
	u.saves("password", "\ufeffs3cret\r\n")
	port, withPassword := fmt.Sprint(server.Port), "redis://:s3cret@"+server.Addr
	quick := []string{"check", "--observe", "0", "--no-simulate"}
	for _, args := range [][]string{
		{withPassword}, {"-u", withPassword}, {"valkey://" + server.Addr, "-a", "s3cret"},
		{"-h", "127.0.0.1", "-p", port, "--user", "default", "-a", "s3cret", "-n", "3"},
		{server.Addr, "--password-file", "password"}, {"-s", socket, "-a", "s3cret"}, {"unix://" + socket, "-a", "s3cret"},
	} {
		if screen := u.sees("OK", exitPassed, append(quick, args...)...); strings.Contains(screen, "s3cret") {
			t.Errorf("%q shows the password", args)
		}
	}
	u.env = append(u.env, "REDIS_URL="+server.URL(), "REDISCLI_AUTH=s3cret")
	u.sees(server.Addr, exitPassed, quick...)
}

func TestFilesAreKnownByTheirContent(t *testing.T) {
	u := newUser(t)
	server := fullWithoutTTLs(t, redistest.Builds(t)[0])
	dump, err := os.ReadFile(server.Save())
	if err != nil {
		t.Fatal(err)
	}
	var packed strings.Builder
	packer := gzip.NewWriter(&packed)
	if _, err := packer.Write(dump); err != nil || packer.Close() != nil {
		t.Fatal(err)
	}
	u.saves("dump.txt", packed.String())
	u.saves("shard2", string(dump))
	u.run(exitPassed, "snapshot", server.URL(), "--observe", "0", "-o", "saved")
	u.saves("saved.rdb", u.opens("saved"))
	info, _ := server.Do("INFO").Text()
	assumed := []string{"--assume", "maxmemory=23mb", "--assume", "maxmemory-policy=volatile-lru"}

	for _, c := range []struct {
		kind, stdin string
		args        []string
	}{
		{"rdb", "", append(assumed, "dump.txt")}, {"rdb", string(dump), append(assumed, "-")},
		{"snapshot", "", []string{"saved.rdb"}}, {"info", info, []string{"-"}},
	} {
		u.stdin = c.stdin
		if report := u.checks(c.args...); report.Source.Kind != c.kind || report.finding("volatile-without-ttl") == nil {
			t.Errorf("%q gave %+v", c.args, report)
		}
	}
	keys := server.Do("DBSIZE").Val().(int64)
	if shards := u.checks("dump.txt", "shard2", "--shards"); len(shards.Nodes) != 2 || shards.Keyspace.Keys != 2*keys {
		t.Errorf("two shards of %d keys gave %+v", keys, shards.Keyspace)
	}
	u.saves("cut.rdb", string(dump[:len(dump)/2]))
	u.isRefused("at byte", "check", "cut.rdb")
}

func TestAGateFailsOnABudgetAndPassesAfterTheFix(t *testing.T) {
	u := newUser(t)
	server := redistest.Start(t)
	setStrings(server, 3000, "export:%d", 2000)
	u.saves("rmemdiag.yaml", "\ufeffbudgets:\r\n  - family: export:*\r\n    bytes: 2 MiB\r\n")
	gate := []string{"check", server.URL(), "--observe", "0", "--require", "budget-exceeded", "-o", "report.html"}

	_, log := u.run(exitFinding, gate...)
	u.finds(log, "budget-exceeded", "report.html")
	u.finds(u.opens("report.html"), "<html", "export:*", "budget-exceeded")

	server.Load(2500, func(i int) []any { return []any{"UNLINK", fmt.Sprint("export:", i)} })
	u.run(exitPassed, gate...)
	u.isRefused("budget-exceeded was not checked", append(gate, "--budget", "0")...)

	u.run(exitPassed, "snapshot", server.URL(), "--observe", "0", "-o", "base.snap")
	u.saves("growth.yaml", "budgets:\n  - family: export:*\n    growth: 10%\n")
	growth := []string{"check", server.URL(), "--observe", "0", "--config", "growth.yaml", "--baseline", "base.snap"}
	u.run(exitPassed, growth...)
	setStrings(server, 700, "export:%d", 2000)
	u.sees("budget-exceeded", exitFinding, growth...)
	u.run(exitPassed, append(growth, "--fail-on", "never")...)
}

func TestATLSClusterAsTheLeastPrivilegeUser(t *testing.T) {
	redistest.Slow(t)
	u := newUser(t)
	manual := readPage(t, "docs/connecting.md")
	acl := strings.Fields(strings.Replace(regexp.MustCompile(`ACL SETUSER rmemdiag .*`).FindString(manual), "PASSWORD", "s3cret", 1))
	authority := redistest.NewAuthority(t)
	build := redistest.Find(t, "a server from 7.2 on", func(b redistest.Build) bool { return b.AtLeast(7, 2) })
	cluster := build.StartCluster(t, redistest.ClusterShape{Shards: 3, TLS: authority.ServerTLS("127.0.0.1")}, "--maxmemory", "24mb")
	for _, node := range cluster.Nodes() {
		words := make([]any, len(acl))
		for i, word := range acl {
			words[i] = word
		}
		node.Do(words...)
	}
	value := strings.Repeat("x", 1000)
	cluster.Load(3000, func(i int) []any { return []any{"SET", fmt.Sprint("user:", i), value, "EX", 9000} })
	cluster.Load(30000, func(i int) []any { return []any{"SET", fmt.Sprint("{acme}:event:", i), value} })

	client := authority.Issue()
	u.env = append(u.env, "REDISCLI_AUTH=s3cret")
	screen := u.sees("shard-skew", exitFinding, "check", fmt.Sprint("rediss://rmemdiag@127.0.0.1:", cluster.Primaries[0].TLSPort()),
		"--cacert", authority.Cert, "--cert", client.Cert, "--key", client.Key, "--observe", "100ms")
	u.finds(screen, "{acme}:event:*", fmt.Sprint("127.0.0.1:", cluster.Owner("{acme}").TLSPort()))
}

func TestEveryFormatOfCheck(t *testing.T) {
	u := newUser(t)
	u.run(exitPassed, "snapshot", fullWithoutTTLs(t, redistest.Builds(t)[0]).URL(), "--observe", "0", "-o", "s")
	for file, mark := range map[string]string{
		"r.json": `"schema_version"`, "r.md": "| ---", "r.xml": "<testsuite", "r.prom": "# TYPE", "r.html": "<html", "r.txt": "CRITICAL",
	} {
		u.run(exitFinding, "check", "s", "--no-simulate", "-o", file)
		u.finds(u.opens(file), mark, "volatile-without-ttl")
	}
	unreplayed := u.checks("s", "--no-simulate").Findings[0].Fixes
	if slices.ContainsFunc(unreplayed, func(f jsonFix) bool {
		// Evicting a queue is unsafe, replay or not.
		return f.Verdict != "not-simulated" != strings.Contains(f.Summary, "allkeys-lru") || f.Verdict == "works"
	}) {
		t.Errorf("--no-simulate gave %+v", unreplayed)
	}
}

func TestAnAssumedServiceGetsItsOwnCommands(t *testing.T) {
	u := newUser(t)
	server := fullWithoutTTLs(t, redistest.Builds(t)[0])
	screen := u.sees("heroku redis:maxmemory", exitFinding, "check", server.URL(), "--observe", "0", "--assume", "service=heroku", "-v")
	if strings.Contains(screen, "CONFIG SET") {
		t.Errorf("a command that Heroku refuses:\n%s", screen)
	}
}
