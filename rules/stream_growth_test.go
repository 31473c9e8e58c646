package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/apply/applytest"
	"github.com/rmemdiag/rmemdiag/internal/redistest"
	"github.com/rmemdiag/rmemdiag/rules/internal/rulestest"
)

// loadStream adds entries that one group reads at once.
func loadStream(s *redistest.Server, entries, size int, trim string) {
	s.Do("XGROUP", "CREATE", "orders", "billing", "0", "MKSTREAM")
	s.Load(2*entries, func(i int) []any {
		if i%2 == 0 {
			return rulestest.Command("XADD orders %s %d-1 body %s", trim, 1_700_000_000_000+7*i/2, rulestest.Text(size))
		}
		return rulestest.Command("XREADGROUP GROUP billing worker STREAMS orders >")
	})
}

func onEachEntry(s *redistest.Server, entries int, command string) {
	s.Load(entries, func(i int) []any { return rulestest.Command("%s %d-1", command, 1_700_000_000_000+7*i) })
}

func TestAStreamThatIsAcknowledgedButNeverTrimmed(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := redistest.Start(t)
	loadStream(s, 15000, 300, "")
	onEachEntry(s, 15000, "XACK orders billing")
	rulestest.Crowd(s)
	liveAndSaved(t, s, func(t *testing.T, report *diagnose.Report) {
		wantCause(t, report, idStreamGrowth, diagnose.Warning, "Trim orders behind its slowest group", "Acknowledged entries", "oldest 15,000")
	})
	applytest.Fix(t, wantFix(t, check(t, s).Finding(idStreamGrowth), "Trim orders"), s)
	if left, _ := s.Do("XLEN", "orders").Int(); left > 1200 {
		t.Errorf("%d entries are left", left)
	}
}

func TestAStreamWhoseEntriesAreDeletedButNotAcknowledged(t *testing.T) {
	redistest.Slow(t)
	t.Parallel()
	s := redistest.Start(t)
	loadStream(s, 30000, 10, "")
	onEachEntry(s, 29990, "XDEL orders")
	rulestest.Crowd(s)
	for _, report := range reportsWithLengths(t, s) {
		wantCause(t, report, idStreamGrowth, diagnose.Warning, "XACK", "30,000 entries pending", "more than it holds")
	}
	finding := wantCause(t, check(t, s), idStreamGrowth, diagnose.Warning, "XACK", "never acknowledged")
	if !s.Build.AtLeast(7, 0) {
		return
	}
	applytest.Fix(t, wantFix(t, finding, "IDs of deleted entries"), s)
	if pending := fmt.Sprint(s.Do("XPENDING", "orders", "billing").Val()); !strings.HasSuffix(pending, "[[worker 10]]]") {
		t.Errorf("want the 10 live entries still with their consumer, got %s", pending)
	}
}

func TestACappedStreamIsNotGrowing(t *testing.T) {
	t.Parallel()
	s := redistest.Find(t, "Redis 7.0 or later", func(b redistest.Build) bool { return b.AtLeast(7, 0) }).Start(t)
	loadStream(s, 12000, 1000, "MAXLEN ~ 4000")
	onEachEntry(s, 12000, "XACK orders billing")
	rulestest.Crowd(s)
	for _, report := range reportsWithLengths(t, s) {
		wantQuiet(t, report, idStreamGrowth)
	}
}

func TestAStreamWithBothFaultsIsOneFinding(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	s.Load(40_000, func(i int) []any { return rulestest.Command("XADD events 1-%d body %s", i+1, rulestest.Text(300)) })
	s.Do("XGROUP", "CREATE", "events", "workers", 0)
	s.Load(150, func(int) []any { return rulestest.Command("XREADGROUP GROUP workers w1 COUNT 100 STREAMS events >") })
	rulestest.Crowd(s)
	finding := wantOnly(t, check(t, s), idStreamGrowth, diagnose.Warning, "never acknowledged")
	wantNoMaxLen(t, finding)
}

func wantNoMaxLen(t *testing.T, finding *diagnose.Finding) {
	t.Helper()
	for _, fix := range finding.Fixes {
		if strings.Contains(fix.Summary+strings.Join(fix.Commands, ""), "MAXLEN") {
			t.Errorf("%q would drop unread entries", fix.Summary)
		}
	}
}

func addEntries(s *redistest.Server, first, n, size int, trim string) {
	s.Load(n, func(i int) []any {
		return rulestest.Command("XADD events %s %d-1 body %s", trim, 1_700_000_000_000+first+i, rulestest.Text(size))
	})
}

func readEntries(s *redistest.Server, group string, n int) {
	s.Load(n/100, func(int) []any {
		return rulestest.Command("XREADGROUP GROUP %s w COUNT 100 NOACK STREAMS events >", group)
	})
}

func wantLength(t *testing.T, s *redistest.Server, least, most int) {
	t.Helper()
	if left, _ := s.Do("XLEN", "events").Int(); left < least || left > most {
		t.Errorf("%d entries are left, want %d to %d", left, least, most)
	}
}

func TestUnreadEntriesAreNeverTrimmed(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		addEntries(s, 0, 20_000, 300, "")
		s.Do("XGROUP", "CREATE", "events", "billing", 0)
		readEntries(s, "billing", 2000)
		rulestest.Crowd(s)
		for _, report := range reportsWithMembers(t, s) {
			finding := wantOnly(t, report, idStreamGrowth, diagnose.Warning, "billing is far behind", "work that is waiting")
			if slices.ContainsFunc(finding.Fixes, func(f diagnose.Fix) bool { return f.Changes[0].Kind == diagnose.TrimStream }) {
				t.Error(findingText(finding))
			}
		}

		readEntries(s, "billing", 13_000)
		rulestest.Settle(s)
		finding := wantOnly(t, checkMembers(t, s), idStreamGrowth, diagnose.Warning, "Acknowledged entries")
		wantNoMaxLen(t, finding)
		applytest.Fix(t, wantVerdict(t, finding, "Trim events", diagnose.Works), s)
		wantLength(t, s, 5000, 5000)
	})
}

