package rmemdiag

import (
	"context"

	"github.com/rmemdiag/rmemdiag/internal/diff"
	"github.com/rmemdiag/rmemdiag/internal/source"
)

type (
	// DiffReport is what changed between two sources. Old and New are their evidence, Used and Keys the
	// totals, Families, Owners and Rows the parts, largest growth first, and FullAfterSeconds the time left.
	DiffReport = diff.Result
	// DiffChange is how one quantity moved: from Old to New, By how much, and how much PerHour.
	DiffChange = diff.Change
	// DiffFamily is the change in the Bytes, Keys and NoTTLBytes of the family with this Pattern.
	DiffFamily = diff.Family
	// DiffShift is how a family's MeanBytes or TTLShare moved: from Old to New, give or take Margin.
	DiffShift = diff.Shift
	// DiffOwner is the change in the Bytes, Keys and NoTTLBytes of the owner with this Name.
	DiffOwner = diff.Owner
	// DiffRow is the change in the Bytes of the ledger row with this Name.
	DiffRow = diff.Row
)

// Diff reads two sources, the older first, and says what grew. It fails when a node of either cannot be
// examined, since that node's share would pass for a change.
func Diff(ctx context.Context, older, newer *Source, options ...Option) (*DiffReport, error) {
	var readings [2]source.Reading
	for i, s := range []*Source{older, newer} {
		j, err := s.settings.job(options)
		if err != nil {
			return nil, err
		}
		if readings[i], err = s.examine(ctx, j); err != nil {
			return nil, err
		}
	}
	result, err := diff.Compare(readings[0].Nodes, readings[1].Nodes)
	if err != nil {
		return nil, err
	}
	diff.AddOwners(result, newer.settings.with(options).config.Owners)
	// Two readings of the same shard compare well enough.
	if old, now := readings[0].Lacks(), readings[1].Lacks(); old != "" && now == "" {
		result.Notes = append(result.Notes, "Some of the change may not be real, because in OLD "+old+".")
	} else if old == "" && now != "" {
		result.Notes = append(result.Notes, "Some of the change may not be real, because in NEW "+now+".")
	}
	return result, nil
}
