package rules_test

import (
	"fmt"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

const (
	works, conditional, partial   = diagnose.Works, diagnose.Conditional, diagnose.Partial
	notSimulated, fails, unsafely = diagnose.NotSimulated, diagnose.Fails, diagnose.Unsafe

	hour, day = 3600, 86400
)

func limited(limit string, policy diagnose.Policy, args ...string) []string {
	return append([]string{"--maxmemory", limit, "--maxmemory-policy", string(policy)}, args...)
}

// setStrings writes n strings, or as many as fit.
func setStrings(s *redistest.Server, n int, format string, size int, options ...any) {
	s.Load(n, func(i int) []any {
		return append([]any{"SET", fmt.Sprintf(format, i), rulestest.Text(size)}, options...)
	})
}

func push(s *redistest.Server, list string, n, size int) {
	rulestest.Grow(s, "RPUSH", list, n, func(int) []any { return []any{rulestest.Text(size)} })
}

func sidekiqQueue(s *redistest.Server) {
	s.Do("SADD", "queues", "default")
	push(s, "queue:default", 100, 200)
}

// fillTo sets the limit so that the server is this full.
func fillTo(s *redistest.Server, share float64) {
	s.Clock.Advance(5 * time.Second)
	s.Do("CONFIG", "SET", "maxmemory", int64(float64(s.InfoInt("used_memory"))/share))
}

func globs(patterns ...string) []string { return patterns }

var incidents = []incident{
	{
		name: "larger exports that pile up beside a cache", rule: "memory-growth", args: limited("24mb", diagnose.NoEviction), cache: globs("export:*"),
		build: func(s *redistest.Server) {
			setStrings(s, 1100, "page:%d", 7000, "EX", 7*day)
			setStrings(s, 1000, "export:%d", 1000)
		},
		writer: writer{format: "export:%d", size: 4000, every: 400 * time.Millisecond}, watch: 80 * time.Second, lasts: 48 * time.Minute,
		fixes: []expected{
			{phrase: "a TTL", verdict: works, cures: true, takes: globs("export:*")},
			// The growth ends only because writes are refused at the new limit.
			{phrase: "Raise maxmemory", verdict: partial, cures: true, refuses: true},
			{phrase: "volatile-lru", verdict: fails, cures: true, refuses: true, takes: globs("page:*")},
		},
	},
	{
		name: "an audit log among reports", rule: "volatile-without-ttl", args: limited("12mb", diagnose.VolatileLRU),
		build: func(s *redistest.Server) {
			push(s, "audit:log", 2600, 1000)
			setStrings(s, 2000, "report:%d", 7000)
		},
		writer: writer{format: "report:%d", size: 7000, every: 20 * time.Second},
		fixes: []expected{
			{phrase: "Raise maxmemory", verdict: partial, refuses: true},
			{phrase: "Give report:* a TTL", verdict: conditional, cures: true, takes: globs("report:*")},
			{phrase: "allkeys-lru", verdict: conditional, cures: true, takes: globs("report:*", "audit:log")},
			{phrase: "Delete report:*", verdict: partial, refuses: true, takes: globs("report:*")},
		},
	},
	{
		name: "a declared cache beside a queue", rule: "missing-ttl", args: limited("16mb", diagnose.NoEviction), cache: globs("page:*"),
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			setStrings(s, 1200, "page:%d", 7000)
		},
		writer: writer{format: "page:%d", size: 7000, every: 20 * time.Second},
		fixes: []expected{
			{phrase: "Give page:* a TTL", verdict: works, cures: true, takes: globs("page:*")},
			{phrase: "Raise maxmemory", verdict: partial, refuses: true},
			{phrase: "Delete page:*", verdict: partial, refuses: true, takes: globs("page:*")},
			{phrase: "allkeys-lru", verdict: unsafely, cures: true, takes: globs("page:*", "queue:default", "queues")},
		},
	},
	{
		name: "tokens that outgrow the limit", rule: "retention", args: limited("8mb", diagnose.NoEviction),
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			setStrings(s, 1500, "token:%d", 7000, "EX", 30*day)
		},
		writer: writer{format: "token:%d", size: 7000, every: 20 * time.Second, ttl: 30 * day * time.Second},
		fixes: []expected{
			{phrase: "Raise maxmemory", verdict: partial, refuses: true},
			{phrase: "volatile-lru", verdict: conditional, cures: true, takes: globs("token:*")},
			{phrase: "Cut the TTL of token:*", verdict: fails, refuses: true},
		},
	},
	{
		name: "a cache under noeviction", rule: "policy-mismatch", args: limited("8mb", diagnose.NoEviction), cache: globs("page:*"),
		build: func(s *redistest.Server) {
			s.Do("SET", "settings", "kept")
			setStrings(s, 1500, "page:%d", 7000, "EX", 7*day)
		},
		writer: writer{format: "page:%d", size: 7000, every: 400 * time.Millisecond, ttl: 7 * day * time.Second, among: 4000},
		watch:  4 * time.Minute, lasts: 20 * time.Minute,
		fixes: []expected{
			{phrase: "Raise maxmemory", verdict: partial, refuses: true},
			{phrase: "volatile-lru", verdict: works, cures: true, takes: globs("page:*")},
			{phrase: "allkeys-lru", verdict: conditional, cures: true, takes: globs("page:*", "settings")},
		},
	},
	{
		name: "a queue that the policy can take", rule: "evictable-queue", args: limited("8mb", diagnose.AllKeysLRU),
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			setStrings(s, 600, "page:%d", 7000, "EX", 7*day)
		},
		writer: writer{format: "page:%d", size: 7000, every: 30 * time.Second, ttl: 7 * day * time.Second},
		fixes: []expected{
			{phrase: "volatile-lru", verdict: works, cures: true, takes: globs("page:*")},
			{phrase: "noeviction", verdict: unsafely, cures: true, refuses: true},
		},
	},
	{
		name: "sessions beside a cache that evicts", rule: "evicted-by-neighbour", args: limited("6mb", diagnose.AllKeysLRU),
		build: func(s *redistest.Server) {
			setStrings(s, 1000, "page:%d", 7000)
			setStrings(s, 200, "session:%d", 200, "EX", 7*day)
		},
		writer: writer{format: "page:%d", size: 7000, every: 30 * time.Second},
		watch:  time.Minute, lasts: 3 * time.Hour,
		fixes: []expected{{phrase: "Raise maxmemory", verdict: partial}},
	},
	{
		name: "carts that lost their TTL", rule: "ttl-lost",
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			setStrings(s, 1500, "cart:%d", 2000, "EX", hour)
			setStrings(s, 500, "cart:9%04d", 2000)
			setStrings(s, 50, "cart:%d:owner", 10)
			fillTo(s, 0.7)
		},
		fixes: []expected{{phrase: "Give cart:* a TTL of 1 h", verdict: works, cures: true, takes: globs("cart:9????"), stragglers: true}},
	},
	{
		name: "milliseconds passed as seconds", rule: "ttl-implausible",
		build: func(s *redistest.Server) {
			setStrings(s, 1500, "token:%d", 2000, "EX", 1000*hour)
			setStrings(s, 50, "licence:%d", 10, "EX", 90*day)
			fillTo(s, 0.7)
		},
		fixes: []expected{{phrase: "Cut the TTL of token:* to 1 h", verdict: conditional, cures: true, takes: globs("token:*")}},
	},
	{
		name: "receipts that nobody reads", rule: "cold-keys", args: limited("7mb", diagnose.NoEviction), cache: globs("receipt:*"),
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			rulestest.SetIdle(s, 3000, "receipt:%d", 3*day)
			rulestest.SetIdle(s, 200, "receipt:9%04d", 60)
		},
		lasts: 20 * time.Hour,
		fixes: []expected{
			{phrase: "Cut the TTL of receipt:*", verdict: partial, cures: true, takes: globs("receipt:9????", "receipt:*")},
			{phrase: "Delete keys of receipt:* idle", verdict: notSimulated, cures: true, takes: globs("receipt:?", "receipt:??", "receipt:???", "receipt:????")},
		},
	},
	{
		name: "one list that holds most of the memory", rule: "big-key", thresholds: map[string]float64{"big-key.bytes": 1 << 20},
		build: func(s *redistest.Server) {
			push(s, "events", 1000, 5000)
			setStrings(s, 200, "events:%d", 100, "EX", 7*day)
			fillTo(s, 0.7)
		},
		fixes: []expected{{phrase: "Delete events", verdict: notSimulated, cures: true, takes: globs("events")}},
	},
	{
		name: "prices that all expire together", rule: "expiry-storm", thresholds: map[string]float64{"expiry-storm.keys": 2000, "expiry-storm.info-keys": 2000},
		build: func(s *redistest.Server) { setStrings(s, 3000, "price:%d", 4, "EX", 3*hour) },
		lasts: 2 * time.Hour,
		fixes: []expected{{phrase: "jitter", verdict: works, cures: true}},
	},
	{
		name: "a TTL that is too long for the limit", rule: "evicted-before-expiry", args: limited("4mb", diagnose.VolatileLRU),
		build: func(s *redistest.Server) {
			sidekiqQueue(s)
			setStrings(s, 2500, "response:%d", 2000, "EX", hour)
		},
		writer: writer{format: "response:%d", size: 2000, every: time.Second, ttl: time.Hour},
		watch:  3 * time.Minute, lasts: 50 * time.Minute,
		fixes: []expected{
			{phrase: "Cut the TTL of response:*", verdict: works, cures: true, takes: globs("response:*")},
			{phrase: "Raise maxmemory", verdict: works, cures: true},
		},
	},
	{
		name: "a cache that is too small for what is read", rule: "eviction-pressure", args: limited("4mb", diagnose.AllKeysLRU),
		build:  func(s *redistest.Server) { setStrings(s, 2500, "page:%d", 2000) },
		writer: writer{format: "page:%d", size: 2000, every: 200 * time.Millisecond, among: 2900},
		watch:  2 * time.Minute, lasts: 30 * time.Minute,
		fixes: []expected{
			// The watch is too short to show that the keys which miss come back.
			{phrase: "Raise maxmemory", verdict: conditional, cures: true},
			{phrase: "allkeys-lfu", verdict: fails, takes: globs("page:*")},
		},
	},
	{
		name: "eviction that is close to random", rule: "eviction-tuning", args: limited("6mb", diagnose.AllKeysLRU, "--maxmemory-samples", "1"),
		build:  func(s *redistest.Server) { setStrings(s, 1000, "page:%d", 7000) },
		writer: writer{format: "page:%d", size: 7000, every: 30 * time.Second},
		fixes:  []expected{{phrase: "maxmemory-samples", verdict: works, cures: true, takes: globs("page:*")}},
	},
}
