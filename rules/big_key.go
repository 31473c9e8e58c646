package rules

import (
	"fmt"
	"slices"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/units"
	"github.com/rmemdiag/rmemdiag/rules/internal/measure"
	"github.com/rmemdiag/rmemdiag/rules/internal/prose"
	"github.com/rmemdiag/rmemdiag/rules/internal/threshold"
)

const idBigKey = "big-key"

func init() {
	register(rule{
		id: idBigKey, topic: diagnose.TopicDeletion, triage: true, run: checkBigKey,
		summary: "Keys large enough to block the server or dominate it",
	})
}

var (
	bigKeyBytes      = threshold.New("big-key.bytes", 8*mib, Bytes, "the size from which a key is worth a line")
	bigQueueBytes    = threshold.New("big-key.queue-bytes", 64*mib, Bytes, "the size below which a queue or other must-keep key is no warning until the server is nearly full")
	blockingBytes    = threshold.New("big-key.blocking-bytes", 512*mib, Bytes, "the size from which a key is a warning on any server")
	blockingElements = threshold.New("big-key.blocking-elements", 5_000_000, Number, "the elements from which a key is a warning on any server")
)

func checkBigKey(p *pass) {
	if p.Keyspace == nil {
		checkUnseenBigKeys(p)
		return
	}
	var big []*diagnose.Key
	var total int64
	for i := range p.Keyspace.Biggest {
		k := &p.Keyspace.Biggest[i]
		if !k.Expired() && isBig(p, k.Bytes, p.Used()) {
			big, total = append(big, k), total+k.Bytes
		}
	}
	if reason := whyBigKeysMayHide(p); reason != "" {
		p.Skip(reason)
	}
	if len(big) == 0 {
		return
	}

	finding := diagnose.Finding{Severity: diagnose.Info, Title: units.Name(big[0].Name) + " holds " + units.Bytes(big[0].Bytes)}
	// A few unrelated large keys are not one cause, so the heaviest key or family sets the severity.
	heaviest := big[0].Bytes
	for _, k := range big {
		finding.Keys = append(finding.Keys, k.Name)
		if blocksServer(p, k.Type, k.Bytes, k.Elements.Value) {
			finding.Severity = diagnose.Warning
		}
		f := p.Keyspace.FamilyOf(k.Name)
		if f == nil || slices.Contains(finding.Families, f.Pattern) {
			continue
		}
		finding.Families = append(finding.Families, f.Pattern)
		if all := f.Sizes.AtLeast(int64(p.Threshold(bigKeyBytes))); all.Keys > 1 && all.Bytes > heaviest {
			heaviest = all.Bytes
			finding.Title = fmt.Sprintf("%s of %s hold %s", units.Plural(all.Keys, "big key"), units.Name(f.Pattern), units.Bytes(all.Bytes))
		}
	}
	if p.Fullness().Value >= p.Threshold(threshold.NearlyFull) || p.Reaches(heaviest, warningSizeOf(p, big[0])) {
		finding.Severity = max(finding.Severity, p.SeverityOf(heaviest))
	}
	finding.Bytes = diagnose.Known(max(total, heaviest))
	finding.Evidence, finding.Fixes = describeBigKeys(p, big), bigKeyFixes(p, big[0])
	finding.Explains = []string{idColdKeys}
	if p.ShareOfUsed(heaviest) >= p.Threshold(threshold.CauseShare) {
		finding.Explains = append(finding.Explains, idMemoryFull, idEvictionPressure)
	}
	p.Report(finding)
}

// isBig reports whether a key is large in itself, or dominates the whole.
func isBig(p *pass, bytes, whole int64) bool {
	return p.Reaches(bytes, bigKeyBytes) || p.Reaches(bytes, threshold.InfoBytes) && measure.Ratio(bytes, whole) >= p.Threshold(threshold.CauseShare)
}

func blocksServer(p *pass, keyType string, bytes, elements int64) bool {
	return p.Reaches(bytes, blockingBytes) || keyType != "string" && p.Reaches(elements, blockingElements)
}

