package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/glob"
	"github.com/rmemdiag/rmemdiag/rules"
)

type parser struct {
	Config
	now time.Time
	// budgetOwners are the names that budgets give as their owner.
	budgetOwners []*yaml.Node
}

func (p *parser) file(root *yaml.Node) error {
	// The version comes first, since a newer one explains any name that is unknown here.
	for pair := range slices.Chunk(root.Content, 2) {
		if root.Kind == yaml.MappingNode && pair[0].Value == "version" {
			if err := scalar(checkVersion)(pair[1]); err != nil {
				return err
			}
		}
	}
	err := fields("section", map[string]visitor{
		"version":    scalar(checkVersion),
		"assume":     mapping("setting", settingNames(), p.assumption),
		"thresholds": mapping("threshold", thresholdNames(), p.threshold),
		"severities": mapping("rule", ruleIDs(), p.severity),
		"disable":    list(scalar(p.disable)),
		"waivers":    list(p.waiver),
		"families":   list(scalar(addPattern(&p.Patterns))),
		"must-keep":  list(scalar(addPattern(&p.Rules.MustKeep))),
		"cache":      list(scalar(addPattern(&p.Options.Cache))),
		"budgets":    list(p.budget),
		"owners":     p.owners,
	})(root)
	if err != nil {
		return err
	}
	slices.SortFunc(p.Patterns, glob.Compare)
	return p.checkBudgetOwners()
}

func checkVersion(text string) error {
	if text != version {
		return fmt.Errorf("this release reads version %s of the config file, not %q; upgrade rmemdiag", version, text)
	}
	return nil
}

// settingNames includes the ziplist spellings of older releases.
func settingNames() []string {
	names := diagnose.SettingNames()
	for _, name := range names {
		if strings.Contains(name, "listpack") {
			names = append(names, strings.Replace(name, "listpack", "ziplist", 1))
		}
	}
	return names
}

func thresholdNames() (names []string) {
	for _, threshold := range rules.Thresholds() {
		names = append(names, threshold.Name)
	}
	return names
}

func ruleIDs() (ids []string) {
	for _, rule := range rules.All(rules.Config{}) {
		ids = append(ids, rule.ID)
	}
	return ids
}

// checkAdjustable refuses an unknown rule, and the one that keeps a gate from passing blind.
func checkAdjustable(id string) error {
	if id == "node-unreachable" {
		return errors.New("node-unreachable is always critical, so that a gate never passes on part of a cluster")
	}
	return checkName("rule", id, ruleIDs())
}

func (p *parser) assumption(name string) visitor {
	return scalar(func(value string) error {
		p.Assume = append(p.Assume, name+"="+value)
		return new(diagnose.Settings).Set(name, value)
	})
}

func (p *parser) threshold(name string) visitor {
	return scalar(func(value string) error { return p.Rules.SetThreshold(name, value) })
}

func (p *parser) severity(rule string) visitor {
	return scalar(func(value string) error {
		var severity diagnose.Severity
		if severity.UnmarshalText([]byte(value)) != nil || severity == diagnose.OK {
			return fmt.Errorf("%q is not info, warning or critical; to turn a rule off, list it under disable", value)
		}
		if p.Options.Severities == nil {
			p.Options.Severities = map[string]diagnose.Severity{}
		}
		p.Options.Severities[rule] = severity
		return checkAdjustable(rule)
	})
}

func (p *parser) disable(rule string) error {
	p.Off = append(p.Off, rule)
	return checkAdjustable(rule)
}

func checkPattern(pattern string) error {
	const longest = 1024
	if pattern == "" || len(pattern) > longest || strings.ContainsFunc(pattern, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("a pattern is 1 to %d printable characters, such as 'session:*'", longest)
	}
	return nil
}

func addPattern(patterns *[]string) func(string) error {
	return func(pattern string) error {
		if !slices.Contains(*patterns, pattern) {
			*patterns = append(*patterns, pattern)
		}
		return checkPattern(pattern)
	}
}

func (p *parser) waiver(node *yaml.Node) error {
	var w diagnose.Waiver
	err := fields("waiver field", map[string]visitor{
		"rule":   scalar(func(text string) error { w.Rule = text; return checkAdjustable(text) }),
		"family": scalar(func(text string) error { w.Family = text; return checkPattern(text) }),
		"reason": scalar(func(text string) error { w.Reason = strings.Join(strings.Fields(text), " "); return nil }),
		"until": scalar(func(text string) (err error) {
			if w.Until, err = time.Parse(time.DateOnly, text); err != nil {
				return fmt.Errorf("%q is not a date: write it as year-month-day, like 2027-03-31", text)
			}
			return nil
		}),
	})(node)
	switch {
	case err != nil:
		return err
	case w.Rule == "" || w.Reason == "" || w.Until.IsZero():
		return errorAt(node, "a waiver needs a rule, a reason, and its last day as until")
	case p.now.Before(w.Until.AddDate(0, 0, 1)):
		p.Options.Waivers = append(p.Options.Waivers, w)
	default:
		p.Notes = append(p.Notes, fmt.Sprintf("The waiver of %s on line %d of the config file ended on %s and no longer applies.",
			strings.TrimSuffix(w.Rule+" for "+w.Family, " for "), node.Line, w.Until.Format(time.DateOnly)))
	}
	return nil
}
