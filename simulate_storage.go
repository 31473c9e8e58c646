package rmemdiag

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/embeddedsim"
	"github.com/rmemdiag/rmemdiag/internal/redis/memmodel"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const mostStorageRuns = 24

// replayScenario is [embeddedsim.Simulate], and also takes the settings that change how keys are stored. The
// engine knows only sizes, so for those it is given the keys priced anew.
func (j *job) replayScenario(ctx context.Context, node *diagnose.Evidence, scenario embeddedsim.Scenario) (*diagnose.Simulation, error) {
	combinations, rest, err := splitStorage(scenario.Set)
	if err != nil {
		return nil, err
	} else if len(combinations) == 0 {
		return embeddedsim.Simulate(ctx, node, scenario, j.replay)
	}
	reloads := make([]diagnose.Reloaded, len(combinations))
	for i, settings := range combinations {
		if reloads[i], err = node.Reload(settings...); err != nil {
			return nil, err
		}
	}
	unchanged := scenario
	scenario.Set, unchanged.Set, unchanged.Changes, unchanged.KeepHitRatio = rest, nil, nil, diagnose.Maybe[float64]{}
	if err := rewind(scenario.Trace); err != nil {
		return nil, err
	}
	all, err := embeddedsim.Simulate(ctx, node, unchanged, j.replay)
	if err != nil {
		return nil, err
	}
	var notes []string
	for i, settings := range combinations {
		changed, err := j.replayReloaded(ctx, reloads[i], settings, scenario)
		if err != nil {
			return nil, err
		}
		name, runs := strings.Join(settings, ", "), changed.Runs
		if runs[0].Name = name; len(runs) > 1 {
			runs = runs[1:]
			for r := range runs {
				runs[r].Name = name + ", " + runs[r].Name
			}
		}
		all.Runs, all.Notes = append(all.Runs, runs...), append(all.Notes, changed.Notes...)
		notes = append(notes, storageNotes(node, reloads[i], name)...)
	}
	notes, all.Notes = append(notes, all.Notes...), nil
	for _, note := range notes {
		if !slices.Contains(all.Notes, note) {
			all.Notes = append(all.Notes, note)
		}
	}
	return all, nil
}

func setsStorage(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return diagnose.IsStorageSetting(name)
}

// splitStorage takes the storage settings out of the pairs, and returns each combination of their values.
func splitStorage(pairs []string) (combinations [][]string, rest []string, err error) {
	var given []string
	for _, pair := range pairs {
		name, list, found := strings.Cut(pair, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
		same := strings.ReplaceAll(name, "ziplist", "listpack")
		switch {
		case !diagnose.IsStorageSetting(name):
			rest = append(rest, pair)
			continue
		case !found:
			return nil, nil, fmt.Errorf("%s has no value: write it as %s=VALUE", name, name)
		case slices.Contains(given, same):
			return nil, nil, fmt.Errorf("%s is set twice: to compare values, list them as %s=A,B", name, name)
		case len(combinations) == 0:
			combinations = [][]string{nil}
		}
		var longer [][]string
		for _, combination := range combinations {
			for value := range strings.SplitSeq(list, ",") {
				longer = append(longer, append(slices.Clip(combination), name+"="+strings.TrimSpace(value)))
			}
		}
		if combinations, given = longer, append(given, same); len(combinations) > mostStorageRuns {
			return nil, nil, fmt.Errorf("the lists of releases and encoding limits make more than %d runs: shorten them", mostStorageRuns)
		}
	}
	return combinations, rest, nil
}

func (j *job) replayReloaded(ctx context.Context, r diagnose.Reloaded, settings []string, scenario embeddedsim.Scenario) (*diagnose.Simulation, error) {
	if scenario.Earlier != nil {
		earlier, err := scenario.Earlier.Reload(settings...)
		if err != nil {
			return nil, fmt.Errorf("the earlier source: %w", err)
		}
		scenario.Earlier = earlier.Evidence
	}
	if each := scenario.Keys; each != nil {
		scenario.Keys = func(visit source.Visit) error {
			return each(func(name []byte, key *diagnose.Key) error {
				if f := r.Evidence.Keyspace.FamilyOf(diagnose.Name(name)); f != nil {
					key.Bytes = int64(r.Ratios[f.Pattern]*float64(key.Bytes) + 0.5)
				}
				return visit(name, key)
			})
		}
	}
	if err := rewind(scenario.Trace); err != nil {
		return nil, err
	}
	return embeddedsim.Simulate(ctx, r.Evidence, scenario, j.replay)
}

func rewind(trace io.Reader) error {
	if trace == nil {
		return nil
	}
	if file, seeks := trace.(io.Seeker); seeks {
		if _, err := file.Seek(0, io.SeekStart); err == nil {
			return nil
		}
	}
	return errors.New("a trace is read again for each release and encoding limit; save it to a file, and give that")
}

func storageNotes(node *diagnose.Evidence, r diagnose.Reloaded, name string) []string {
	before, saved := node.Keyspace.Bytes.Value, r.Saved
	from, to := node.Source.Release(), r.Evidence.Source.Release()
	change := units.Percent(float64(max(saved.Value, -saved.Value))/float64(max(before, 1))) + map[bool]string{true: " less", false: " more"}[saved.Value >= 0]
	notes := []string{fmt.Sprintf("With %s the keys take %s (±%s) in place of %s, which is %s.",
		name, units.Bytes(before-saved.Value), units.Bytes(saved.High-saved.Value), units.Bytes(before), change)}
	if r.Rough {
		notes[0] = fmt.Sprintf("With %s the keys take roughly %s, and at most %s, in place of %s.",
			name, units.Bytes(before-saved.Value), units.Bytes(before-saved.Low), units.Bytes(before))
	} else if saved.Low == saved.High {
		notes[0] = fmt.Sprintf("With %s no sampled key is stored differently.", name)
	}
	note := func(applies bool, sentence string) {
		if applies {
			notes = append(notes, sentence)
		}
	}
	const noticeable = 0.01
	note(float64(r.Spare) > noticeable*float64(before), "Any restart would free about "+units.Bytes(r.Spare)+" of spare room in streams and growing tables. New keys take such room again.")
	obstacle := diagnose.MigrationObstacle(from, to)
	note(obstacle != "", obstacle+", so the keys would have to be copied.")
	note(from != to && !memmodel.Measured(to), fmt.Sprintf("Sizes on %s may be less exact than on the releases that the model was measured on.", to))
	note(strings.Contains(name, "-max-"), "Encoding limits apply to the keys that are there at a restart, or when those are written anew.")
	note(r.Rough, "Those sizes are rough, since a server does not tell all that they depend on; an RDB file gives close ones.")
	return notes
}
