package config

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

// Every key is matched against the owners' patterns, so their number is bounded.
const mostOwnerPatterns, longestOwnerName = 2000, 100

func (p *parser) owners(node *yaml.Node) error {
	if resolve(node).Kind != yaml.MappingNode && !isEmpty(resolve(node)) {
		return errorAt(node, "expected a line for each team, with no dash before it, like payments: ['order:*', 'invoice:*']")
	}
	takenBy := map[string]string{}
	return mapping("team", nil, func(name string) visitor {
		return func(patterns *yaml.Node) error {
			if strings.TrimSpace(name) == "" || utf8.RuneCountInString(name) > longestOwnerName || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
				return errorAt(patterns, "a team's name is 1 to %d printable characters", longestOwnerName)
			}
			if name == "(nobody)" {
				return errorAt(patterns, "(nobody) is what reports call the keys without an owner; give the team another name")
			}
			owner := diagnose.Owner{Name: name}
			err := list(scalar(func(pattern string) error {
				if other, taken := takenBy[pattern]; taken && other != name {
					return fmt.Errorf("%q belongs to %s already, and a key has one owner; give it to one team, or narrow one of the patterns", pattern, other)
				}
				if takenBy[pattern] = name; len(takenBy) > mostOwnerPatterns {
					return fmt.Errorf("the owners can have at most %d patterns in all; use wider ones", mostOwnerPatterns)
				}
				return addPattern(&owner.Patterns)(pattern)
			}))(patterns)
			if err == nil && len(owner.Patterns) == 0 {
				return errorAt(patterns, "%s has no pattern; list those of its keys, like ['order:*'], or remove the line", name)
			}
			p.Owners = append(p.Owners, owner)
			return err
		}
	})(node)
}

// checkBudgetOwners waits for the end of the file, since budgets can come before owners.
func (p *parser) checkBudgetOwners() error {
	var names []string
	for _, owner := range p.Owners {
		names = append(names, owner.Name)
	}
	slices.Sort(names)
	for _, node := range p.budgetOwners {
		if len(names) == 0 {
			return errorAt(node, "the budget is for an owner, but the file has no owners section; add one, like owners: {payments: 'order:*'}")
		}
		if err := scalar(func(name string) error { return checkName("owner", name, names) })(node); err != nil {
			return err
		}
	}
	return nil
}
