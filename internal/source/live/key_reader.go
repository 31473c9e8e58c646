package live

import (
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
)

// keyReader reads names and measures keys, with whichever commands the server allows.
type keyReader struct {
	*server
	can   permissions
	model *memmodel.Model
	// sharesIntegers is set for older servers, whose keys that hold 0 to 9999 can share an object.
	sharesIntegers bool
	databases      []*database
	// served lists the node's slots, where each has its own table.
	served []int
	// keyMemory is the memory that only keys can account for.
	keyMemory int64

	pace      pacer
	lastBatch time.Duration
	// riders are batches that wait to share the next flight.
	riders []*batch
	// latestMemory is the latest reading of used_memory that was taken alone, if it is still of use.
	latestMemory     *redis.StringCmd
	scansSinceMemory int
	questions        []question
	// These are used again for each lot of keys.
	commandRoom []redis.Cmder
	recordRoom  []record
	// words holds the types and encodings seen, so that records share them.
	words map[string]string
	// untimed is set while the selected database is one in which INFO counts no key with a TTL.
	untimed bool
	// hits counts our lookups in keyspace_hits.
	hits int64

	// deadline is when the budget ends. With thorough set there is none.
	deadline time.Time
	thorough bool
	// shallowElements is what asking keysMeasured keys to searchDepth would cost, in elements visited.
	keysMeasured, shallowElements int64
	// partlyMeasured holds the names of the large keys whose size is from a part of their elements.
	partlyMeasured map[string]bool

	// hiddenPatterns lists those of the user's patterns that match a key which could not be measured.
	patterns, hiddenPatterns []string
	metHidden                bool
	// readsMembers is set when the user allows it. touched holds the keys whose idle times that has reset.
	readsMembers bool
	touched      map[string]bool
	// probing is set while the names asked about may not exist.
	probing bool
}

// permissions are the key commands that the server allows.
type permissions struct {
	usage, encoding, refCount, lengths, groups bool
	// ttl is PTTL or PEXPIRETIME, and use is IDLETIME, FREQ or nothing.
	ttl, use string
	// noKeys and noUse say why keys, or their use, cannot be looked at.
	noKeys, noUse string
	// keyCount is whether DBSIZE is allowed, once that has been tried.
	keyCount diagnose.Maybe[bool]
}

// probeKey is not expected to exist.
const probeKey = "rmemdiag:probe"

func newKeyReader(ctx context.Context, s *server) (*keyReader, error) {
	l := &keyReader{server: s, pace: pacer{full: s.isFull()}, words: map[string]string{}, touched: map[string]bool{}, partlyMeasured: map[string]bool{}}
	if err := l.probe(ctx); err != nil || l.can.noKeys != "" {
		return l, err
	}
	if err := l.learnQuantum(ctx); err != nil {
		return nil, err
	}
	e := s.evidence
	policy := e.Settings.Policy.Value
	l.model = memmodel.New(e.Source.Release(), memmodel.Options{
		Quantum: e.Settings.AllocatorQuantum.Value, Cluster: e.Source.Cluster,
		NoSharedIntegers: e.Settings.MaxMemory.Value > 0 && (policy.LFU() || strings.HasSuffix(string(policy), "-lru")),
	})
	// Keys written before an LRU policy was set go on sharing, so the policy is no guide.
	l.sharesIntegers = l.isRedisLike() && memmodel.New(e.Source.Release(), memmodel.Options{}).SharesIntegers()
	keyless := *e
	keyless.Keyspace = &diagnose.Keyspace{}
	l.keyMemory = diagnose.NewLedger(&keyless).Bytes(diagnose.RowUnexplained)
	return l, l.listDatabases(ctx)
}

func (l *keyReader) hasTime() bool { return l.thorough || time.Now().Before(l.deadline) }

// probe finds out what is allowed before any batch depends on it.
func (l *keyReader) probe(ctx context.Context) error {
	var err error
	allows := func(args ...any) (allowed bool) {
		if err == nil {
			start := time.Now()
			_, allowed, err = l.try(ctx, args...)
			l.pace.lastPing = time.Now()
			l.pace.noteRoundTrip(l.pace.lastPing.Sub(start))
		}
		if name := args[0]; allowed && name != "SCAN" && name != "MEMORY" {
			l.own.note(name != "STRLEN", false)
		}
		return allowed
	}
	// SCAN leaves alone the expired keys that its pattern does not match.
	for _, needed := range [][]any{{"SCAN", 0, "MATCH", probeKey, "COUNT", 1}, {"TYPE", probeKey}, {"PTTL", probeKey}} {
		if !allows(needed...) {
			l.can.noKeys = needed[0].(string) + " is not allowed"
			return err
		}
	}
	l.can.ttl = "PTTL"
	l.can.usage = allows("MEMORY", "USAGE", probeKey)
	l.can.encoding = allows("OBJECT", "ENCODING", probeKey)
	l.can.refCount = l.can.encoding && allows("OBJECT", "REFCOUNT", probeKey)
	// One stands for all, as each command's first use makes the server allocate statistics for it.
	l.can.lengths = l.conn.NoTouch() && allows("STRLEN", probeKey)
	// XINFO fails on an absent key, so its refusal looks no different: each stream is simply asked.
	l.can.groups = l.conn.NoTouch()

	use := "IDLETIME"
	if l.evidence.Settings.Policy.Value.LFU() {
		use = "FREQ"
	}
	switch {
	case l.evidence.Replication.IsReplica():
		l.can.noUse = "a replica does not see the primary's reads, so its idle times mean nothing"
	case !allows("OBJECT", use, probeKey):
		l.can.noUse = "OBJECT is not allowed"
	default:
		l.can.use = use
	}
	return err
}

var quantumLine = regexp.MustCompile(`Quantum size: (8|16)\b`)

// learnQuantum reads the allocator's smallest step, which differs between builds of one version.
func (l *keyReader) learnQuantum(ctx context.Context) error {
	e := l.evidence
	if e.Settings.AllocatorQuantum.Known || !l.can.usage || !strings.HasPrefix(e.Process.Allocator.Value, "jemalloc") {
		return nil
	}
	reply, _, err := l.try(ctx, "MEMORY", "MALLOC-STATS")
	stats, _ := reply.Text()
	if match := quantumLine.FindStringSubmatch(stats); match != nil {
		quantum, _ := strconv.ParseInt(match[1], 10, 64)
		e.Settings.AllocatorQuantum = diagnose.Known(quantum)
	}
	return err
}

// serverNow is the server's clock in Unix milliseconds, rounded up so that a key due on a whole
// second is not placed in the one before.
func (l *keyReader) serverNow() int64 { return l.clock.Now().Add(l.clockAhead).UnixMilli() + 1 }
