package config

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

func TestOwners(t *testing.T) {
	got, err := loadText(t, "budgets:\r\n- owner: Équipe Web\r\n  keys: 5\r\nowners:\r\n  Équipe Web: session:*\r\n  42: ['a:*', '*:b', 'a:*']\r\n")
	want := diagnose.Owners{{Name: "Équipe Web", Patterns: []string{"session:*"}}, {Name: "42", Patterns: []string{"a:*", "*:b"}}}
	if err != nil || !reflect.DeepEqual(got.Owners, want) || !reflect.DeepEqual(got.Rules.Budgets.Limits[0].Teams, &want) || len(got.Patterns) > 0 {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestMistakesInOwners(t *testing.T) {
	var many strings.Builder
	for i := range mostOwnerPatterns + 1 {
		fmt.Fprintf(&many, "  - p%d\n", i)
	}
	for text, want := range map[string]string{
		"owners:\n  a: x*\n  b: [y*, x*]":                               `line 3: "x*" belongs to a already`,
		"owners:\n  a: x*\n  a: y*":                                     "line 3: a is already given on line 2",
		"owners:\n  a:\n  b: x*":                                        "a has no pattern",
		"owners:\n- a: x*":                                              "line 2: expected a line for each team",
		"owners:\n  a:\n    patterns: [x*]":                             "line 3: expected one value",
		"owners:\n  \"\\e[2J\": x*":                                     "printable",
		"owners:\n  (nobody): x*":                                       "another name",
		"owners:\n  '': x*":                                             "a team's name",
		"owners:\n  a:\n" + many.String():                               "at most 2000 patterns",
		"owners: {Payments: x*}\nbudgets:\n- {owner: paymnts, keys: 1}": `line 3: unknown owner "paymnts"; did you mean Payments?`,
		"budgets:\n- {owner: a, keys: 1}":                               "line 2: the budget is for an owner, but the file has no owners",
		"owners: {a: x*}\nbudgets:\n- {owner: a}":                       "line 3: a budget needs at least one",
		"owners: {a: x*}\nbudgets:\n- {owner: a, family: x*, keys: 1}":  "line 3: a budget is for a family or for an owner",
	} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: %v, want %q", text, err, want)
		}
	}
}
