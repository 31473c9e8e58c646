package jsonreport

import (
	"io"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/render/view"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
)

// Check writes the report of `check`.
func Check(w io.Writer, r *diagnose.Report, version string) error {
	return write(w, newReport(r, newHeader(version), true))
}

// Keys writes the report of `keys`: that of `check`, without findings.
func Keys(w io.Writer, r *diagnose.Report, version string) error {
	return write(w, newReport(r, newHeader(version), false))
}

type report struct {
	header
	Status      diagnose.Severity      `json:"status"`
	Source      source                 `json:"source"`
	TakenAt     diagnose.Maybe[string] `json:"taken_at"`
	Unreachable diagnose.Maybe[string] `json:"unreachable"`
	Ledger      ledger                 `json:"ledger"`
	Activity    activity               `json:"activity"`
	Keyspace    keyspace               `json:"keyspace"`
	ownership
	*diagnosis
	Skipped   []skipped  `json:"skipped"`
	Footprint footprint  `json:"footprint"`
	Assumed   []string   `json:"assumed"`
	Notes     []string   `json:"notes"`
	Next      []nextStep `json:"next"`
	Unrelated bool       `json:"unrelated"`
	Nodes     []report   `json:"nodes"`
}

type diagnosis struct {
	Findings   []finding   `json:"findings"`
	Waived     []waived    `json:"waived"`
	Checked    []string    `json:"checked"`
	Simulation *simulation `json:"simulation"`
	History    *history    `json:"history"`
	Forecast   *forecast   `json:"forecast"`
}

type ledger struct {
	UsedMemory diagnose.Maybe[int64]           `json:"used_memory"`
	RSS        diagnose.Maybe[int64]           `json:"rss"`
	MaxMemory  diagnose.Maybe[int64]           `json:"maxmemory"`
	Policy     diagnose.Maybe[diagnose.Policy] `json:"maxmemory_policy"`
	Peak       diagnose.Maybe[int64]           `json:"peak"`
	Entries    []diagnose.Row                  `json:"entries"`
	ToRSS      []diagnose.Row                  `json:"to_rss"`
}

type flow[T int64 | float64] struct {
	Seconds        diagnose.Maybe[T]       `json:"seconds"`
	Expired        diagnose.Maybe[T]       `json:"expired"`
	Evicted        diagnose.Maybe[T]       `json:"evicted"`
	RejectedWrites diagnose.Maybe[T]       `json:"rejected_writes"`
	HitRatio       diagnose.Maybe[float64] `json:"hit_ratio"`
}

type activity struct {
	flow[int64]
	Now flow[float64] `json:"now"`
}

type skipped struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

type nextStep struct {
	Command string `json:"command"`
	Why     string `json:"why"`
}

type footprint struct {
	Seconds   float64 `json:"seconds"`
	Commands  int64   `json:"commands"`
	Reclaimed int64   `json:"reclaimed"`
	Hits      int64   `json:"hits"`
	Evicted   int64   `json:"evicted"`
}

func newReport(r *diagnose.Report, h header, withFindings bool) report {
	e := r.Evidence
	c, rates := e.Lookups(), e.Rates
	out := report{
		header: h, Status: r.Status, Source: newSource(e.Source), TakenAt: timestamp(e.Taken), Unreachable: given(e.Unreachable),
		Ledger: ledger{e.Memory.Used, e.Memory.RSS, e.Settings.MaxMemory, e.Settings.Policy, e.Memory.Peak, list(r.Ledger.Entries), list(r.Ledger.ToRSS)},
		Activity: activity{
			flow[int64]{e.Process.UptimeSeconds, c.Expired, c.Evicted, c.RejectedWrites, c.HitRatio()},
			flow[float64]{given(rates.Seconds), rates.Expired, rates.Evicted, rates.RejectedWrites, rates.HitRatio()},
		},
		Keyspace:  newKeyspace(e, r.Roles),
		Skipped:   each(r.Skipped, func(s *diagnose.Skipped) skipped { return skipped(*s) }),
		Footprint: footprint(e.Footprint), Assumed: list(e.Assumed), Notes: list(e.Notes), Unrelated: r.Unrelated,
		Next:  each(paste.Next(e), func(s *paste.Step) nextStep { return nextStep{s.Command, s.Why} }),
		Nodes: each(view.Members(r), func(node **diagnose.Report) report { return newReport(*node, h, withFindings) }),
	}
	out.addOwners(r.Owners)
	if withFindings {
		out.diagnosis = &diagnosis{each(r.Findings, newFinding), each(r.Waived, newWaived), list(r.Checked), newSimulation(r.Simulation), newHistory(r.History), newForecast(r.Forecast)}
	}
	return out
}

