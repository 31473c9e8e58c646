package recorder

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
	"github.com/rmemdiag/rmemdiag/internal/source/live"
	"github.com/rmemdiag/rmemdiag/internal/source/recording"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// membership is who is being followed.
type membership struct {
	members *fleet.Members
	roster  *recording.Roster
	// nextTrack is the number of the next track to begin.
	nextTrack int
	// found is when the servers were last looked for, and resharded when their slots last changed.
	found, resharded time.Time
	finding          bool
}

// pastOfEach is how many readings of each track are held in memory, for findings and the forecast.
func pastOfEach(tracks int) int { return min(max(4500/tracks, 100), 1500) }

// begin follows the members, and goes on with the tracks of an earlier recording of them.
func (r *recorder) begin(ctx context.Context, members *fleet.Members) error {
	earlier, readings, err := r.file.Earlier(ctx, pastOfEach(len(members.Servers))*3/4)
	if err != nil {
		return fmt.Errorf("%s: %w", r.Path, err)
	}
	if earlier != nil {
		if err := r.checkSame(earlier, r.newRoster(members)); err != nil {
			return err
		}
		r.roster, r.nextTrack = earlier, r.file.NextTrack()
		for _, member := range earlier.Members {
			t, own := r.newTrack(member, len(members.Servers)), readings[member.Track]
			for i := range own {
				var flags recording.Flags
				if own.GapBefore(i) {
					flags = recording.AfterGap
				}
				t.past.Add(own[i], flags)
			}
			t.recent = slices.Clone(own[max(len(own)-1, 0):])
			r.tracks = append(r.tracks, t)
		}
	}
	r.follow(members)
	return r.file.Err()
}

func (r *recorder) checkSame(earlier, now *recording.Roster) error {
	if earlier.Redaction() != now.Redaction() {
		return fmt.Errorf("%s was not redacted in the same way, so it cannot be added to; choose another --output", r.Path)
	}
	for _, m := range now.Members {
		if slices.ContainsFunc(earlier.Members, func(old recording.Member) bool { return isSameServer(old, m) }) {
			return nil
		}
	}
	if slices.Equal(earlier.Named, now.Named) {
		return nil
	}
	return fmt.Errorf("%s is a recording of %s, so it cannot be added to; choose another --output", r.Path, strings.Join(earlier.Named, ", "))
}

func isSameServer(a, b recording.Member) bool {
	return a.Source.Name == b.Source.Name || a.Shard.ID != "" && a.Shard.ID == b.Shard.ID
}

func (r *recorder) newTrack(member recording.Member, tracks int) *track {
	t := &track{Member: member, past: recording.Past{Most: pastOfEach(tracks)}}
	t.counts, t.noted = map[diagnose.EventKind]int64{}, map[diagnose.EventKind]time.Time{}
	if sampling := r.Request.Sampling; sampling.Budget > 0 {
		t.panel = live.NewPanel(live.PanelOptions{Patterns: r.Request.Patterns, Seed: sampling.Seed, Turn: &r.drawing})
	}
	return t
}

// newRoster lists the members, not yet numbered.
func (r *recorder) newRoster(members *fleet.Members) *recording.Roster {
	roster := &recording.Roster{Named: slices.Clone(members.Named), Unrelated: members.Unrelated && !r.Request.Shards}
	for _, server := range members.Servers {
		m := recording.Member{Source: server.Source, Shard: server.Shard}
		if len(server.Slots) > 0 {
			m.Slot = server.Slots[len(server.Slots)/2]
		}
		roster.Members = append(roster.Members, m)
	}
	if r.Redactor != nil {
		roster.Hide(r.Redactor)
	}
	return roster
}

// findMembersIfDue asks the cluster or the Sentinels who holds the data, and more often while that is in doubt.
func (r *recorder) findMembersIfDue() {
	const usually, inDoubt = 5 * time.Second, time.Second
	every := usually
	for _, t := range r.tracks {
		if t.down != nil || t.state != nil && t.state.Replication.IsReplica() || r.ticked.Sub(t.stirred) < usually {
			every = inDoubt
		}
	}
	if r.members.Fixed || r.ending || r.finding || r.ticked.Sub(r.found) < every*9/10 {
		return
	}
	r.finding = true
	before := r.members
	r.spawn(func() func() {
		members, err := r.servers.Members(r.work, before)
		return func() {
			// Whatever keeps the servers from being found shows on their own tracks.
			if r.finding, r.found = false, r.ticked; err == nil {
				r.follow(members)
			}
		}
	})
}

