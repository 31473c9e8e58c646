package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// reading is one primary's figures at one time.
type reading struct {
	RunID string `json:"run_id"`
	// Predicted is set for a primary that the plan's prediction is about.
	Predicted bool  `json:"predicted,omitempty"`
	Millis    int64 `json:"time_ms"`
	Used      int64 `json:"used_memory"`
	// Hits leaves out the Inspections, which look at a key without reading it.
	Hits        int64 `json:"hits"`
	Inspections int64 `json:"inspections"`
	Misses      int64 `json:"misses"`
	Refused     int64 `json:"refused"`
	Calls       int64 `json:"commands"`
}

func (r *run) readings() (all []reading, err error) {
	for _, g := range r.groups {
		for _, n := range g.primaries {
			text, err := n.do("INFO", "all").Text()
			if err != nil {
				return nil, err
			}
			f := info.Parse(text)
			lookups := infoevidence.From(f).Lookups()
			about := r.plan.Prediction.Node
			all = append(all, reading{
				RunID: f["run_id"], Predicted: r.plan.Server.Node(about) < 0 || r.isOn(plan.Change{Node: about}, g, n),
				Millis: cmp.Or(f.Int("server_time_usec")/1000, time.Now().UnixMilli()), Used: f.Int("used_memory"),
				Hits: lookups.Hits.Value, Misses: lookups.Misses.Value, Inspections: f.Int("keyspace_hits") - lookups.Hits.Value,
				Refused: info.Pairs(f["errorstat_OOM"], ",").Int("count"), Calls: f.Int("total_commands_processed"),
			})
		}
	}
	return all, nil
}

func usedBy(readings []reading) (used int64) {
	for _, r := range readings {
		used += r.Used
	}
	return used
}

// Comparison is one prediction beside what happened.
type Comparison struct {
	What, Predicted, Actual string
	Parts                   bool
	// Note is a sentence on what to make of it.
	Note string
}

// Verification is how a server has done since a plan was applied.
type Verification struct {
	Plan    *plan.Plan
	Servers []string
	// Since is unknown for settings that were changed by other means.
	Since       diagnose.Maybe[time.Duration]
	Comparisons []Comparison
	// Full is set if a primary is at its limit.
	Full bool
}

// Verify compares the plan's prediction with the server. It only reads. check examines the primaries anew.
func Verify(ctx context.Context, p *plan.Plan, o Options, check func([]conn.Target) (*diagnose.Report, error)) (*Verification, error) {
	j, err := findJournal(o.Journal, false)
	if err != nil {
		return nil, err
	}
	r := newRun(p, o)
	if j != nil && j.plan.SameWork(p) {
		r = resumeRun(j, o)
	} else if j != nil {
		j.close()
	}
	r.readOnly = true
	defer r.close()
	switch j = r.journal; {
	case j == nil && len(r.tasks) > 0:
		return nil, fmt.Errorf("%s has no record of this plan, so it has not been applied; run rmemfix apply first, or name the journal with --journal", o.Journal)
	case j != nil && j.undoing:
		return nil, errors.New("the plan has been undone, so there is nothing to verify")
	}
	if err := r.connect(ctx); err != nil {
		return nil, err
	}
	now, err := r.readings()
	if err != nil {
		return nil, err
	}
	v := &verifying{run: r, now: now, Verification: Verification{Plan: r.plan, Servers: r.serverNames()}}
	if v.unfinished = j != nil && (j.finish == nil || r.anyOwed()); v.unfinished {
		v.add(Comparison{"Plan", "applied", "not all of it", true, "Run rmemfix apply again to finish it."})
	} else if j != nil && len(j.finish.Readings) > 0 {
		v.then, v.Since = j.finish.Readings, diagnose.Known(time.Duration(max(now[0].Millis-j.finish.Readings[0].Millis, 0))*time.Millisecond)
	}
	v.compareSettings()
	v.compareMemory()
	v.noteLimit()
	v.compareTraffic()
	if err := v.compareKeys(ctx); err != nil {
		return nil, err
	}
	if r.plan.Finding != nil {
		var servers []conn.Target
		for _, g := range r.groups {
			servers = append(servers, g.primaries[0].target)
		}
		report, err := check(servers)
		if err != nil {
			return nil, err
		}
		v.compareFinding(report)
	}
	return &v.Verification, nil
}

type verifying struct {
	*run
	Verification
	// then is when the plan had been applied.
	then, now []reading
	// writerLags is set if keys are still written in the way that the plan corrected.
	writerLags bool
	unfinished bool
}

func (v *verifying) add(c Comparison) { v.Comparisons = append(v.Comparisons, c) }

