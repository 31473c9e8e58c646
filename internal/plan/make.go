package plan

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Input is a fix, with the report that it was judged in.
type Input struct {
	Report *diagnose.Report
	// Finding has no Rule for a change that the user simulated.
	Finding *diagnose.Finding
	Fix     *diagnose.Fix
	// Replayed is the node that the fix's Replay is of, and Workload the traffic of it.
	Replayed *diagnose.Evidence
	Workload diagnose.Workload
	// Instead returns how a hosted service takes a setting; nothing where CONFIG SET does.
	Instead func(*diagnose.Evidence, diagnose.Change) []string
}

// maker holds the nodes that a plan is for, and their sum.
type maker struct {
	Input
	nodes []*diagnose.Report
	total *diagnose.Evidence
}

// New makes the plan of a fix.
func New(in Input) (*Plan, error) {
	m := maker{in, in.Report.Nodes, in.Report.Evidence}
	if own := in.Report.NodeOf(in.Finding); len(m.nodes) == 0 || in.Report.Unrelated {
		if len(own.Nodes) > 0 {
			return nil, errors.New("these servers are not one dataset; make a plan for each, or give --shards")
		}
		m.nodes, m.total = []*diagnose.Report{own}, own.Evidence
	}
	if err := m.checkSource(); err != nil {
		return nil, err
	}
	fix := in.Fix
	p := &Plan{
		Format: format, Version: version, Created: time.Now().UTC(), Summary: fix.Summary, Server: m.server(),
		Verdict: fix.Verdict, Outcome: fix.Outcome, Conditions: append([]string{}, fix.Conditions...), Loses: []Loss{}, Prediction: m.prediction(),
	}
	if f := in.Finding; f.Rule != "" {
		p.Finding = &Finding{f.Rule, f.Severity, f.Title, f.Families}
	}
	for _, loss := range fix.Loses {
		p.Loses = append(p.Loses, Loss(loss))
	}
	for _, c := range fix.Changes {
		if c.Kind == diagnose.SetSetting {
			p.Changes = append(p.Changes, m.setting(c, p.Server)...)
		} else if c.Kind != diagnose.ByHand && c.Kind != diagnose.Inspect {
			p.Changes = append(p.Changes, m.onKeys(c))
		}
	}
	if err := p.check(); err != nil {
		return nil, fmt.Errorf("no plan can hold this: %w", err)
	}
	return p, nil
}

func (m maker) checkSource() error {
	source, slots := m.total.Source, 0
	for _, node := range m.nodes {
		if node.Evidence.Unreachable != "" {
			return fmt.Errorf("%s could not be examined, so nothing is known of what a plan would do there; run again when it answers", node.Evidence.Source.Name)
		}
		slots += node.Evidence.Shard.Slots
	}
	switch {
	case source.Redaction != "":
		return errors.New("the names in a redacted snapshot are not the server's; make the plan from the server")
	case source.Kind == diagnose.SourceDemo:
		return errors.New("a demo has no server to apply a plan to")
	case !m.Fix.NeedsPlan():
	case slots > 0 && slots < keyslot.Count:
		return errors.New("a plan changes keys on every shard, and some were not examined; run without --one-node")
	case m.total.Keyspace == nil && slices.ContainsFunc(m.Fix.Changes, func(c diagnose.Change) bool { return c.Pattern != "" && !c.Key.Known }):
		return errors.New("the keys were not looked at, so a plan cannot say which it touches; make it from the server or a dump")
	}
	return nil
}

func (m maker) server() Server {
	keys, _ := m.total.KeyCounts()
	s := Server{Name: m.total.Source.Name, Source: m.total.Source.Kind, Cluster: m.total.Source.Cluster, Keys: keys}
	identified := true
	for _, node := range m.nodes {
		e := node.Evidence
		n := Node{Name: e.Source.Name, RunID: e.Process.RunID.Value, ReplicationID: e.Replication.ID.Value, ClusterID: e.Shard.ID}
		// The address in a paste is the one that some other machine used.
		if e.Source.Kind != diagnose.SourceInfo {
			n.Address = addressOf(e.Source.ClientArgs)
		}
		s.Nodes, s.RefusingWrites = append(s.Nodes, n), s.RefusingWrites || e.RefusesWrites()
		identified = identified && n.RunID+n.ReplicationID+n.ClusterID != "" && e.Source.Kind != diagnose.SourceRDB
	}
	if !identified {
		s.Nodes = nil
	}
	return s
}

