package recording

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// dated is evidence with the time at which it was recorded.
type dated struct {
	*diagnose.Evidence
	at time.Time
}

// around returns a track's records of one kind on either side of the moment, the earlier first.
func (x *index) around(kind kind, track int) (found []dated, err error) {
	for _, side := range []map[series]head{x.before, x.after} {
		h := side[series{kind, track}]
		e, err := load[diagnose.Evidence](x.contents, h)
		if err != nil {
			return nil, err
		}
		if e != nil {
			found = append(found, dated{e, h.at})
		}
	}
	return found, nil
}

// evidence returns what was known of a member at the moment, or nil if it had only just been found.
func (x *index) evidence(member Member, readings diagnose.Series, request source.Request) (*diagnose.Evidence, error) {
	states, err := x.around(kindState, member.Track)
	if len(states) == 0 {
		return nil, err
	}
	looks, err := x.around(kindLook, member.Track)
	if err != nil {
		return nil, err
	}
	state := states[0]
	if state.Unreachable != "" && !state.at.After(x.at) && (len(readings) == 0 || state.at.After(readings[len(readings)-1].At)) {
		state.Shard = member.Shard
		return state.Evidence, nil
	}
	if state.Unreachable != "" {
		// Thinning has taken the state with which the server came back.
		others := slices.DeleteFunc(slices.Concat(looks, states), func(d dated) bool { return d.Unreachable != "" })
		if len(others) == 0 {
			return nil, nil
		}
		state = slices.MinFunc(others, x.nearer)
	}
	e := x.combine(state, looks, request.AtExactly && request.At != "")
	if next := states[len(states)-1]; request.At == "" && next.Unreachable != "" {
		e.Notes = append(e.Notes, fmt.Sprintf("%s stopped answering at %s, and had not come back when the recording ended (%s). These are its last figures.", e.Source.Name, stamp(next.at), next.Unreachable))
		if len(readings) > 0 {
			readings[len(readings)-1].WentSilent = true
		}
	}
	e.Readings, e.Shard.ID, e.Shard.Slots = readings, member.Shard.ID, member.Shard.Slots
	return e, nil
}

func (x *index) nearer(a, b dated) int {
	return cmp.Compare(a.at.Sub(x.at).Abs(), b.at.Sub(x.at).Abs())
}

// combine gives a state the keys of a look that fits it. Where none does, their sum would not be the
// memory in use, so it is either the figures of the moment or the keys.
func (x *index) combine(state dated, looks []dated, exactly bool) *diagnose.Evidence {
	const notable = 5 * time.Minute
	slices.SortStableFunc(looks, x.nearer)
	if len(looks) == 0 {
		return Combine(state.Evidence, nil)
	}
	if i := slices.IndexFunc(looks, func(look dated) bool { return !Differ(state.Evidence, look.Evidence, Tolerance) }); i >= 0 {
		e := Combine(state.Evidence, looks[i].Evidence)
		if x.at.Sub(state.at).Abs() > time.Minute {
			e.Notes = append(e.Notes, "This part of the recording is thinned: the figures are those of "+stamp(state.at)+".")
		}
		if apart := state.at.Sub(looks[i].at).Abs(); e.Keyspace != nil && (apart > notable || Differ(state.Evidence, looks[i].Evidence, Tolerance/5)) {
			e.Notes = append(e.Notes, fmt.Sprintf("The keys were sampled at %s, %s from the other figures.", stamp(looks[i].at), units.Duration(apart)))
		}
		return e
	}
	nearest := looks[0]
	if !exactly && nearest.Keyspace != nil {
		e := WithTraffic(nearest.Evidence, state.Evidence)
		e.Notes = append(e.Notes, fmt.Sprintf("The data was changing, so the figures are those of the nearest sample of keys, at %s. At %s used_memory was %s.",
			stamp(nearest.at), stamp(state.at), units.Bytes(state.Memory.Used.Value)))
		return e
	}
	e := Combine(state.Evidence, nearest.Evidence)
	if e.Memory.KeyTables = state.Memory.KeyTables; e.Keyspace != nil {
		var times []string
		for _, look := range looks {
			times = append(times, "'"+stamp(look.at)+"'")
		}
		slices.Sort(times)
		e.Keyspace, e.Footprint = nil, diagnose.Footprint{}
		e.Lack(diagnose.NeedKeys, "the keys were changing at that moment; --at "+strings.Join(times, " or ")+" has a sample of them")
	}
	return e
}
