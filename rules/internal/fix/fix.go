// Package fix turns typed changes into a fix: its summary, commands, cost and undoing, as one server takes them.
// A change to keys gets no commands here: those make a plan, and depend on how the source was named.
package fix

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/shell"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
)

// Builder makes fixes for one server. Where the server cannot take a change, it returns a fix with no changes.
type Builder struct{ node *measure.Node }

// For returns the builder for a server.
func For(node *measure.Node) Builder { return Builder{node} }

// step is what one change means on this server. The zero step says that it cannot be made.
type step struct {
	// summary is an imperative. Where there is a target, such as a family, %s stands for it, and steps
	// with the same summary share one clause.
	summary, target  string
	commands, dryRun []string
	// These hold whole sentences, which a fix says once however many of its steps have them.
	advice, cost, undo, persist []string
	frees                       diagnose.Maybe[int64]
}

func (b Builder) step(c diagnose.Change) step {
	switch c.Kind {
	case diagnose.SetSetting:
		return b.setSetting(c)
	case diagnose.AddTTL, diagnose.CapTTL, diagnose.ShortenTTL, diagnose.AddJitter, diagnose.DeleteFamily, diagnose.DeleteIdle:
		return b.changeFamily(c)
	case diagnose.DeleteKey:
		return b.deleteKey(c)
	case diagnose.ReclaimExpired:
		return b.reclaimExpired()
	case diagnose.TrimStream:
		return b.trimStream(c)
	case diagnose.DropDeletedPending:
		return b.dropDeletedPending(c)
	case diagnose.DropConsumers:
		return b.dropConsumers(c)
	case diagnose.DropGroup:
		return b.dropGroup(c)
	case diagnose.PruneMembers:
		return b.pruneMembers(c)
	case diagnose.DeleteOrphans:
		return b.deleteOrphans(c)
	case diagnose.DisconnectClient:
		return b.disconnect(c)
	case diagnose.FlushScripts:
		return b.flushScripts()
	case diagnose.PurgeAllocator:
		return b.purgeAllocator()
	case diagnose.ByHand, diagnose.Inspect:
		return step{summary: c.Value}
	}
	return step{}
}

// Of makes one fix of the changes. It leaves out those that the server cannot take.
func (b Builder) Of(changes ...diagnose.Change) diagnose.Fix {
	var fix diagnose.Fix
	var steps []step
	var cost, undo, persist []string
	for _, change := range changes {
		s := b.step(change)
		if s.summary == "" {
			continue
		}
		steps, fix.Changes = append(steps, s), append(fix.Changes, change)
		fix.Commands, fix.DryRun = append(fix.Commands, s.commands...), appendNew(fix.DryRun, s.dryRun)
		fix.Advice, cost, undo, persist = appendNew(fix.Advice, s.advice), appendNew(cost, s.cost), appendNew(undo, s.undo), appendNew(persist, s.persist)
		if s.frees.Known {
			fix.Bytes = diagnose.Known(fix.Bytes.Value + s.frees.Value)
		}
	}
	fix.Summary, fix.Cost, fix.Undo, fix.Persist = summarize(steps), prose.Sentences(cost...), prose.Sentences(undo...), prose.Sentences(persist...)
	return fix
}

// summarize names every target, as in "Give a:* and b:* a TTL of 6 h, and set hz 100".
func summarize(steps []step) string {
	var summaries []string
	targets := map[string][]string{}
	for _, s := range steps {
		summaries, targets[s.summary] = appendNew(summaries, []string{s.summary}), appendNew(targets[s.summary], []string{s.target})
	}
	for i, summary := range summaries {
		if names := targets[summary]; len(names) > 0 {
			summary = fmt.Sprintf(summary, units.List(names...))
		}
		if i > 0 {
			summary = strings.ToLower(summary[:1]) + summary[1:]
		}
		summaries[i] = summary
	}
	return strings.Join(summaries, ", and ")
}

// appendNew adds the lines that are neither empty nor there already.
func appendNew(lines, more []string) []string {
	for _, line := range more {
		if line != "" && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// ByHand is a fix that is made outside the server. Empty advice is left out.
func (b Builder) ByHand(summary string, advice ...string) diagnose.Fix {
	fix := b.Of(diagnose.Change{Kind: diagnose.ByHand, Value: summary})
	fix.Advice = appendNew(nil, advice)
	return fix
}

// Inspect is a step that changes nothing: it says what to look for, and the commands that show it.
func (b Builder) Inspect(summary, lookFor string, commands ...string) diagnose.Fix {
	fix := b.Of(diagnose.Change{Kind: diagnose.Inspect, Value: summary})
	fix.Advice, fix.Commands = appendNew(nil, []string{lookFor}), appendNew(nil, commands)
	return fix
}

// Command returns the shell line that sends one command to the server's database 0.
func (b Builder) Command(words ...string) string { return b.Client(0).Command(words...) }

// Client returns redis-cli for one of the server's databases.
func (b Builder) Client(db int) shell.Client { return shell.NewClient(b.node.Source.ClientArgs, db) }