func (v *verifying) compareSettings() {
	for _, c := range v.settingChanges() {
		row := Comparison{What: c.Setting, Predicted: units.Name(c.Value), Actual: "cannot be read"}
		if bytes, _ := units.ParseBytes(c.Value); c.Setting == limitSetting && bytes > 0 {
			row.Predicted = units.Bytes(bytes)
		}
		for _, g := range v.groups {
			for _, n := range g.primaries {
				if value, err := n.setting(c.Setting); err == nil && v.isOn(c, g, n) && !row.Parts {
					row.Actual, row.Parts = shown(c.Setting, value), !inPlace(c, value)
				}
			}
		}
		v.add(row)
	}
}

func predicted(readings []reading) []reading {
	return slices.DeleteFunc(slices.Clone(readings), func(r reading) bool { return !r.Predicted })
}

func (v *verifying) compareMemory() {
	p, used := v.plan.Prediction, usedBy(predicted(v.now))
	row := Comparison{What: "Memory", Predicted: "no figure", Actual: units.Bytes(used)}
	if p.Node != "" {
		row.What += " of " + p.Node
	}
	if len(p.Memory) == 0 || used == 0 || len(v.then) == 0 {
		v.add(row)
		return
	}
	// The server went on between the plan and its applying, and a file only estimates its memory.
	before := usedBy(predicted(v.journal.start.Readings))
	shift := before - p.Before.Or(before)
	last := len(p.Memory) - 1
	at := min(v.Since.Value.Seconds()/float64(max(p.Seconds, 1)), 1) * float64(last)
	earlier, later := p.Memory[int(at)], p.Memory[min(int(at)+1, last)]
	expected := max(earlier+int64((at-float64(int(at)))*float64(later-earlier))+shift, 0)
	// Keys expire together and the figures are far apart, so a fall may not have come yet.
	most := max(expected, earlier+shift) + max(before/10, (before-expected)/4, 512<<10)
	row.Predicted, row.Parts = units.Bytes(expected), used > most
	if last > 0 && at < float64(last) {
		row.Predicted += ", and " + units.Bytes(max(p.Memory[last]+shift, 0)) + " after " + units.Seconds(float64(p.Seconds))
		if !p.Replayed {
			row.Predicted += " if nothing is written"
		}
	}
	row.Actual += ", from " + units.Bytes(before)
	isOther := func(now reading) bool {
		return !slices.ContainsFunc(v.journal.start.Readings, func(r reading) bool { return r.RunID == now.RunID })
	}
	if row.Parts && slices.ContainsFunc(predicted(v.now), isOther) && used <= most+most/4 {
		row.Parts, row.Note = false, "The figure for memory was for the server before its failover or restart, so it is only rough."
	} else if row.Parts && !p.Replayed {
		row.Note = "The figure for memory did not allow for new writes, since none were measured."
	}
	v.add(row)
}

// noteLimit says so if a primary is still full, which can be just what was predicted.
func (v *verifying) noteLimit() {
	for _, n := range v.primaries() {
		room, limited := n.room()
		if !limited || room > n.used()*3/100 {
			continue
		}
		then := "Further writes are refused."
		if _, withTTL := n.keyCounts(); n.policy().AllKeys() || n.policy().Volatile() && withTTL > 0 {
			then = "Further writes evict keys."
		}
		if slices.ContainsFunc(v.tasks, func(t *task) bool { return diagnose.Change{Kind: t.Kind}.NeedsWriter() }) {
			then += " A TTL frees nothing until it ends."
		}
		v.Full = true
		v.add(Comparison{What: "Room under maxmemory", Predicted: "no figure", Actual: units.Bytes(max(room, 0)), Note: n.target.String() + " is still at its limit. " + then})
		return
	}
}

func (v *verifying) compareTraffic() {
	const fewestLookups, ratioMargin = 100, 0.1
	p := v.plan.Prediction
	var hits, misses, refused, inspections int64
	counted := false
	for _, now := range v.now {
		// Counters begin again after a restart or CONFIG RESETSTAT, and a new primary has its own.
		if i := slices.IndexFunc(v.then, func(r reading) bool { return r.RunID == now.RunID && r.Calls <= now.Calls }); i >= 0 {
			then := v.then[i]
			counted, hits, misses, refused = true, hits+max(now.Hits-then.Hits, 0), misses+max(now.Misses-then.Misses, 0), refused+now.Refused-then.Refused
			inspections += now.Inspections - then.Inspections
		}
	}
	ratio := Comparison{What: "Hit ratio", Predicted: "no figure", Actual: "not known"}
	writes := Comparison{What: "Refused writes", Predicted: "none", Actual: "not known"}
	if p.HitRatio.Known {
		ratio.Predicted = units.Percent(p.HitRatio.Value)
	}
	if p.RefusesWrites.Value {
		writes.Predicted = "some"
	} else if !p.RefusesWrites.Known && !v.cures() && v.plan.Server.RefusingWrites {
		writes.Predicted = "no figure"
	}
	if counted {
		ratio.Actual, writes.Actual = "too few reads", "none"
		// Each check since, an earlier verify's too, leaves a few lookups that cannot be told from reads.
		if actual := float64(hits) / float64(max(hits+misses, 1)); hits+misses >= max(fewestLookups, inspections/100) {
			ratio.Actual, ratio.Parts = units.Percent(actual), p.HitRatio.Known && actual < p.HitRatio.Value-ratioMargin
		}
		if refused > 0 {
			writes.Actual, writes.Parts = units.Count(refused), writes.Predicted == "none"
		}
	}
	v.add(ratio)
	v.add(writes)
}

