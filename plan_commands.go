package rmemdiag

import (
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/shell"
)

// anyServer is for the user to fill in, where the source does not say which server it is of.
const anyServer = "YOUR_SERVER"

// offerPlans gives each fix that changes keys the lines that make its plan and apply it. The verdicts must be final.
func (j *job) offerPlans(o origin, report *diagnose.Report) {
	offer := func(r *diagnose.Report, f *diagnose.Finding, own origin) {
		e := r.NodeOf(f).Evidence
		f.Fixes = slices.Clone(f.Fixes)
		for i := range f.Fixes {
			fix := &f.Fixes[i]
			switch {
			case !fix.NeedsPlan():
			case fix.Verdict == diagnose.Unsafe:
				// rmemfix would refuse it.
				fix.Commands, fix.DryRun = nil, nil
			case e.Source.Redaction != "":
				fix.Commands, fix.DryRun = nil, nil
				fix.Advice = append(slices.Clip(fix.Advice), "These names are redacted: check the server itself for the commands.")
			default:
				path := planName(fix, report.Evidence, e, report.Unrelated)
				addressed := e.Source.Kind != diagnose.SourceInfo && e.Source.Kind != diagnose.SourceDemo && len(e.Source.ClientArgs) > 0
				save, apply := j.checkCommand(own)+" "+shell.Words("--fix", fix.ID(), "--plan", path), own.applyCommand(path, addressed)
				fix.Commands, fix.DryRun = []string{save, apply}, []string{save, apply + " --dry-run"}
			}
		}
	}
	for _, r := range append(slices.Clip(report.Nodes), report) {
		for i := range r.Findings {
			f := &r.Findings[i]
			own := o.of(report, f)
			if r != report && report.Unrelated {
				own = o.only(r.Evidence.Source.Snapshot).only(r.Evidence.Source.Name)
			}
			offer(r, f, own)
		}
	}
	for i := range report.Waived {
		// A check finds no fix of a finding that it sets aside.
		f := &report.Waived[i].Finding
		f.Fixes = slices.Clone(f.Fixes)
		for j := range f.Fixes {
			if f.Fixes[j].NeedsPlan() {
				f.Fixes[j].Commands, f.Fixes[j].DryRun = nil, nil
			}
		}
	}
}

// planName differs between servers and between fixes, so that one plan is not taken for another.
func planName(fix *diagnose.Fix, whole, node *diagnose.Evidence, unrelated bool) string {
	if unrelated {
		whole = node
	}
	sum := fnv.New32a()
	_, _ = fmt.Fprint(sum, whole.Source.Name, fix.ID())
	return fmt.Sprintf("fix-%06x.json", sum.Sum32()>>8)
}

// of narrows the origin to a finding's own server, if the report is on separate ones.
func (o origin) of(report *diagnose.Report, f *diagnose.Finding) origin {
	if source := report.NodeOf(f).Evidence.Source; report.Unrelated {
		return o.only(source.Snapshot).only(source.Name)
	}
	return o
}

// checkCommand runs this check again, with all the flags that bear on its findings.
func (j *job) checkCommand(o origin) string {
	o.parts = slices.Clone(o.parts)
	for i := range o.parts {
		// A plan is for every shard.
		o.parts[i].flags = without(o.parts[i].flags, "--one-node")
	}
	line, named := strings.CutPrefix(o.keysCommand(), "rmemdiag keys")
	if !named {
		line = " " + anyServer
	}
	var words []string
	add := func(given bool, more ...string) {
		if given {
			words = append(words, more...)
		}
	}
	for _, pair := range j.assume {
		name, _, _ := strings.Cut(pair, "=")
		add(named || name == "cache" || name == "must-keep", "--assume", pair)
	}
	for _, pair := range j.replay.Workload {
		add(true, "--workload", pair)
	}
	add(j.sampling.ReadMembers && (!named || !slices.Contains(o.flags, "--read-members")), "--read-members")
	add(named, o.checkFlags...)
	add(j.sampling.Full, "--full")
	add(j.sampling.Budget != DefaultBudget, "--budget", j.sampling.Budget.String())
	add(j.sampling.Observe != DefaultObserve, "--observe", j.sampling.Observe.String())
	add(j.sampling.Seed != 0, "--seed", fmt.Sprint(j.sampling.Seed))
	add(j.replay.Horizon != 0, "--for", j.replay.Horizon.String())
	add(j.noReplays, "--no-simulate")
	line = strings.TrimSpace("rmemdiag check" + line + " " + shell.Words(words...))
	if j.baseline != nil && len(j.baseline.origin.parts) == 1 && j.baseline.origin.parts[0].argument != "" {
		line += " --baseline " + j.baseline.origin.parts[0].argument
	}
	return line
}

// applyCommand names the servers as the check did. addressed says that the plan knows where they are.
func (o origin) applyCommand(path string, addressed bool) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	line := "rmemfix apply " + shell.Words(path)
	var flags []string
	servers := slices.DeleteFunc(slices.Clone(o.parts), func(part originPart) bool {
		return !strings.Contains(part.argument, "://") && part.argument != `"$REDIS_URL"`
	})
	for _, part := range servers {
		if line += " " + part.argument; len(part.flags) > len(flags) {
			flags = part.flags
		}
	}
	if len(servers) == 0 && !addressed {
		line += " " + anyServer
	}
	flags = without(without(flags, "--one-node"), "--prefer-replica")
	if file := flagValue(o.flags, "--password-file"); file != "" {
		flags = append(flags, "--password-file", file)
	}
	return strings.TrimSpace(line + " " + shell.Words(flags...))
}

func without(words []string, flag string) []string {
	return slices.DeleteFunc(slices.Clone(words), func(word string) bool { return word == flag })
}

func flagValue(words []string, flag string) string {
	if i := slices.Index(words, flag); i >= 0 && i+1 < len(words) {
		return words[i+1]
	}
	return ""
}
