package diagnose

import (
	"slices"
	"time"
)

// Report is the diagnosis of one server, or of several.
type Report struct {
	// Evidence is the sum over the nodes when there are several.
	Evidence *Evidence
	Ledger   Ledger
	// Roles says which families are state, and which a cache.
	Roles *Roles
	// Owners says whose the keys are; nil unless AssignOwners was given some.
	Owners *Ownership
	// Status is the severity of the worst finding, and Critical when a node is unreachable.
	Status Severity
	// Findings are worst first.
	Findings []Finding
	Waived   []Waived
	Skipped  []Skipped
	// Checked lists the rules that reached a decision, on every node.
	Checked []string
	// History is nil unless the server was followed over time.
	History *History
	// Forecast is nil unless there is a limit, and measured growth that will reach it.
	Forecast *Forecast
	// Simulation is the workload that fixes were replayed on and the unchanged run; nil without replays.
	Simulation *Simulation
	// Nodes holds a report for each node when there are several.
	Nodes []*Report
	// Unrelated is set when the nodes are not parts of one dataset, so that totals mean little.
	Unrelated bool
	// KeysCommand is the shell line that runs `rmemdiag keys` on the same source; empty if none can.
	KeysCommand string

	// trend is there even when the readings are too few for a History.
	trend *Trend
	// replayed is set in a Rerun.
	replayed bool
	// peers is Pass.Peers, in a node's report.
	peers int
}

// Skipped is a rule that lacked its evidence.
type Skipped struct {
	Rule   string
	Reason string
}

// Waiver sets aside a rule's findings until a date.
type Waiver struct {
	Rule string
	// Family is a glob over family patterns. A finding is waived when all its families are. Empty
	// waives every finding of the rule.
	Family string
	Reason string
	Until  time.Time
}

// Waived is a finding that does not count, and why.
type Waived struct {
	Finding Finding
	Waiver  Waiver
}

// Finding returns the first finding of the rule, or nil.
func (r *Report) Finding(rule string) *Finding {
	if i := slices.IndexFunc(r.Findings, func(f Finding) bool { return f.Rule == rule }); i >= 0 {
		return &r.Findings[i]
	}
	return nil
}

// NodeOf returns the report of the node that a finding is worst on, or r itself.
func (r *Report) NodeOf(finding *Finding) *Report {
	for _, node := range r.Nodes {
		if len(finding.Nodes) > 0 && node.Evidence.Source.Name == finding.Nodes[0] {
			return node
		}
	}
	return r
}
