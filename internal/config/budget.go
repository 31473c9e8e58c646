package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules"
)

func (p *parser) budget(node *yaml.Node) error {
	var b rules.Budget
	err := fields("budget field", map[string]visitor{
		"family": scalar(func(text string) error { b.Family = text; return checkPattern(text) }),
		"owner": func(name *yaml.Node) error {
			p.budgetOwners = append(p.budgetOwners, name)
			return scalar(func(text string) error { b.Owner = text; return nil })(name)
		},
		"bytes":  scalar(into(&b.Bytes, units.ParseBytes)),
		"keys":   scalar(into(&b.Keys, parseCount)),
		"ttl":    scalar(func(text string) error { return setTTL(&b, text) }),
		"growth": scalar(func(text string) error { return setGrowth(&b, text) }),
	})(node)
	if err != nil {
		return err
	}
	if b.Family != "" && b.Owner != "" {
		return errorAt(node, "a budget is for a family or for an owner, not both; write one budget for each")
	}
	if b == (rules.Budget{Family: b.Family, Owner: b.Owner}) {
		return errorAt(node, "a budget needs at least one of bytes, keys, ttl and growth")
	}
	if b.Owner != "" {
		b.Teams = &p.Owners
	}
	p.Rules.Budgets.Limits = append(p.Rules.Budgets.Limits, b)
	// As a family, * would swallow every other, and the keyspace's totals are exact without it.
	if strings.Trim(b.Family, "*") == "" {
		return nil
	}
	return addPattern(&p.Patterns)(b.Family)
}

func into(field *diagnose.Maybe[int64], parse func(string) (int64, error)) func(string) error {
	return func(text string) error {
		value, err := parse(text)
		*field = diagnose.Known(value)
		return err
	}
}

var countSyntax = regexp.MustCompile(`^(\d{1,3}(?:[,_ ]\d{3}){1,4}|\d{1,15})$|^(\d{1,6}(?:\.\d+)?) ?([km])$`)

// parseCount reads 1500000, 1,500,000 and 1.5M. It refuses 1.500, which is 1500 in half the world.
func parseCount(text string) (int64, error) {
	match := countSyntax.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, fmt.Errorf("%q is not a number of keys: write it like 50000, 50k or 1.5m", text)
	}
	count, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "", " ", "").Replace(match[1]+match[2]), 64)
	return int64(math.Round(count * map[string]float64{"": 1, "k": 1e3, "m": 1e6}[match[3]])), err
}

func setTTL(b *rules.Budget, text string) error {
	b.RequireTTL = true
	if strings.EqualFold(text, "required") {
		return nil
	}
	longest, err := units.ParseDuration(text)
	if err != nil || longest == 0 {
		return fmt.Errorf("%q is neither \"required\" nor the longest TTL allowed, like 30m or 7d", text)
	}
	b.LongestTTL = longest
	return nil
}

func setGrowth(b *rules.Budget, text string) error {
	if digits, isShare := strings.CutSuffix(text, "%"); isShare {
		if percent, err := strconv.ParseFloat(strings.TrimSpace(digits), 64); err == nil && percent >= 0 && percent <= 1e6 {
			b.GrowthShare = diagnose.Known(percent / 100)
			return nil
		}
	} else if _, err := strconv.ParseFloat(text, 64); err != nil || text == "0" {
		// A bare 10 or 0.1 is more likely meant as a share than as bytes.
		if into(&b.GrowthBytes, units.ParseBytes)(text) == nil {
			return nil
		}
	}
	return fmt.Errorf("%q is not an amount of growth: write it with its unit, like 10%% or 50mb", text)
}
