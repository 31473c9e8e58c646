package rules

import (
	"cmp"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/rules/internal/fix"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

// pass is one run of one rule: the server's figures, a builder of fixes for it, and the user's settings.
type pass struct {
	*measure.Node
	fix    fix.Builder
	config *Config
	// rule is the id of the rule that is running.
	rule string
}

func newPass(p *diagnose.Pass, config *Config) *pass {
	node := measure.New(p, config.Thresholds, config.MustKeep)
	return &pass{Node: node, fix: fix.For(node), config: config}
}

// onNode returns a pass over one node of several, for its figures and its fixes. It cannot report.
func (p *pass) onNode(node *diagnose.Evidence) *pass {
	return newPass(&diagnose.Pass{Evidence: node, Ledger: diagnose.NewLedger(node), Roles: p.Roles}, p.config)
}

// reachedNodes returns a pass for each node that was examined.
func (p *pass) reachedNodes() []*pass {
	var nodes []*pass
	for _, node := range p.Nodes {
		if node.Unreachable == "" {
			nodes = append(nodes, p.onNode(node))
		}
	}
	return nodes
}

// Report adds the finding unless its severity is OK. It leaves out empty lines of evidence, and
// the fixes that cannot be made.
func (p *pass) Report(finding diagnose.Finding) {
	if finding.Severity == diagnose.OK {
		return
	}
	takeOnGrowth(p, &finding)
	finding.Evidence = slices.DeleteFunc(finding.Evidence, func(line string) bool { return line == "" })
	finding.Fixes = slices.DeleteFunc(finding.Fixes, func(f diagnose.Fix) bool { return !possible(f) })
	p.Pass.Report(finding)
}

// reportWorst reports the few worst of one rule's findings, each of which is a cause of its own.
func (p *pass) reportWorst(findings []diagnose.Finding) {
	const most = 3
	slices.SortStableFunc(findings, func(a, b diagnose.Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Bytes.Value, a.Bytes.Value))
	})
	for _, finding := range findings[:min(len(findings), most)] {
		p.Report(finding)
	}
}

// possible is false for the empty fix that the builder returns where this server cannot take a change.
func possible(f diagnose.Fix) bool { return len(f.Changes) > 0 }

// symptomsOfData lists the given rules and, where this much data is enough to have filled the
// server, those that only say that it is full, or fuller than its peers.
func symptomsOfData(p *pass, bytes int64, rules ...string) []string {
	if p.ShareOfUsed(bytes) < p.Threshold(threshold.CauseShare) {
		return rules
	}
	return append(rules, idMemoryFull, idNoMaxMemory, idVolatileWithoutTTL, idEvictedBeforeExpiry, idEvictionPressure, idPolicyMismatch, idRehashHeadroom, idShardSkew, idEvictedByNeighbour)
}

// symptomsOfOverhead lists the rules whose findings follow when this much memory is taken from the live keys.
func symptomsOfOverhead(p *pass, bytes int64) []string {
	var symptoms []string
	if p.ShareOfUsed(bytes) >= p.Threshold(threshold.CauseShare) {
		symptoms = []string{idMemoryFull, idEvictionPressure, idEvictedBeforeExpiry, idPolicyMismatch, idEvictedByNeighbour}
	}
	if p.ShareOfUsed(bytes) > 0.5 {
		symptoms = append(symptoms, idMissingTTL, idVolatileWithoutTTL)
	}
	return symptoms
}

// raiseIfFull is the step that loses nothing, for when writes are failing or about to.
func raiseIfFull(p *pass) diagnose.Fix {
	if p.Fullness().Value < p.Threshold(threshold.NearlyFull) {
		return diagnose.Fix{}
	}
	return p.fix.RaiseLimit()
}