// addressOf turns redis-cli's arguments into a URL.
func addressOf(args []string) string {
	switch {
	case len(args) >= 2 && args[0] == "-s":
		return (&url.URL{Scheme: "unix", Path: args[1]}).String()
	case len(args) < 4 || args[0] != "-h":
		return ""
	case slices.Contains(args, "--tls"):
		return (&url.URL{Scheme: "rediss", Host: net.JoinHostPort(args[1], args[3])}).String()
	}
	return (&url.URL{Scheme: "redis", Host: net.JoinHostPort(args[1], args[3])}).String()
}

// setting gives one change, or for a limit that a rule sized for each node, one for each node with the finding.
func (m maker) setting(c diagnose.Change, server Server) []Change {
	on := func(e *diagnose.Evidence, c diagnose.Change) Change {
		change := Change{Kind: c.Kind, Setting: c.Setting, Value: c.Value, Instead: m.Instead(e, c)}
		if e.Source.Release().Before(7, 0) {
			change.Setting = strings.Replace(c.Setting, "listpack", "ziplist", 1)
		}
		// A file's settings are the user's assumptions, and a sum's are no node's.
		if len(server.Nodes) == 0 || len(m.nodes) > 1 && e == m.total {
			return change
		}
		if limit, known := e.Settings.MaxMemory.Get(); known && c.Setting == "maxmemory" {
			change.From = strconv.FormatInt(limit, 10)
		} else if c.Setting == "maxmemory-policy" {
			change.From = string(e.Settings.Policy.Value)
		}
		return change
	}
	var changes []Change
	for _, node := range m.nodes {
		name := node.Evidence.Source.Name
		if len(m.nodes) == 1 || c.Setting != "maxmemory" || server.Node(name) < 0 || !slices.Contains(m.Finding.Nodes, name) {
			continue
		}
		change := on(node.Evidence, m.limitOf(node, c))
		change.Node = name
		changes = append(changes, change)
	}
	if changes == nil {
		return []Change{on(m.total, c)}
	}
	return changes
}

// limitOf returns the limit that the same finding gives on another node.
func (m maker) limitOf(node *diagnose.Report, c diagnose.Change) diagnose.Change {
	if f := node.Finding(m.Finding.Rule); f != nil && node != m.Report.NodeOf(m.Finding) {
		for _, fix := range f.Fixes {
			if len(fix.Changes) == 1 && fix.Changes[0].Setting == c.Setting {
				return fix.Changes[0]
			}
		}
	}
	return c
}

func (m maker) prediction() Prediction {
	const mostFigures = 25
	fix, replay := m.Fix, m.Fix.Replay
	if replay == nil || m.Replayed == nil || m.Workload.GuessedRate {
		return m.stillPrediction()
	}
	p := Prediction{
		Before: m.Replayed.Memory.Used, Seconds: int64(m.Workload.Horizon.Seconds()), Replayed: true,
		HitRatio: replay.HitRatio, RefusesWrites: diagnose.Known(replay.RejectedWrites > 0), Memory: []int64{replay.StartBytes},
	}
	if len(m.nodes) > 1 {
		p.Node = m.Replayed.Source.Name
	}
	steps := min(len(fix.Replay.Memory), mostFigures) - 1
	for i := 1; i <= steps; i++ {
		p.Memory = append(p.Memory, replay.Memory[i*(len(replay.Memory)-1)/steps])
	}
	return p
}

// stillPrediction is for a server with no traffic, where none was measured or replayed.
func (m maker) stillPrediction() Prediction {
	fix, used := m.Fix, m.total.Memory.Used
	p := Prediction{Before: used}
	if fix.Replay != nil {
		p.RefusesWrites = diagnose.Known(fix.Replay.RejectedWrites > 0)
	}
	if !used.Known {
		return p
	}
	start := used.Value
	if i := slices.IndexFunc(fix.Changes, diagnose.Change.NeedsWriter); i >= 0 {
		p.Seconds = int64(fix.Changes[i].Duration.Seconds())
	} else if fix.NeedsPlan() {
		if !fix.Bytes.Known && fix.Replay == nil {
			return p
		}
		start -= fix.Bytes.Value
	}
	if fix.Replay != nil && len(m.nodes) == 1 {
		start = cmp.Or(fix.Replay.StartBytes, start)
	}
	if p.Memory = []int64{max(start, 0)}; p.Seconds > 0 {
		p.Memory = append(p.Memory, max(min(start, used.Value-fix.Bytes.Value), 0))
	}
	return p
}

// ForConfig spells a value that the user has typed as CONFIG SET takes it. People write sizes in more ways than it reads.
func ForConfig(setting, value string) string {
	if bytes, err := units.ParseBytes(value); err == nil && setting == "maxmemory" {
		return strconv.FormatInt(bytes, 10)
	}
	return value
}