func (v *verifying) cures() bool {
	return v.plan.Verdict == diagnose.Works || v.plan.Verdict == diagnose.Conditional
}

// compareKeys looks for keys that have been written since in the way that the plan corrected.
func (v *verifying) compareKeys(ctx context.Context) error {
	for i, t := range v.tasks {
		if t.Kind != diagnose.AddTTL && t.Kind != diagnose.ShortenTTL && t.Kind != diagnose.DeleteFamily {
			continue
		}
		t.Spare = slices.Concat(t.Spare, v.journal.start.Tallies[i].Strangers.Patterns)
		found, example, err := v.countUncorrected(ctx, t)
		if err != nil {
			return err
		}
		row := Comparison{What: t.target() + " without TTL", Predicted: "none", Actual: "none", Parts: found > 0}
		fault := "without a TTL"
		if t.Kind == diagnose.ShortenTTL {
			row.What, fault = t.target()+" with a longer TTL", "with a longer TTL"
		}
		if found > 0 {
			row.Actual, v.writerLags = units.Plural(found, "key"), true
		}
		if found > 0 && !v.unfinished {
			row.Note = fmt.Sprintf("A writer has since made keys of %s %s, such as %s. Once it is corrected, make and apply a new plan.", t.target(), fault, example)
		}
		v.add(row)
	}
	return nil
}

func (v *verifying) countUncorrected(ctx context.Context, t *task) (found int64, example string, err error) {
	// SCAN's own test of a type would count as a hit on some servers.
	wanted := t.Change
	if wanted.Type = ""; t.deletes() {
		wanted.Kind = diagnose.AddTTL
	}
	// Jitter that the plan added is no fault of a writer's.
	for _, other := range v.tasks {
		if other.Kind == diagnose.AddJitter {
			wanted.Seconds += other.Seconds
		}
	}
	for _, g := range v.groups {
		for _, db := range t.Databases {
			p := place{v.run, g, db}
			err := p.eachOwned(ctx, &wanted, os.TempDir(), nil, func(keys []string) error {
				picked, err := expiry{Change: &wanted}.pick(ctx, p, keys)
				if err == nil {
					keys, err = existing(ctx, p, &t.Change, keysOf(picked))
				}
				if err == nil && len(keys) > 0 {
					found, example = found+int64(len(keys)), nameOf(keys[0])
				}
				return err
			})
			if err != nil {
				return 0, "", err
			}
		}
	}
	return found, example, nil
}

func (v *verifying) compareFinding(report *diagnose.Report) {
	planned := v.plan.Finding
	row := Comparison{What: "Finding " + planned.Rule, Predicted: "may stay", Actual: "gone"}
	if v.cures() {
		row.Predicted = "gone"
	}
	at := slices.IndexFunc(report.Findings, func(f diagnose.Finding) bool {
		same := len(f.Families) == 0 || len(planned.Families) == 0 || slices.ContainsFunc(f.Families, func(p string) bool { return slices.Contains(planned.Families, p) })
		return (f.Rule == planned.Rule || slices.Contains(f.Symptoms, planned.Rule)) && same && f.Severity >= min(planned.Severity, diagnose.Warning)
	})
	var longestTTL time.Duration
	for _, t := range v.tasks {
		if (diagnose.Change{Kind: t.Kind}).NeedsWriter() {
			longestTTL = max(longestTTL, time.Duration(t.Seconds)*time.Second)
		}
	}
	switch wait := longestTTL - v.Since.Value; {
	case at < 0 && !slices.Contains(report.Checked, planned.Rule):
		row.Actual = "could not be checked"
	case at < 0:
	case wait > 0 && !v.writerLags:
		row.Actual, row.Note = "there until keys expire", "The new TTLs end within "+units.Duration(wait)+". Verify again then."
	default:
		row.Actual, row.Parts, row.Note = "still there", v.cures(), report.Findings[at].Title+"."
	}
	v.add(row)
	for i, f := range report.Findings {
		if i != at && f.Severity >= diagnose.Critical {
			v.add(Comparison{What: "Finding " + f.Rule, Predicted: "not in the plan", Actual: "critical", Note: f.Title + ": see rmemdiag check."})
		}
	}
}
