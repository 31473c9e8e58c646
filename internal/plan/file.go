package plan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const (
	maxBytes   = 4 << 20
	maxSeconds = 100 * 365 * 24 * 3600
)

// Write writes the plan for people to read.
func (p *Plan) Write(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(p)
}

// Read reads a plan, and refuses one that could mean more than it seems to.
func Read(r io.Reader) (*Plan, error) {
	const remake = "; make one with rmemdiag check --plan FILE"
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxBytes {
		return nil, errors.New("is over " + units.Bytes(maxBytes) + ", which no plan is" + remake)
	}
	var header struct {
		Format  string `json:"format"`
		Version int    `json:"version"`
	}
	switch err := json.Unmarshal(text, &header); {
	case err != nil:
		return nil, fmt.Errorf("is not a plan in JSON (%w)%s", err, remake)
	case header.Format != format:
		return nil, errors.New("is not a plan" + remake)
	case header.Version != version:
		return nil, fmt.Errorf("is a plan of version %d, and this program reads version %d; use the rmemfix that came with that rmemdiag", header.Version, version)
	}
	var p Plan
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&p); err == nil {
		err = p.check()
	}
	if err != nil {
		return nil, fmt.Errorf("is not a valid plan: %w; correct it, or make a new one", err)
	}
	return &p, nil
}

func (p *Plan) check() error {
	verdicts := []diagnose.Verdict{diagnose.Works, diagnose.Conditional, diagnose.Partial, diagnose.NotSimulated, diagnose.Fails, diagnose.Unsafe}
	switch {
	case !slices.Contains(verdicts, p.Verdict):
		return fmt.Errorf("%q is no verdict", p.Verdict)
	case p.Verdict == diagnose.Conditional && len(p.Conditions) == 0:
		return errors.New("it is conditional, but lists no condition")
	case len(p.Changes) == 0:
		return errors.New("it has no changes")
	case slices.ContainsFunc(p.Server.Nodes, func(n Node) bool { return n.RunID+n.ReplicationID+n.ClusterID == "" }):
		return errors.New("a node has no id")
	}
	for i, c := range p.Changes {
		if c.Node != "" && p.Server.Node(c.Node) < 0 {
			return fmt.Errorf("change %d is for a node that the plan does not list", i+1)
		}
		if err := c.check(); err != nil {
			return fmt.Errorf("change %d (%s) %w", i+1, units.Name(c.Kind), err)
		}
	}
	return nil
}

// Node returns the place in Nodes of the one with this name, or -1.
func (s Server) Node(name string) int {
	return slices.IndexFunc(s.Nodes, func(n Node) bool { return n.Name == name })
}

// settings are those that bear on memory. No other may be changed, or have its value written to a journal.
var settings = []string{
	"maxmemory", "maxmemory-*", "lfu-*", "hz", "active-*", "activedefrag", "lazyfree-*", "*-max-listpack-*", "*-max-ziplist-*",
	"set-max-intset-entries", "list-compress-depth", "stream-node-max-*", "client-*-buffer-limit", "repl-backlog-size",
	"tracking-table-max-keys", "cluster-link-sendbuf-limit", "slowlog-max-len", "notify-keyspace-events", "jemalloc-bg-thread",
}

func (c Change) check() error {
	if c.Kind == diagnose.SetSetting {
		if glob.Escape(c.Setting) != c.Setting || !slices.ContainsFunc(settings, func(known string) bool { return glob.Match(known, c.Setting) }) {
			return fmt.Errorf("sets %s, which is no memory setting of a running server", units.Name(c.Setting))
		}
		if c.Setting == "maxmemory" || c.Setting == "maxmemory-policy" {
			if err := new(diagnose.Settings).Set(c.Setting, c.Value); err != nil {
				return fmt.Errorf("has a bad value for %w", err)
			}
		}
		return nil
	}
	among := func(kinds ...diagnose.ChangeKind) bool { return slices.Contains(kinds, c.Kind) }
	switch {
	case !(diagnose.Change{Kind: c.Kind}).TouchesKeys():
		return errors.New("is of no kind that a plan can hold")
	case len(c.Databases) == 0 || slices.Min(c.Databases) < 0 || len(slices.Compact(slices.Sorted(slices.Values(c.Databases)))) < len(c.Databases):
		return errors.New("must list its databases, each once")
	case c.Kind != diagnose.ReclaimExpired && c.Key.Known == (c.Pattern != ""):
		return errors.New("needs either a key or a pattern")
	case c.Seconds < 0 || c.Seconds > maxSeconds || c.Seconds == 0 && among(diagnose.AddTTL, diagnose.CapTTL, diagnose.ShortenTTL, diagnose.AddJitter, diagnose.DeleteIdle):
		return errors.New("needs seconds, from 1 to a hundred years")
	case c.JitterSeconds < 0 || c.JitterSeconds > c.Seconds/2:
		return errors.New("has a jitter of more than half its seconds")
	case c.Kind == diagnose.TrimStream && c.Keep < 1:
		return errors.New("must keep at least one entry")
	case among(diagnose.DeleteKey, diagnose.DropGroup, diagnose.DropConsumers, diagnose.DropDeletedPending) && !c.Key.Known:
		return errors.New("needs a key")
	case c.Kind == diagnose.PruneMembers && (c.Link.Keys == "" || c.Link.Shared < 0 || !CanPrune(c.Type)):
		return errors.New("needs a link to keys, and the type set, zset or hash")
	case !slices.Contains([]diagnose.Wrapping{"", diagnose.JSONString, diagnose.JavaString}, c.Link.Wrapping):
		return errors.New("has an unknown wrapping")
	case c.Kind == diagnose.DeleteOrphans && (len(c.ListedIn) == 0 || c.Link.Shared != 0 || c.Link.Wrapping != ""):
		return errors.New("needs the collections that list its keys, by bare ids")
	}
	return nil
}

// CanPrune is false for a list, from which each removal takes time in proportion to its length.
func CanPrune(keyType string) bool { return keyType == "set" || keyType == "zset" || keyType == "hash" }

// Owns reports whether a key is among those that the change looks at, whatever its type.
func (c *Change) Owns(name string) bool {
	if key, single := c.Key.Get(); single {
		return name == string(key)
	}
	return glob.Match(string(c.Pattern), name) && !MatchesAny(c.Spare, name)
}

// MatchesAny reports whether one of the globs matches the name.
func MatchesAny(patterns []diagnose.Name, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern diagnose.Name) bool { return glob.Match(string(pattern), name) })
}

// OnlyKey returns the one key that the change can touch, if there is just one.
func (c *Change) OnlyKey() (name string, single bool) {
	if c.Key.Known {
		return string(c.Key.Value), true
	}
	return glob.OnlyName(string(c.Pattern))
}

// SameWork reports whether two plans do the same to the same servers, whatever they counted and predicted.
func (p *Plan) SameWork(other *Plan) bool {
	work := func(p *Plan) string {
		changes := slices.Clone(p.Changes)
		for i := range changes {
			changes[i].Keys, changes[i].FamilyKeys, changes[i].From = diagnose.Estimate{}, diagnose.Estimate{}, ""
		}
		text, _ := json.Marshal(changes) // Plain values cannot fail.
		return string(text)
	}
	return p.Server.Name == other.Server.Name && slices.Equal(p.Server.Nodes, other.Server.Nodes) && work(p) == work(other)
}
