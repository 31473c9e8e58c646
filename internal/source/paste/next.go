package paste

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/release"
)

// Step is a shell command, and what its output would settle.
type Step struct {
	Command string
	// Why is a phrase without a full stop.
	Why string
}

// Next returns the commands that would settle what pasted text leaves open, the most useful first.
// It returns nil for any other source.
func Next(e *diagnose.Evidence) []Step {
	if !e.SecondHand() || e.Source.Server == release.Garnet {
		return nil
	}
	target := targetArguments(e.Source)
	var steps []Step
	ask := func(command, why string) { steps = append(steps, Step{"redis-cli " + target + command, why}) }

	// INFO takes a section from 2.6, and holds the limit and the policy from 3.2.
	version := e.Source.Release()
	sections, settles := missingSections(e)
	switch {
	case len(sections) > 0 && version.Before(2, 6):
		ask("INFO", english.WordSeries(settles, "and"))
	case len(sections) > 2:
		ask("INFO all", "the "+english.WordSeries(sections, "and")+" sections, which the text lacks in whole or in part")
	case len(sections) > 0:
		for i, section := range sections {
			ask("INFO "+section, settles[i])
		}
	case e.Rates.Seconds == 0 && !version.Before(2, 6):
		ask("-r 2 -i 10 INFO all", "what is happening now: two readings give rates, where one gives only totals since the start")
	}
	if !e.Settings.MaxMemory.Known || !e.Settings.Policy.Known {
		const why = "the limit and the eviction policy, which are unknown"
		if e.Source.Service == "" {
			ask("CONFIG GET 'maxmemory*'", why)
		} else {
			steps = append(steps, Step{"rmemdiag check --assume maxmemory=SIZE --assume maxmemory-policy=NAME FILE", why + ", so take them from the console of the service"})
		}
	}
	if !e.Clients.Largest.Known {
		ask("CLIENT LIST", "whether a slow reader or a MONITOR client holds memory, and which")
	}
	which := "which keys hold the memory"
	if summary := e.KeySummary; summary != nil && len(summary.Largest) > 0 {
		which = "which families of keys hold the memory, their TTLs"
		if !summary.Bytes().Known && !version.Before(4, 0) {
			ask("--memkeys", "how much memory each type takes, where --bigkeys gives only lengths")
		}
	}
	return append(steps, Step{
		strings.TrimSpace("rmemdiag check " + target),
		which + ", and whether expired keys are still resident, which pasted text can neither show nor rule out",
	})
}

// targetArguments ends in a space unless it is empty. A snapshot's may be anything, so they are checked.
func targetArguments(source diagnose.Source) string {
	args := source.ClientArgs
	if len(args) == 0 || slices.ContainsFunc(args, func(arg string) bool { return !hostSyntax.MatchString(strings.TrimLeft(arg, "-:")) }) {
		return ""
	}
	return strings.Join(args, " ") + " "
}

func missingSections(e *diagnose.Evidence) (sections, settles []string) {
	version := e.Source.Release()
	_, withTTL := e.KeyCounts()
	standIn := e.Gaps[diagnose.NeedRSS] != ""
	for _, section := range []struct {
		name, settles string
		had           bool
	}{
		{"memory", "where the memory is", e.Memory.Used.Known && (standIn || e.Memory.RSS.Known && (e.Process.Allocator.Known || version.OwnEngine()))},
		{"stats", "how many keys expired and how many were evicted", e.Missing(diagnose.NeedCounters) == "" && e.Counters.Hits.Known},
		{"keyspace", "how many keys there are and how many have a TTL", withTTL.Known},
		{"persistence", "whether saves succeed and what a fork costs", e.Persistence.AOFEnabled.Known},
		{"replication", "whether this is a replica, which ignores the limit", e.Replication.Role.Known},
		{"server", "the version, on which the fixes depend", e.Source.Version != ""},
		{"errorstats", "whether writes were refused", e.Counters.RejectedWrites.Known || version.Before(6, 2)},
		{"commandstats", "whether blocking commands are in use", e.Commands.Known || version.Before(2, 6)},
	} {
		if !section.had {
			sections, settles = append(sections, section.name), append(settles, section.settles)
		}
	}
	return sections, settles
}
