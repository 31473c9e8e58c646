package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/plan"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

const limitSetting, policySetting = "maxmemory", "maxmemory-policy"

// settingChange is one setting on one server. It is journaled before it is made, and again after.
type settingChange struct {
	Address string `json:"address"`
	RunID   string `json:"run_id"`
	Name    string `json:"name"`
	Old     string `json:"old"`
	New     string `json:"new"`
	// Used is the server's memory at the time.
	Used   int64 `json:"used"`
	Made   bool  `json:"made,omitempty"`
	Undone bool  `json:"undone,omitempty"`
}

func (s settingChange) isFor(n *node, name string) bool {
	return s.Name == name && (s.RunID != "" && s.RunID == n.info["run_id"] || s.Address == n.target.URL())
}

func (j *journal) takeSetting(s settingChange) {
	if i := slices.IndexFunc(j.settings, func(own settingChange) bool { return own.Address == s.Address && own.Name == s.Name }); i >= 0 {
		j.settings[i] = s
	} else {
		j.settings = append(j.settings, s)
	}
}

func (r *run) settingChanges() []plan.Change {
	return slices.DeleteFunc(slices.Clone(r.plan.Changes), func(c plan.Change) bool { return c.Kind != diagnose.SetSetting })
}

// isOn reports whether a change is for a primary's shard.
func (r *run) isOn(c plan.Change, g *group, primary *node) bool {
	if c.Node == "" {
		return true
	}
	at := r.plan.Server.Node(c.Node)
	if g.slots == nil {
		return slices.Index(r.groups, g) == at
	}
	member := g.view.Find(r.plan.Server.Nodes[at].ClusterID)
	return member != nil && cmp.Or(member.Primary, member.ID) == primary.clusterID
}

// eachServer visits each primary and its replicas, with the settings that are for them. Settings do not
// replicate, and a failover would otherwise undo them.
func (r *run) eachServer(ctx context.Context, missed func(error), visit func(n *node, changes []plan.Change) error) error {
	for _, g := range r.groups {
		for _, primary := range g.primaries {
			changes := slices.DeleteFunc(r.settingChanges(), func(c plan.Change) bool { return !r.isOn(c, g, primary) })
			if len(changes) == 0 {
				continue
			}
			if err := visit(primary, changes); err != nil {
				return err
			}
			if changes = slices.DeleteFunc(changes, func(c plan.Change) bool { return len(c.Instead) > 0 }); len(changes) == 0 {
				continue
			}
			for _, target := range g.replicasOf(primary) {
				replica, err := dial(ctx, target)
				if err == nil {
					// An address that a replica announces can be somebody else's from here.
					if err = fmt.Errorf("%s: is not that replica", target); replica.info["master_replid"] == primary.info["master_replid"] {
						err = visit(replica, changes)
					}
					replica.close()
				}
				if err != nil {
					missed(err)
				}
			}
		}
	}
	return nil
}

// setting reads the limit and the policy from INFO, which a server that refuses CONFIG also answers.
func (n *node) setting(name string) (string, error) {
	if field := strings.ReplaceAll(name, "-", "_"); (name == limitSetting || name == policySetting) && n.info.Has(field) {
		return n.info[field], nil
	}
	reply, err := n.do("CONFIG", "GET", name).StringSlice()
	if err == nil && len(reply) != 2 {
		err = fmt.Errorf("%s: has no setting %s", n.target, name)
	}
	if err != nil {
		return "", err
	}
	return reply[1], nil
}

// holds reports whether a value, as the server spells it, is the one wanted, or has it among others of its kind.
func holds(value, wanted string) bool {
	normal := func(text string) string {
		words := strings.Fields(strings.ReplaceAll(strings.ToLower(text), "replica", "slave"))
		for i, word := range words {
			if bytes, err := units.ParseBytes(word); err == nil {
				words[i] = strconv.FormatInt(bytes, 10)
			}
		}
		return " " + strings.Join(words, " ") + " "
	}
	return strings.Contains(normal(value), normal(wanted))
}

