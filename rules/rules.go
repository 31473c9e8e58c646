// Package rules holds the rules that turn evidence into findings. A rule is a value that carries
// its own manual page, and does no I/O. Run them with [diagnose.Run].
package rules

import (
	"cmp"
	"embed"
	"fmt"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

// Config adjusts the rules to one team's needs. The zero Config gives the defaults.
type Config struct {
	// Thresholds overrides the values that [Thresholds] lists, by name.
	Thresholds map[string]float64
	// MustKeep holds the patterns of families that must not be evicted or given a TTL.
	MustKeep []string
	// Budgets are the limits that budget-exceeded holds the server to.
	Budgets Budgets
}

// All returns every rule: those of the triage, then the rest for one server, then those for several.
func All(config Config) []*diagnose.Rule {
	var all []*diagnose.Rule
	for _, r := range registered {
		all = append(all, &diagnose.Rule{
			ID: r.id, Group: r.group(), Topic: r.topic, Scope: r.scope, Summary: r.summary, Needs: r.needs,
			Doc: manualPage(r.id),
			Run: func(p *diagnose.Pass) {
				own := newPass(p, &config)
				own.rule = r.id
				r.run(own)
			},
		})
	}
	slices.SortFunc(all, func(a, b *diagnose.Rule) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.ID, b.ID)) })
	return all
}

// rule is a diagnose.Rule before it is given its settings. Its manual page is pages/<id>.md.
type rule struct {
	id    string
	topic diagnose.Topic
	scope diagnose.Scope
	// triage marks the first questions to ask of any full server.
	triage  bool
	summary string
	// needs are checked before it runs. A rule whose needs depend on what it finds asks as it goes.
	needs needs
	run   func(*pass)
}

type needs = []diagnose.Need

var registered []rule

// register adds a rule. Each rule's file calls it from init.
func register(r rule) { registered = append(registered, r) }

// group is the heading under which the rule is listed.
func (r rule) group() string {
	switch {
	case r.scope != diagnose.EachNode:
		return "fleet"
	case r.triage:
		return "core"
	}
	return "field"
}

//go:embed pages/*.md
var pages embed.FS

// manualPage is the rule's own page, followed by its thresholds.
func manualPage(id string) string {
	// A test fails on a rule without a page.
	page, _ := pages.ReadFile("pages/" + id + ".md")
	if list := thresholdList(id); list != "" {
		return fmt.Sprintf("%s\n**Thresholds**\n\n%s", page, list)
	}
	return string(page)
}

func thresholdList(owner string) string {
	var list strings.Builder
	for _, t := range threshold.All() {
		if strings.HasPrefix(t.Name, owner+".") {
			fmt.Fprintf(&list, "- `%s` (%s): %s.\n", t.Name, threshold.Format(t.Default, t.Unit), t.Meaning)
		}
	}
	return list.String()
}