// whyBigKeysMayHide is empty when the keys that were measured leave no room for a big one.
func whyBigKeysMayHide(p *pass) string {
	k, unexplained := p.Keyspace, p.Ledger.Bytes(diagnose.RowUnexplained)
	roomForOne := p.Reaches(unexplained, bigKeyBytes) && p.ShareOfUsed(unexplained) >= p.Threshold(unexplainedShare) ||
		p.Reaches(unexplained, threshold.InfoBytes) && p.ShareOfUsed(unexplained) >= p.Threshold(threshold.CauseShare)
	switch {
	case k.SizesGuessed:
		return "the sizes of single keys are unknown"
	case k.Exact || k.AllSized || !roomForOne && !k.SearchCutShort:
		return ""
	case k.HiddenKeys > 0:
		return "some keys are barred to this user, and memory is unaccounted for"
	}
	return "the search ended with memory unaccounted for: run with --full or a larger --budget"
}

// warningSizeOf is the size below which a key's share of a server with room is no reason to warn.
func warningSizeOf(p *pass, k *diagnose.Key) threshold.Threshold {
	if f := p.Keyspace.FamilyOf(k.Name); f != nil {
		if _, kept := p.KeptAs(f); kept {
			return bigQueueBytes
		}
	}
	return bigKeyBytes
}

func describeBigKeys(p *pass, big []*diagnose.Key) []string {
	const most = 5
	k := big[0]
	var others []string
	for _, other := range big[1:min(len(big), most)] {
		others = append(others, prose.Key(other))
	}
	return []string{
		fmt.Sprintf("%s is %s of used memory. Reading, deleting or expiring it in one go holds up every other client.", prose.Key(k), units.Percent(p.ShareOfUsed(k.Bytes))),
		prose.When(len(others) > 0, "Also large: "+prose.Join("; ", others...)+prose.When(len(big) > most, "; and more, which rmemdiag keys lists")+"."),
		prose.When(k.HasTTL() && k.Type != "string", "Its TTL proves nothing: one that every write renews never ends."),
	}
}

// shrinking says how a value of each type is kept small.
var shrinking = map[string]string{
	"string": "Split the value, compress it, or keep it in object storage.",
	"list":   "Have the writer cap it with LTRIM, or repair whatever should be consuming it.",
	"set":    "Remove dead members in steps with SSCAN and SREM, or spread them over many keys.",
	"hash":   "Remove dead fields in steps with HSCAN and HDEL, or spread them over many keys.",
	"zset":   "Remove old members in steps with ZREMRANGEBYSCORE or ZREMRANGEBYRANK, and have the writer do the same.",
	"stream": "Trim the entries that every group has acknowledged, with XTRIM MINID.",
}

func trimOrSplit(p *pass, k *diagnose.Key, caveat string) diagnose.Fix {
	return p.fix.ByHand("Trim or split "+units.Name(k.Name), shrinking[k.Type], caveat)
}

func bigKeyFixes(p *pass, k *diagnose.Key) []diagnose.Fix {
	fixes := []diagnose.Fix{trimOrSplit(p, k, ""), p.fix.DeleteKey(k)}
	if f := p.Keyspace.FamilyOf(k.Name); f != nil {
		if drain := drainFix(p, f); possible(drain) {
			fixes = []diagnose.Fix{drain}
		} else if f.Sizes.AtLeast(int64(p.Threshold(bigKeyBytes))).Keys > max(f.Keys.Value/2, 1) {
			fixes = append(fixes, p.fix.DeleteFamily(f))
		}
	}
	if lazy := p.Settings.LazyExpire; k.HasTTL() && k.Type != "string" && lazy.Known && !lazy.Value {
		fixes = append(fixes, p.fix.Set("lazyfree-lazy-expire", "yes", "Large values that expire are freed in the background, a moment later."))
	}
	if p.RefusesWrites() {
		fixes = slices.Insert(fixes, 0, p.fix.RaiseLimit())
	}
	return fixes
}
