package recording

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
)

var monday = time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)

func readingAt(second int, step time.Duration) diagnose.Reading {
	return diagnose.Reading{
		At: monday.Add(time.Duration(second) * time.Second), StepSeconds: step.Seconds(), Used: diagnose.Known[int64](100 << 20), ClientBuffers: diagnose.Known[int64](0),
	}
}

func TestAWeekFitsASmallFileWithItsEventsAndGaps(t *testing.T) {
	const limit, step, week, spike, gapFrom, gapTo = 128 << 10, 30, 7 * 86400, 9000, 90_000, 90_300
	path := filepath.Join(t.TempDir(), "week.rec")
	w, err := Append(t.Context(), path, limit)
	must(t, err)
	w.Roster(monday, &Roster{Members: []Member{{Track: 0}, {Track: 1}}}, OfEvent)
	for second := 0; second <= week; second += step {
		if second > gapFrom && second < gapTo {
			continue
		}
		for track := range 2 {
			r, flags := readingAt(second, step*time.Second), Flags(0)
			switch second {
			case spike:
				r.ClientBuffers.Value, flags = 50<<20, OfEvent
			case spike - step, spike + step, gapFrom:
				flags = OfEvent
			case gapTo:
				flags = AfterGap
			}
			if w.Reading(track, &r, flags); second%3600 == 0 {
				w.State(track, r.At, &diagnose.Evidence{}, 0)
			}
		}
		if must(t, w.Err()); w.Size() > limit {
			t.Fatalf("the file has grown to %d bytes", w.Size())
		}
	}
	must(t, w.Close())
	if left, _ := os.ReadDir(filepath.Dir(path)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	reading, err := examineFile(path, "")
	must(t, err)
	series := reading.Nodes[1].Readings
	if swelled := eventsOf(series, diagnose.EventClientBuffers); len(swelled) != 1 || swelled[0].At.Sub(monday) != spike*time.Second {
		t.Errorf("the buffers are %+v", swelled)
	}
	if gaps := eventsOf(series, diagnose.EventGap); len(gaps) != 1 || gaps[0].At.Sub(gaps[0].Before) != (gapTo-gapFrom)*time.Second {
		t.Errorf("the gaps are %+v", gaps)
	}
	if last := len(series) - 1; series.Seconds() != week || series[last].At.Sub(series[last-10].At) != 10*step*time.Second {
		t.Errorf("the readings cover %v s, and the last ten %s", series.Seconds(), series[last].At.Sub(series[last-10].At))
	}
	if summed := reading.Total().Readings; len(summed) != len(series) {
		t.Errorf("the nodes have %d of %d moments in common", len(summed), len(series))
	}
}

func TestAppendingDropsATornRecordAndSparesOtherFiles(t *testing.T) {
	data := fixtureBytes(t)
	path := saved(t, data[:len(data)-100])
	w, err := Append(t.Context(), path, 1<<20)
	must(t, err)
	if _, err := Append(t.Context(), path, 1<<20); err == nil || !strings.Contains(err.Error(), "another watch") {
		t.Errorf("a second writer gets %v", err)
	}
	later := readingAt(400*86400, time.Second)
	w.Reading(0, &later, AfterGap)
	must(t, w.Close())
	reading, err := examineFile(path, "")
	must(t, err)
	if e := reading.Nodes[0]; !e.Readings[len(e.Readings)-1].At.Equal(later.At) || strings.Contains(strings.Join(e.Notes, " "), "damaged") {
		t.Errorf("the notes are %q", e.Notes)
	}

	other := saved(t, []byte("REDIS0011"))
	_, err = Append(t.Context(), other, 1<<20)
	if kept, _ := os.ReadFile(other); err == nil || string(kept) != "REDIS0011" {
		t.Errorf("another file gives %v, and now holds %q", err, kept)
	}
}

func TestThePastIsBoundedAndCoversAWeek(t *testing.T) {
	past := Past{Most: 1000}
	var copied Past
	for second := 0; second < 30*86400; second += 20 {
		flags := Flags(0)
		if second%600 == 0 {
			flags = OfEvent
		}
		if past.Add(readingAt(second, 20*time.Second), flags); cap(past.entries) > past.Most {
			t.Fatalf("it has room for %d readings", cap(past.entries))
		}
		if second == 2000 {
			copied = past
		}
	}
	series := past.Series()
	if days := series.Seconds() / 86400; days < 7 || days > 9 || len(eventsOf(series, diagnose.EventGap)) > 0 || series[1].StepSeconds > 3*3600 {
		t.Errorf("it covers %.1f days, at first in steps of %v s", days, series[1].StepSeconds)
	}
	if early := copied.Series(); len(early) != 101 || early.Seconds() != 2000 {
		t.Error("a copy has changed with the original")
	}
}
