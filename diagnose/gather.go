package diagnose

import (
	"cmp"
	"fmt"
	"slices"
)

// gatherNodes lifts the nodes' results into the fleet's report: one finding for a shared cause.
func (r *Report) gatherNodes() {
	type nodeFinding struct {
		Finding
		node string
	}
	var all []nodeFinding
	for _, node := range r.Nodes {
		for _, finding := range node.Findings {
			all = append(all, nodeFinding{finding, node.Evidence.Source.Name})
		}
		r.Waived = append(r.Waived, node.Waived...)
		r.Skipped = appendNew(r.Skipped, node.Skipped...)
		r.Checked = appendNew(r.Checked, node.Checked...)
	}
	r.Checked = slices.DeleteFunc(r.Checked, func(rule string) bool {
		return slices.ContainsFunc(r.Skipped, func(s Skipped) bool { return s.Rule == rule })
	})
	slices.SortStableFunc(all, func(a, b nodeFinding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Bytes.Value, a.Bytes.Value))
	})

	var gathered []Finding
	for _, found := range all {
		i := slices.IndexFunc(gathered, func(f Finding) bool {
			return !r.Unrelated && f.Rule == found.Rule && !slices.Contains(f.Nodes, found.node) && f.sharesFamily(&found.Finding)
		})
		if i < 0 {
			found.Nodes = []string{found.node}
			found.Fixes = slices.Clone(found.Fixes)
			gathered = append(gathered, found.Finding)
		} else {
			gathered[i].addNode(found.node, &found.Finding)
		}
	}
	for i := range gathered {
		if f := &gathered[i]; len(f.Nodes) > 1 {
			f.Evidence = append(slices.Clip(f.Evidence), fmt.Sprintf("Found on %d of %d nodes; the figures above are those of %s.", len(f.Nodes), len(r.Nodes), f.Nodes[0]))
		}
	}
	r.Findings = append(r.Findings, gathered...)
}

func (f *Finding) sharesFamily(other *Finding) bool {
	return len(f.Families)+len(other.Families) == 0 ||
		slices.ContainsFunc(f.Families, func(pattern string) bool { return slices.Contains(other.Families, pattern) })
}

// coversOnNode reports whether another node's fix does nothing that this one does not, so that its
// commands can stand under this one's summary and verdict.
func (f Fix) coversOnNode(other Fix) bool {
	return f.resembles(other) && !slices.ContainsFunc(other.Changes, func(theirs Change) bool {
		return !slices.ContainsFunc(f.Changes, func(own Change) bool {
			return own.target() == theirs.target() && (own.Setting != policySetting || own.Value == theirs.Value)
		})
	})
}

// addNode adds another node's share of the same finding, with the commands that fix it there.
func (f *Finding) addNode(node string, other *Finding) {
	f.Nodes = append(f.Nodes, node)
	f.Bytes.Value += other.Bytes.Value
	f.Families, f.Keys = appendNew(f.Families, other.Families...), appendNew(f.Keys, other.Keys...)
	for i := range f.Fixes {
		fix := &f.Fixes[i]
		if j := slices.IndexFunc(other.Fixes, fix.coversOnNode); j >= 0 {
			fix.Commands = appendNew(fix.Commands, other.Fixes[j].Commands...)
			fix.DryRun = appendNew(fix.DryRun, other.Fixes[j].DryRun...)
			fix.Bytes.Value += other.Fixes[j].Bytes.Value
		}
	}
}
