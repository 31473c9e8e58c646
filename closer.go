package rmemdiag

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/shell"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

// closerLook chooses, for each finding, the command that looks closer at it.
type closerLook struct {
	origin  origin
	reading source.Reading
}

// serverViews are the read-only commands that say more about findings that are not about keys.
var serverViews = map[string][]string{
	"blocking-commands":   {"SLOWLOG", "GET", "25"},
	"client-buffers":      {"CLIENT", "LIST"},
	"cluster-links":       {"CLUSTER", "LINKS"},
	"fragmentation":       {"MEMORY", "STATS"},
	"host-headroom":       {"INFO", "memory"},
	"lazyfree-backlog":    {"INFO", "memory"},
	"replication-buffers": {"INFO", "replication"},
	"reported-memory":     {"INFO", "memory"},
	"rss-overhead":        {"MEMORY", "STATS"},
	"script-cache":        {"INFO", "memory"},
	"server-overhead":     {"MEMORY", "STATS"},
	"subscriptions":       {"CLIENT", "LIST", "TYPE", "pubsub"},
	"swap":                {"INFO", "memory"},
	"tracking-table":      {"CLIENT", "LIST"},
}

// The rules that are about the largest key of their family, and those that no look at keys could add to.
var (
	aboutOneKey = []string{"big-key", "piled-up-work", "stream-growth"}
	aboutNoKeys = []string{"config-drift", "eviction-tuning", "expiry-tuning", "node-unreachable", "wrapped-counter"}
)

// addCommands gives the report, and those of its nodes, the commands that look closer.
func (c closerLook) addCommands(r *diagnose.Report) {
	r.KeysCommand = c.keysCommand(r)
	for i := range r.Findings {
		r.Findings[i].Closer = c.command(r.NodeOf(&r.Findings[i]), &r.Findings[i])
	}
	for i := range r.Waived {
		r.Waived[i].Finding.Closer = c.command(r.NodeOf(&r.Waived[i].Finding), &r.Waived[i].Finding)
	}
	for _, node := range r.Nodes {
		c.addCommands(node)
	}
}

// keysCommand is empty where `keys` would have nothing to show.
func (c closerLook) keysCommand(r *diagnose.Report) string {
	if r.Evidence.Keyspace == nil {
		return ""
	}
	return c.originOf(r).keysCommand()
}

// originOf is the whole source, unless that is separate servers and the report is on one of them.
func (c closerLook) originOf(r *diagnose.Report) origin {
	if source := r.Evidence.Source; c.reading.Unrelated {
		return c.origin.only(source.Snapshot).only(source.Name)
	}
	return c.origin
}

// command falls back on the rule's manual page, where the source has no more to tell.
func (c closerLook) command(r *diagnose.Report, f *diagnose.Finding) string {
	e, keys := r.Evidence, c.keysCommand(r)
	view, aboutServer := serverViews[f.Rule]
	switch {
	case aboutServer && c.isLive(e) && !c.originOf(r).hasSecret():
		return shell.NewClient(e.Source.ClientArgs, 0).Command(view...)
	case aboutServer || keys == "" || slices.Contains(aboutNoKeys, f.Rule):
		return "rmemdiag explain " + f.Rule
	}
	flags := c.keysFlags(e, f)
	if !f.Seen.IsZero() && e.Source.Recording && len(c.originOf(r).parts) == 1 && !slices.Contains(strings.Fields(keys), "--at") {
		flags = append(flags, "--at", f.Seen.UTC().Format(time.RFC3339))
	}
	return keys + " " + shell.Words(flags...)
}

// isLive tells a server from a file that was made from one.
func (c closerLook) isLive(e *diagnose.Evidence) bool {
	return e.Source.Kind == diagnose.SourceLive && e.Source.Snapshot == "" && c.reading.Listable && len(e.Source.ClientArgs) > 0
}

func (c closerLook) keysFlags(e *diagnose.Evidence, f *diagnose.Finding) []string {
	if len(f.Families) == 0 || glob.Wordless(f.Families[0]) && f.Rule != "big-key" || shell.Unprintable(f.Families[0]) {
		if c.isLive(e) && !e.Keyspace.Exact && f.Rule == "unexplained-memory" {
			return []string{"--full"}
		}
		return []string{"--tree"}
	}
	pattern := f.Families[0]
	_, single := glob.OnlyName(pattern)
	if key := largestOf(e.Keyspace, pattern); key != nil && c.reading.Listable && (single || slices.Contains(aboutOneKey, f.Rule)) && hasParts(key) {
		flags := []string{"--inside", string(key.Name)}
		if key.DB != 0 {
			flags = append(flags, "--db", strconv.Itoa(key.DB))
		}
		return flags
	}
	return []string{"--pattern", pattern}
}

func largestOf(k *diagnose.Keyspace, pattern string) *diagnose.Key {
	for _, keys := range [][]diagnose.Key{k.Biggest, k.Streams} {
		for i := range keys {
			if f := k.FamilyOf(keys[i].Name); f != nil && f.Pattern == pattern && !keys[i].Expired() {
				return &keys[i]
			}
		}
	}
	return nil
}

// hasParts reports whether the key is a collection, with a name that can be typed.
func hasParts(key *diagnose.Key) bool {
	const longestTyped = 200
	typable := key.Name != "" && len(key.Name) <= longestTyped && !shell.Unprintable(string(key.Name))
	return typable && slices.Contains([]string{"hash", "list", "set", "zset", "stream"}, key.Type)
}
