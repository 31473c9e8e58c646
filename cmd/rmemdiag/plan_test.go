package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func ttlFix(u *user, report jsonReport) jsonFix {
	u.Helper()
	for _, finding := range report.Findings {
		if i := slices.IndexFunc(finding.Fixes, func(fix jsonFix) bool { return strings.Contains(fix.Summary, "a TTL") }); i >= 0 {
			return finding.Fixes[i]
		}
	}
	u.Fatalf("no fix gives a TTL: %+v", report.Findings)
	return jsonFix{}
}

// crowded starts a server that is nearly full of one family without TTLs, whose name a shell could act on.
func crowded(t *testing.T) *redistest.Server {
	server := redistest.Start(t, "--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")
	setStrings(server, 5400, "it's $a!:%d:html", 1000)
	server.Do("RPUSH", "queue:mailers", "job")
	server.Do("SADD", "queues", "mailers")
	return server
}

func TestThePrintedLinesMakeAndApplyAPlan(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	u, server := newUser(t), crowded(t)
	server.Do("ACL", "SETUSER", "admin", "on", ">hunter2", "~*", "+@all")
	u.env = append(u.env, "REDISCLI_AUTH=hunter2")
	fix := ttlFix(u, u.checks(server.URL(), "--user", "admin", "--observe", "0"))
	// The TTL that was printed holds, though the second check would choose another.
	lines := []string{strings.Replace(fix.Commands[0], "-6h ", "-2h ", 1), fix.Commands[1]}
	u.finds(u.pastesInto(redistest.NeedTool(t, "zsh"), server, lines), "Is it true that", "5,400 keys changed")
	if ttl, _ := server.Do("TTL", "it's $a!:1:html").Int(); ttl < 6000 || ttl > 7200 || !strings.Contains(server.Info("db0"), "expires=5400,") {
		t.Errorf("a TTL of %d; %s", ttl, server.Info("db0"))
	}
	path := strings.Fields(fix.Commands[1])[2]
	if text := u.opens(path) + u.opens(path+".journal") + fmt.Sprint(fix.Commands); strings.Contains(text, "hunter2") || strings.Contains(u.opens(path), "admin") {
		t.Error("the plan or its journal has credentials")
	}
	u.finds(u.pastes(server, []string{"rmemfix verify " + path + " --user admin", "rmemfix undo " + path + " --user admin"}), "gone", "Put back 5,400 TTLs")

	fix = ttlFix(u, u.checks(server.Save(), "--assume", "maxmemory=8mb", "--assume", "maxmemory-policy=volatile-lru", "--assume", "cache=it*"))
	u.finds(fix.Commands[1], "YOUR_SERVER")
	u.finds(u.pastes(server, []string{fix.Commands[0], strings.Replace(fix.Commands[1], "YOUR_SERVER", server.URL()+" --user admin", 1)}), "5,400 keys changed")
}

func TestOnePlanCoversACluster(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	u := newUser(t)
	cluster := redistest.Builds(t)[0].StartCluster(t, redistest.ClusterShape{Shards: 2}, "--maxmemory", "10mb", "--maxmemory-policy", "volatile-lru")
	cluster.Load(11_000, func(i int) []any { return []any{"SET", fmt.Sprint("render:", i), strings.Repeat("x", 1000)} })
	fix := ttlFix(u, u.checks(cluster.Primaries[0].URL(), "--observe", "0", "--assume", "cache=render:*"))
	u.finds(u.pastes(cluster.Primaries[0], append(fix.Commands, "rmemfix verify fix-*.json")), "11,000 keys changed")
	u.run(exitPassed, "simulate", cluster.Primaries[1].URL(), "--observe", "0", "--set", "maxmemory=20 MiB", "--plan", "limit.json")
	u.pastes(cluster.Primaries[0], []string{"rmemfix apply limit.json"})
	for _, node := range cluster.Primaries {
		if node.InfoInt("maxmemory") != 20<<20 {
			t.Errorf("%s has the limit %s", node.Addr, node.Info("maxmemory"))
		}
	}
}

func TestChoosingWhatToPlan(t *testing.T) {
	t.Parallel()
	u, dump := newUser(t), crowded(t).Save()
	check := []string{"check", dump, "--assume", "maxmemory=8mb", "--assume", "maxmemory-policy=volatile-lru", "--fail-on", "never", "--plan", "p.json"}
	u.sees("Where the memory is", exitPassed, check...)
	u.finds(u.opens("p.json"), `"version": 1`, `"source": "rdb"`, `"kind": "ttl"`, `"verdict": "conditional"`, `"value": 5400`)
	u.run(exitPassed, append(check, "--fix", "allkeys-lru")...)
	u.finds(u.opens("p.json"), `"verdict": "unsafe"`)
	u.isRefused("choose with --fix among ttl-", "check", dump, "--assume", "maxmemory=8mb", "--plan", "p.json", "--fix", "9.9")
	// With room to spare there is no finding, and the fix is judged for its safety alone.
	id := strings.Fields(strings.Split(ttlFix(u, u.checks(check[1:6]...)).Commands[0], "--fix")[1])[0]
	u.run(exitPassed, "check", dump, "--assume", "maxmemory=80gb", "--assume", "maxmemory-policy=allkeys-lru", "--fix", id, "--plan", "p.json")
	u.finds(u.opens("p.json"), `"verdict": "not-simulated"`, `"seconds": 21600`)
	u.isRefused("add --plan", "check", dump, "--fix", "1.1")

	u.run(exitPassed, "simulate", dump, "--delete", "queue:*", "--plan", "p.json")
	u.finds(u.opens("p.json"), `"verdict": "unsafe"`, "queue:mailers")
	u.run(exitPassed, "simulate", dump, "--set", "maxmemory-policy=volatile-lfu", "--assume", "service=elasticache", "--plan", "p.json")
	u.finds(u.opens("p.json"), "aws elasticache modify-cache-parameter-group")
	u.isRefused("no plan can change a server's version", "simulate", dump, "--set", "version=8.8", "--plan", "p.json")
	u.isRefused("one value of maxmemory", "simulate", dump, "--set", "maxmemory=1gb,2gb", "--plan", "p.json")
	u.isRefused("no change to plan", "simulate", dump, "--plan", "p.json")
}