// awaitsHeir passes over a primary's first readings as a replica while its heir is looked for, so that
// one failover is one event.
func (r *recorder) awaitsHeir(t *track, e *diagnose.Evidence) bool {
	const patience = 2
	if r.members.Fixed || t.state == nil || t.state.Replication.IsReplica() || !e.Replication.IsReplica() {
		t.demoted = 0
		return false
	}
	t.demoted++
	r.found = time.Time{}
	r.findMembersIfDue()
	return t.demoted <= patience
}

// follow gives each member its track, and records the roster if it has changed.
func (r *recorder) follow(members *fleet.Members) {
	roster, now := r.newRoster(members), r.now()
	tracks, changed := r.match(roster, members), len(members.Servers) != len(r.tracks)
	for i, t := range tracks {
		m := &roster.Members[i]
		if t == nil {
			t, changed = r.newTrack(recording.Member{Track: r.nextTrack}, len(tracks)), true
			r.nextTrack++
		}
		m.Track, changed = t.Track, changed || t.Source.Name != m.Source.Name
		tracks[i], t.Member, t.server = t, *m, members.Servers[i]
	}
	for _, t := range r.tracks {
		if t.left = !slices.Contains(tracks, t); t.left && !t.busy {
			t.disconnect()
		}
	}
	resharded := r.roster != nil && r.roster.Resharded(roster)
	if changed || resharded || r.roster.Unrelated != roster.Unrelated {
		r.file.Roster(now, roster, flagsOf(changed))
	}
	if resharded {
		r.tellResharding(roster, tracks, changed, now)
	}
	r.members, r.roster, r.tracks = members, roster, tracks
}

// match returns the track that each member goes on with, or nil for a new one.
func (r *recorder) match(roster *recording.Roster, members *fleet.Members) []*track {
	matched, free := make([]*track, len(roster.Members)), slices.Clone(r.tracks)
	for _, continues := range []func(t *track, i int) bool{
		func(t *track, i int) bool { return t.Shard.ID != "" && t.Shard.ID == roster.Members[i].Shard.ID },
		func(t *track, i int) bool {
			return t.Shard.Slots > 0 && slices.Contains(members.Servers[i].Slots, t.Slot)
		},
		func(t *track, i int) bool { return isSameServer(t.Member, roster.Members[i]) },
		// A Sentinel has named another master.
		func(*track, int) bool { return len(r.tracks) == 1 && len(matched) == 1 },
	} {
		for i := range matched {
			if j := slices.IndexFunc(free, func(t *track) bool { return matched[i] == nil && continues(t, i) }); j >= 0 {
				matched[i] = free[j]
				free = slices.Delete(free, j, j+1)
			}
		}
	}
	return matched
}

// tellResharding tells of a migration as it begins, and of each shard that comes or goes.
func (r *recorder) tellResharding(roster *recording.Roster, tracks []*track, changed bool, now time.Time) {
	underway := now.Sub(r.resharded) < time.Minute
	if r.resharded = now; underway && !changed {
		return
	}
	before := map[int]int{}
	for _, old := range r.roster.Members {
		before[old.Track] = old.Shard.Slots
		if !slices.ContainsFunc(roster.Members, func(m recording.Member) bool { return m.Track == old.Track }) && old.Shard.Slots > 0 {
			r.tell(nil, Event{At: now, Node: old.Source.Name, Kind: Resharding, Text: "serves no slots now, and is no longer followed"})
		}
	}
	for _, t := range tracks {
		if had := before[t.Track]; t.Shard.Slots != had {
			r.tell(t, Event{At: now, Kind: Resharding, Text: fmt.Sprintf("serves %s, where it had %s", units.Plural(int64(t.Shard.Slots), "slot"), units.Count(int64(had)))})
		}
	}
}