type finding struct {
	Rule     string                 `json:"rule"`
	Severity diagnose.Severity      `json:"severity"`
	Topic    diagnose.Topic         `json:"topic"`
	Title    string                 `json:"title"`
	Bytes    diagnose.Maybe[int64]  `json:"bytes"`
	Evidence []string               `json:"evidence"`
	Families []string               `json:"families"`
	Symptoms []string               `json:"symptoms"`
	Nodes    []string               `json:"nodes"`
	Fixes    []fix                  `json:"fixes"`
	Closer   diagnose.Maybe[string] `json:"look_closer"`
	owned
}

type fix struct {
	ID          diagnose.Maybe[string] `json:"id"`
	Summary     string                 `json:"summary"`
	Verdict     diagnose.Verdict       `json:"verdict"`
	Outcome     diagnose.Maybe[string] `json:"outcome"`
	Recommended bool                   `json:"recommended"`
	Conditions  []string               `json:"conditions"`
	AssumeCache []string               `json:"assume_cache"`
	Loses       []loss                 `json:"loses"`
	Bytes       diagnose.Maybe[int64]  `json:"bytes"`
	Advice      []string               `json:"advice"`
	Commands    []string               `json:"commands"`
	DryRun      []string               `json:"dry_run"`
	Cost        diagnose.Maybe[string] `json:"cost"`
	Undo        diagnose.Maybe[string] `json:"undo"`
	Persist     diagnose.Maybe[string] `json:"persist"`
	Replay      *run                   `json:"replay"`
	SweepReplay *run                   `json:"sweep_replay"`
}

type loss struct {
	Pattern string        `json:"pattern"`
	Role    diagnose.Role `json:"role"`
	diagnose.Tally
}

func newFix(f *diagnose.Fix) fix {
	return fix{
		ID: given(f.ID()), Summary: f.Summary, Verdict: f.Verdict, Outcome: given(f.Outcome), Recommended: f.Recommended,
		Conditions: list(f.Conditions), AssumeCache: list(f.AssumeCache), Loses: each(f.Loses, func(l *diagnose.Loss) loss { return loss(*l) }),
		Bytes: f.Bytes, Advice: list(f.Advice), Commands: list(f.Commands), DryRun: list(f.DryRun),
		Cost: given(f.Cost), Undo: given(f.Undo), Persist: given(f.Persist), Replay: newRun(f.Replay), SweepReplay: newRun(f.SweepReplay),
	}
}

func newFinding(f *diagnose.Finding) finding {
	return finding{f.Rule, f.Severity, f.Topic, f.Title, f.Bytes, list(f.Evidence), list(f.Families), list(f.Symptoms), list(f.Nodes), each(f.Fixes, newFix), given(f.Closer), findingOwners(f)}
}

type waived struct {
	Finding finding                `json:"finding"`
	Reason  string                 `json:"reason"`
	Until   diagnose.Maybe[string] `json:"until"`
}

func newWaived(w *diagnose.Waived) waived {
	return waived{newFinding(&w.Finding), w.Waiver.Reason, timestamp(w.Waiver.Until)}
}
