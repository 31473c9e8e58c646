package rules

import (
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/library"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idDanglingReferences = "dangling-references"

func init() {
	register(rule{
		id: idDanglingReferences, topic: diagnose.TopicDeletion, run: checkDanglingReferences,
		summary: "Indexes and tag sets that list keys which are gone",
		needs:   needs{diagnose.NeedKeys},
	})
}

var (
	danglingShare  = threshold.New("dangling-references.share", 0.5, Share, "the share of ids that must name no key")
	danglingPerKey = threshold.New("dangling-references.ids-per-key", 10, Number, "where members were not read, the ids for each key from which most are taken to name none")
)

func checkDanglingReferences(p *pass) {
	var findings []diagnose.Finding
	for _, l := range p.Listings() {
		// An id in a feed or a ranking names a row of some database, whose key is only its cache.
		l = l.Only(func(r diagnose.Reference) bool {
			return r.Link.WholeNames() || r.Kinship >= diagnose.ListsRelated || r.RandomIDs && r.Kinship == diagnose.ListsUnrelated
		})
		finding := danglingFinding(p, l)
		if finding.Severity = p.SeverityOf(finding.Bytes.Value); finding.Severity > diagnose.OK {
			finding.Explains = symptomsOfData(p, finding.Bytes.Value, idMissingTTL, idBigKey, idColdKeys, idDeadKeys, idEncodingOverflow, idPiledUpWork, idRetention)
			findings = append(findings, finding)
		}
	}
	p.reportWorst(findings)
}

// danglingFinding keeps to the ids that should go with their keys, unless the others fill the server.
func danglingFinding(p *pass, l measure.Listing) diagnose.Finding {
	sure := l.Only(func(r diagnose.Reference) bool { return shouldBeInStep(p, l, r) })
	if !l.Tested() {
		return suspectedDangling(p, sure)
	}
	finding, all := testedDangling(p, sure), testedDangling(p, l)
	if all.Bytes.Value > finding.Bytes.Value && fillsServer(p, all) {
		all.Evidence = append(all.Evidence, "If the ids name rows that are kept elsewhere, or record what has been done, they are not dead and must not be pruned.")
		return all
	}
	return finding
}

// shouldBeInStep reports whether an id is of no use once its key has gone. Other ids can be meant to
// outlive it: those of a customer's orders, of which a few are cached, or of the messages already handled.
func shouldBeInStep(p *pass, l measure.Listing, r diagnose.Reference) bool {
	if library.NamesRecord(r.Link.Collections) {
		return false
	}
	return r.Link.WholeNames() && r.Tested > 0 || r.Kinship == diagnose.ListsAll || r.Kinship == diagnose.ListsRelated && p.IsState(l.Family)
}

// fillsServer reports whether the finding's collections are why the server is running out of room.
func fillsServer(p *pass, finding diagnose.Finding) bool {
	return p.Fullness().Value >= p.Threshold(workFullness) && p.ShareOfUsed(finding.Bytes.Value) >= p.Threshold(threshold.CauseShare) &&
		!slices.ContainsFunc(finding.Families, func(pattern string) bool {
			f := p.Keyspace.Family(pattern)
			return f == nil || evictsInTime(p, f)
		})
}

func testedDangling(p *pass, l measure.Listing) diagnose.Finding {
	l = l.Only(func(r diagnose.Reference) bool { return measure.Ratio(r.Gone, r.Members) >= p.Threshold(danglingShare) })
	if len(l.References) == 0 {
		return diagnose.Finding{}
	}
	var gone diagnose.Tally
	var tested int64
	var prune []diagnose.Change
	for _, r := range l.References {
		gone, tested = gone.Plus(diagnose.Tally{Keys: r.Gone, Bytes: r.GoneBytes()}), tested+r.Tested
		change := diagnose.Change{Kind: diagnose.PruneMembers, Pattern: r.Link.Collections, Link: r.Link, Removes: diagnose.PresumedDead}
		// Elsewhere a member may stand for more than its key: a thing to rebuild, or a record of it.
		// And its key may be on another server: an application that shards its keys itself leaves each
		// server any share of them. Only a cluster says where a key belongs.
		if !p.Source.Cluster {
			change.Provided = fmt.Sprintf("no other server holds keys that %s lists, and an id whose key is gone is no longer needed", units.Name(r.Link.Collections))
		} else if r.Link.WholeNames() && r.Kinship == diagnose.ListsAll && r.Type != "hash" && r.Found > 0 && shouldBeInStep(p, l, r) {
			change.Removes = diagnose.ProvedDead
		}
		if !r.Scattered {
			prune = append(prune, change)
		}
	}
	share := units.Percent(measure.Ratio(gone.Keys, l.Members().Keys))
	// A sample cannot show that every one has gone.
	if gone.Keys >= l.Members().Keys && tested < l.Members().Keys {
		share = "Nearly all"
	}
	return diagnose.Finding{
		Title: fmt.Sprintf("%s of the ids in %s name keys that are gone", share, describeCollections(l)),
		Bytes: diagnose.Known(gone.Bytes), Families: l.Collections(),
		Evidence: []string{
			fmt.Sprintf("They list keys of %s. About %s of their %s name none, and hold %s (%s tested).", units.Name(l.References[0].Link.Keys),
				units.Count(gone.Keys), units.Plural(l.Members().Keys, "id"), units.Bytes(gone.Bytes), units.Count(tested)),
			whyIDsStay(l),
		},
		Fixes: []diagnose.Fix{p.fix.Of(prune...), keepIndexInStep(p, l), raiseIfFull(p)},
	}
}

// suspectedDangling goes by counts alone. Each key can be in several collections, so it takes many ids for each.
func suspectedDangling(p *pass, l measure.Listing) diagnose.Finding {
	if len(l.References) == 0 || !p.Keyspace.AllNamesSeen && l.Family.Sampled < 10 {
		return diagnose.Finding{}
	}
	members, keys := l.Members(), int64(0)
	for _, pattern := range l.References[0].Families {
		if f := p.Keyspace.Family(pattern); f != nil {
			keys += f.Keys.High
		}
	}
	keys = int64(float64(keys) * p.Spread(l.References[0]))
	var collections int64
	for _, pattern := range l.Collections() {
		if f := p.Keyspace.Family(pattern); f != nil {
			collections += f.Keys.Value
		}
	}
	// No key is listed twice in one collection.
	perKey := min(p.Threshold(danglingPerKey), float64(collections)/(1-p.Threshold(danglingShare)))
	if measure.Ratio(members.Keys, keys) < perKey {
		return diagnose.Finding{}
	}
	return diagnose.Finding{
		Title: fmt.Sprintf("Most ids in %s seem to name keys that are gone", describeCollections(l)),
		Bytes: diagnose.Known(int64(float64(members.Bytes) * (1 - measure.Ratio(keys, members.Keys)))), Families: l.Collections(),
		Evidence: []string{
			fmt.Sprintf("By their names and sizes they list keys of %s. They hold about %s in %s, and there are only %s%s.",
				units.Name(l.Family.Pattern), units.Plural(members.Keys, "id"), units.Bytes(members.Bytes), units.Plural(keys, "such key"),
				prose.When(l.Scattered(), ", if each shard has its share")),
			whyIDsStay(l), notTested,
		},
		Fixes: []diagnose.Fix{testMembers(p), keepIndexInStep(p, l), raiseIfFull(p)},
	}
}

func whyIDsStay(l measure.Listing) string {
	if measure.TTLBytes(l.Family) > measure.NoTTLBytes(l.Family) {
		return "The keys expire, but nothing takes their ids out of the collections."
	}
	return "The keys are deleted or evicted, but nothing takes their ids out of the collections."
}

func keepIndexInStep(p *pass, l measure.Listing) diagnose.Fix {
	return p.fix.ByHand("Have the application prune "+describeCollections(l),
		"Run the library's own pruning task on a schedule, or take an id out wherever its key is deleted. Do not delete or expire the collections whole: the live keys in them could no longer be found.")
}
