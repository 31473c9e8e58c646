package rmemdiag

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// fixID is an ID's target and its amount.
var fixID = regexp.MustCompile(`^([a-z-]+-[0-9a-f]{6})(?:-(\d+[hms]?))?$`)

// choice is a fix with its place in a report.
type choice struct {
	place   string
	finding *diagnose.Finding
	fix     *diagnose.Fix
}

// chooseFix finds the fix that PlanFix describes. changes are its own, with the amount of the ID if that has another.
func chooseFix(report *diagnose.Report, which string) (_ *diagnose.Finding, _ *diagnose.Fix, changes []diagnose.Change, err error) {
	var all []choice
	for i := range report.Findings {
		for j := range report.Findings[i].Fixes {
			all = append(all, choice{fmt.Sprintf("%d.%d", i+1, j+1), &report.Findings[i], &report.Findings[i].Fixes[j]})
		}
	}
	those := func(fits func(choice) bool) []choice {
		return slices.DeleteFunc(slices.Clone(all), func(c choice) bool { return !fits(c) })
	}
	id, words := fixID.FindStringSubmatch(which), strings.ToLower(strings.TrimSpace(which))
	var found []choice
	switch {
	case words == "":
		found = those(func(c choice) bool { return c.fix.Recommended && c.fix.ID() != "" })
		found = found[:min(len(found), 1)]
	case id != nil:
		found = append(those(func(c choice) bool { return c.fix.ID() == which }), those(func(c choice) bool { return strings.HasPrefix(c.fix.ID(), id[1]) })...)
		found = found[:min(len(found), 1)]
	case strings.Trim(words, "0123456789.") == "":
		found = those(func(c choice) bool { return c.place == words || c.place == "1."+words })
	default:
		found = those(func(c choice) bool {
			return c.fix.ID() != "" && strings.Contains(strings.ToLower(c.fix.Summary), words)
		})
		// Two findings can have the same fix.
		found = slices.CompactFunc(found, func(a, b choice) bool { return a.fix.ID() == b.fix.ID() })
	}
	if len(found) == 0 && id != nil {
		if change, is := changeOfID(report, id[1]); is {
			changes, err = withAmount([]diagnose.Change{change}, cmp.Or(id[2], "0"))
			return &diagnose.Finding{}, &diagnose.Fix{}, changes, err
		}
	}
	plannable := those(func(c choice) bool { return c.fix.ID() != "" })
	switch {
	case len(plannable) == 0:
		return nil, nil, nil, errors.New("the report has no fix that changes keys or settings, so there is no plan")
	case len(found) == 0 && words == "":
		return nil, nil, nil, errors.New("no recommended fix changes keys or settings" + listChoices(plannable))
	case len(found) == 0:
		return nil, nil, nil, errors.New("the report has no such fix, or has it no longer" + listChoices(plannable))
	case len(found) > 1:
		return nil, nil, nil, errors.New("several fixes have those words" + listChoices(found))
	case found[0].fix.ID() == "":
		return nil, nil, nil, fmt.Errorf("%q is not a change to keys or settings%s", found[0].fix.Summary, listChoices(plannable))
	}
	chosen := found[0]
	if changes = chosen.fix.Changes; id != nil && chosen.fix.ID() != which && id[2] != "" {
		changes, err = withAmount(changes, id[2])
	}
	return chosen.finding, chosen.fix, changes, err
}

// changeOfID finds the change to one family's TTLs that an ID stands for. Findings about TTLs rest on
// rates, and so can be missing from a second check.
func changeOfID(report *diagnose.Report, target string) (diagnose.Change, bool) {
	if report.Evidence.Keyspace == nil {
		return diagnose.Change{}, false
	}
	for _, f := range report.Evidence.Keyspace.Families {
		for _, kind := range []diagnose.ChangeKind{diagnose.AddTTL, diagnose.CapTTL, diagnose.ShortenTTL, diagnose.AddJitter} {
			for _, removes := range []diagnose.Removal{diagnose.AnyData, diagnose.PresumedDead} {
				change := diagnose.Change{Kind: kind, Pattern: f.Pattern, Duration: time.Second, Removes: removes}
				if (diagnose.Fix{Changes: []diagnose.Change{change}}).ID() == target+"-1s" && !f.IsCatchAll() {
					return change, true
				}
			}
		}
	}
	return diagnose.Change{}, false
}

func listChoices(choices []choice) string {
	var lines []string
	for _, c := range choices {
		lines = append(lines, fmt.Sprintf("%s (%s: %s)", c.fix.ID(), c.fix.Verdict, c.fix.Summary))
	}
	return "; choose with --fix among " + units.FirstFew(8, lines)
}

func withAmount(changes []diagnose.Change, amount string) ([]diagnose.Change, error) {
	changes = slices.Clone(changes)
	span, _ := units.ParseDuration(amount)
	count, _ := strconv.ParseInt(amount, 10, 64)
	for i := range changes {
		switch c := &changes[i]; {
		case c.Duration > 0 && span > 0 && count == 0:
			c.Duration = span
		case c.Keep > 0 && count > 0:
			c.Keep = count
		case c.Duration > 0 || c.Keep > 0:
			return nil, errors.New("the id ends in no amount that this fix can take; give the id as it was printed")
		}
	}
	return changes, nil
}