// inPlace allows for a hosted service, whose limit follows from the size that was chosen.
func inPlace(c plan.Change, value string) bool {
	have, _ := units.ParseBytes(value)
	wanted, _ := units.ParseBytes(c.Value)
	before, _ := units.ParseBytes(c.From)
	return holds(value, c.Value) || len(c.Instead) > 0 && c.Setting == limitSetting && wanted > before && have >= wanted
}

// checkSettings describes the settings that are yet to be changed, and fails if one cannot or must not be.
func (r *run) checkSettings(ctx context.Context) (lines []string, err error) {
	missed := func(err error) { lines = append(lines, replicaMissed(err)) }
	err = r.eachServer(ctx, missed, func(n *node, changes []plan.Change) error {
		for _, c := range changes {
			value, err := n.setting(c.Setting)
			if err == nil && inPlace(c, value) || r.wasMade(n, c.Setting) {
				continue
			}
			if len(c.Instead) > 0 {
				return &Hosted{c.Setting, c.Instead}
			}
			if !mayPass(err) {
				err = cmp.Or(probe(ctx, n.target, [][]any{{"CONFIG", "SET", c.Setting, c.Value}}), err)
			}
			if _, denied := errors.AsType[*missingPermission](err); denied && n.isPrimary() {
				if way := r.WayToSet(n.target, c.Setting, c.Value); len(way) > 0 {
					return &Hosted{c.Setting, way}
				}
			}
			if err == nil && n.isPrimary() {
				err = r.checkSetting(n, c, value, changes)
			}
			if err != nil {
				return err
			}
			lines = append(lines, fmt.Sprintf("Set %s to %s on %s (now %s)", c.Setting, units.Name(c.Value), n.target, shown(c.Setting, value)))
		}
		return nil
	})
	return lines, err
}

func replicaMissed(err error) string {
	return fmt.Sprintf("A replica keeps its settings, so change them there yourself (%v)", err)
}

func shown(setting, value string) string {
	if bytes, err := strconv.ParseInt(value, 10, 64); err == nil && bytes > 0 && setting == limitSetting {
		return units.Bytes(bytes)
	}
	return units.Name(value)
}

// Hosted is the error for a setting that only the hosting service can change.
type Hosted struct {
	Setting string
	// Way holds the service's commands, or the steps in its console.
	Way []string
}

func (h *Hosted) Error() string {
	return "CONFIG cannot change " + h.Setting + " on this service; change it the service's way, as shown"
}

func (r *run) wasMade(n *node, name string) bool {
	return r.journal != nil && slices.ContainsFunc(r.journal.settings, func(s settingChange) bool { return s.isFor(n, name) && s.Made })
}

func (r *run) checkSetting(n *node, c plan.Change, value string, all []plan.Change) error {
	// After a failover, the setting that was planned from is another server's.
	planned := slices.ContainsFunc(r.plan.Server.Nodes, func(p plan.Node) bool { return p.RunID == n.info["run_id"] })
	if c.From != "" && planned && !holds(value, c.From) {
		return fmt.Errorf("%s: %s is %s, and was %s when the plan was made; make a new plan", n.target, c.Setting, shown(c.Setting, value), shown(c.Setting, c.From))
	}
	before := n.info.Int("maxmemory")
	limit, policy := before, n.policy()
	for _, other := range all {
		switch other.Setting {
		case limitSetting:
			limit, _ = units.ParseBytes(other.Value)
		case policySetting:
			policy = diagnose.Policy(strings.ToLower(other.Value))
		}
	}
	if c.Setting != limitSetting || limit == 0 || limit >= n.used() || before != 0 && limit >= before || r.PastLimit {
		return nil
	}
	// A plan that lowers the limit names all that the policy can evict.
	if _, withTTL := n.keyCounts(); (policy.AllKeys() || policy.Volatile() && withTTL > 0) && len(r.plan.Loses) > 0 {
		return nil
	}
	return fmt.Errorf("%s: uses %s, so a maxmemory of %s would refuse writes or evict keys that the plan does not name; make a new plan, or accept that with --past-limit",
		n.target, units.Bytes(n.used()), units.Bytes(limit))
}