func TestAnAbandonedGroupHoldsBackTrimming(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		addEntries(s, 0, 20_000, 300, "")
		s.Do("XGROUP", "CREATE", "events", "billing", 0)
		s.Do("XGROUP", "CREATE", "events", "old-audit", 0)
		readEntries(s, "billing", 18_000)
		rulestest.Crowd(s)
		var fix diagnose.Fix
		for _, report := range reportsWithMembers(t, s) {
			fix = wantVerdict(t, wantOnly(t, report, idStreamGrowth, diagnose.Warning, "old-audit looks abandoned"), "Destroy the group old-audit", diagnose.Conditional)
		}
		applytest.Fix(t, fix, s)
		wantLength(t, s, 2000, 2000)
	})
}

func TestConsumersThatPileUp(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		addEntries(s, 0, 1000, 50, "")
		s.Do("XGROUP", "CREATE", "events", "billing", 0)
		s.Do("XREADGROUP", "GROUP", "billing", "busy", "COUNT", 3, "STREAMS", "events", ">")
		s.Load(30_000, func(i int) []any { return []any{"XGROUP", "CREATECONSUMER", "events", "billing", rulestest.UUID(i)} })
		rulestest.Crowd(s)
		var fix diagnose.Fix
		for _, report := range reportsWithMembers(t, s) {
			finding := wantOnly(t, report, idStreamGrowth, diagnose.Warning, "30,001 consumers have piled up")
			if finding.Bytes.Value > report.Evidence.Memory.Used.Value {
				t.Errorf("%d bytes are more than the server uses", finding.Bytes.Value)
			}
			fix = wantVerdict(t, finding, "Forget", diagnose.Works)
		}
		applytest.Fix(t, fix, s)
		if left := fmt.Sprint(s.Do("XPENDING", "events", "billing").Val()); !strings.HasSuffix(left, "[[busy 3]]]") {
			t.Errorf("pending: %s", left)
		}
		wantLength(t, s, 1000, 1000)
		wantQuiet(t, checkMembers(t, s), idStreamGrowth)
	})
}

func TestEntriesThatHaveGrownInACappedStream(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	addEntries(s, 0, 6000, 100, "MAXLEN 4000")
	addEntries(s, 6000, 2000, 4000, "MAXLEN 4000")
	rulestest.Crowd(s)
	for _, report := range reportsWithMembers(t, s) {
		wantOnly(t, report, idStreamGrowth, diagnose.Warning, "have grown", "3.9 KiB each")
	}
}

func TestAStreamWithoutGroupsIsTrimmedOnlyOnACondition(t *testing.T) {
	t.Parallel()
	s := redistest.Start(t)
	addEntries(s, 0, 20_000, 300, "")
	rulestest.Crowd(s)
	applytest.Fix(t, wantVerdict(t, wantOnly(t, checkMembers(t, s), idStreamGrowth, diagnose.Warning, "no consumer group"), "Trim events", diagnose.Conditional), s)
	wantLength(t, s, 1000, 1000)
}

func TestManySmallStreamsAreTrimmedTogether(t *testing.T) {
	t.Parallel()
	const streams, entries = 60, 90
	s := redistest.Start(t)
	name := func(i int) string { return "inbox:" + rulestest.Hex(i%streams) }
	s.Load(streams*entries, func(i int) []any {
		return []any{"XADD", name(i), fmt.Sprint(1+i/streams, "-0"), "body", rulestest.Text(700)}
	})
	s.Load(streams, func(i int) []any { return []any{"XGROUP", "CREATE", name(i), "reader", "$"} })
	rulestest.Crowd(s)
	var fix diagnose.Fix
	for _, report := range reportsWithMembers(t, s) {
		fix = wantVerdict(t, wantOnly(t, report, idStreamGrowth, diagnose.Warning, "entries of inbox:* are never"), "Trim each stream", diagnose.Works)
	}
	s.Do("XGROUP", "DESTROY", name(0), "reader")
	s.Do("XGROUP", "SETID", name(1), "reader", "30-0")
	applytest.Fix(t, fix, s)
	for i := range streams {
		want := cmp.Or(map[int]int{0: entries, 1: entries - 30}[i], 10)
		if left, _ := s.Do("XLEN", name(i)).Int(); left != want {
			t.Errorf("stream %d has %d entries, want %d", i, left, want)
		}
	}
}

func TestPendingIDsFarApartAreNotTakenForEntries(t *testing.T) {
	t.Parallel()
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		s := build.Start(t)
		loadStream(s, 20_000, 100, "MAXLEN 100")
		stream := checkMembers(t, s).Evidence.Keyspace.Streams[0]
		if pending := stream.Stream.Value.Detail.PendingBytes; pending < stream.Bytes*8/10 {
			t.Errorf("100 small entries, but only %d of %d bytes are in pending lists", pending, stream.Bytes)
		}
		// With no entry read, only the spread of the ids tells.
		if !build.AtLeast(7, 2) {
			return
		}
		stream = check(t, s).Evidence.Keyspace.Streams[0]
		if pending := stream.Stream.Value.Detail.PendingBytes; pending < stream.Bytes*2/3 {
			t.Errorf("without members, only %d of %d bytes are in pending lists", pending, stream.Bytes)
		}
	})
}