// applySettings makes the changes that the test picks.
func (r *run) applySettings(ctx context.Context, picks func(*node, plan.Change) bool, missed func(error)) error {
	return r.eachServer(ctx, missed, func(n *node, changes []plan.Change) error {
		// A limit that rises goes before a policy that could evict, and one that falls after it.
		slices.SortStableFunc(changes, func(a, b plan.Change) int { return cmp.Compare(turnOf(n, a), turnOf(n, b)) })
		for _, c := range changes {
			if len(c.Instead) > 0 || r.wasMade(n, c.Setting) || !picks(n, c) {
				continue
			}
			if err := r.applySetting(n, c); err != nil {
				return err
			}
		}
		return nil
	})
}

func turnOf(n *node, c plan.Change) int {
	limit, _ := units.ParseBytes(c.Value)
	switch before := n.info.Int("maxmemory"); {
	case c.Setting != limitSetting:
		return 0
	case limit == 0 || before != 0 && limit >= before:
		return -1
	}
	return 1
}

func (r *run) applySetting(n *node, c plan.Change) error {
	old, err := n.setting(c.Setting)
	if err != nil {
		return err
	}
	s := settingChange{Address: n.target.URL(), RunID: n.info["run_id"], Name: c.Setting, Old: old, New: c.Value, Used: n.used()}
	if i := slices.IndexFunc(r.journal.settings, func(s settingChange) bool { return s.isFor(n, c.Setting) }); holds(old, c.Value) {
		if i < 0 {
			return nil
		}
		s = r.journal.settings[i]
	} else {
		if err := r.journal.note(settingRecord, s); err != nil {
			return err
		}
		if err := r.journal.sync(); err != nil {
			return err
		}
		if err := n.do("CONFIG", "SET", c.Setting, c.Value).Err(); err != nil {
			return err
		}
	}
	// Undo compares the whole value, as the server spells it.
	if err := n.refresh(); err != nil {
		return err
	}
	if s.New, err = n.setting(c.Setting); err != nil {
		return err
	}
	s.Made = true
	return r.journal.note(settingRecord, s)
}

// undoSettings puts back those that the test picks, unless they have been changed again.
func (u *undoing) undoSettings(ctx context.Context, picks func(settingChange) bool) error {
	return u.eachServer(ctx, func(error) {}, func(n *node, _ []plan.Change) error {
		for _, s := range slices.Backward(slices.Clone(u.journal.settings)) {
			if s.Undone || !s.isFor(n, s.Name) || !picks(s) {
				continue
			}
			value, err := n.setting(s.Name)
			if err != nil {
				return err
			}
			// Our own connections and the server's tables move its memory by about this much.
			limit, _ := units.ParseBytes(s.Old)
			grown := s.Name == limitSetting && limit > 0 && n.used() > limit && n.used() > s.Used+s.Used/100+256<<10
			switch {
			case value == s.Old:
			case !holds(value, s.New):
				u.lose("Settings that have been changed again since", s.Name+" on "+n.target.String())
			case grown && !u.PastLimit:
				return fmt.Errorf("%s: %w: it uses %s now, so going back to %s would evict keys or refuse writes; free some memory, or accept that with --past-limit",
					n.target, errNoRoom, units.Bytes(n.used()), units.Bytes(limit))
			default:
				if err := n.do("CONFIG", "SET", s.Name, s.Old).Err(); err != nil {
					return err
				}
				u.restored("setting", 1)
			}
			s.Undone = true
			if err := cmp.Or(u.journal.note(settingRecord, s), n.refresh()); err != nil {
				return err
			}
		}
		return nil
	})
}
