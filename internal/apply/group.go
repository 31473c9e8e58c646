package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redis/cluster"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/keyslot"
)

// identity is how a replication group or a cluster is recognised, and where to look for it.
type identity struct {
	IDs       []string `json:"ids"`
	Addresses []string `json:"addresses"`
}

// group is a primary, or all the primaries of a cluster. A plan for a proxy's backends has several.
type group struct {
	identity
	primaries []*node
	// view and slots are set for a cluster.
	view  cluster.View
	slots []*node
	// detached holds the addresses of former replicas that have stayed primaries beside this one.
	detached []string
}

func (g *group) close() {
	for _, n := range g.primaries {
		n.close()
	}
	g.primaries, g.view, g.slots = nil, nil, nil
}

func (g *group) knows(ids []string) bool {
	return slices.ContainsFunc(ids, func(id string) bool { return slices.Contains(g.IDs, id) })
}

func (g *group) owner(key string) *node {
	if g.slots == nil {
		return g.primaries[0]
	}
	return g.slots[keyslot.Of(key)]
}

// sameSlot reports whether a script can be given all of the keys.
func (g *group) sameSlot(key string, others ...string) bool {
	return g.slots == nil || !slices.ContainsFunc(others, func(other string) bool { return keyslot.Of(other) != keyslot.Of(key) })
}

// learn takes in the ids and addresses that the group has now, and reports whether any is new.
func (g *group) learn() bool {
	before := len(g.IDs) + len(g.Addresses)
	add := func(list *[]string, items ...string) {
		for _, item := range items {
			if strings.Trim(item, "0") != "" && !slices.Contains(*list, item) {
				*list = append(*list, item)
			}
		}
	}
	for _, n := range g.primaries {
		add(&g.IDs, n.info["run_id"], n.info["master_replid"], n.clusterID)
		add(&g.Addresses, n.target.URL())
		for _, replica := range g.replicasOf(n) {
			add(&g.Addresses, replica.URL())
		}
	}
	return len(g.IDs)+len(g.Addresses) > before
}

func (g *group) replicasOf(n *node) (targets []conn.Target) {
	for _, member := range g.view {
		if member.Primary == n.clusterID && !member.Failed {
			targets = append(targets, n.target.At(cmp.Or(member.Host, n.target.Host), member.Port))
		}
	}
	for _, line := range n.replicas() {
		if port := int(line.Int("port")); port > 0 && g.view == nil {
			targets = append(targets, n.target.At(line["ip"], port))
		}
	}
	return targets
}

// viewOf is nil for a server that is not in a cluster.
func viewOf(n *node) (cluster.View, error) {
	if n.info["cluster_enabled"] != "1" {
		return nil, nil
	}
	text, err := n.do("CLUSTER", "NODES").Text()
	if err != nil {
		return nil, err
	}
	view, ok := cluster.Parse(text)
	if !ok {
		return nil, fmt.Errorf("%s: its CLUSTER NODES could not be read", n.target)
	}
	return view.Members(), nil
}

// enter finds the group's primaries from any of its members. It takes over the member's connection.
func (g *group) enter(ctx context.Context, member *node, view cluster.View) error {
	if view != nil {
		g.primaries = []*node{member}
		err := g.remap(ctx)
		if err != nil {
			g.close()
		}
		return err
	}
	const longestChain = 4
	for range longestChain {
		if member.isPrimary() {
			if len(g.IDs) > 0 && !g.knows(member.ids()) {
				member.close()
				return fmt.Errorf("%s: %w", member.target, ErrOtherServer)
			}
			g.primaries = []*node{member}
			return nil
		}
		member.close()
		if !member.info.Has("master_host") {
			return fmt.Errorf("%s: is neither a primary nor a replica", member.target)
		}
		var err error
		if member, err = dial(ctx, member.target.At(member.info["master_host"], int(member.info.Int("master_port")))); err != nil {
			return err
		}
	}
	member.close()
	return errMoved
}

// remap asks each primary of a cluster which slots it has, since the others hear of that late.
func (g *group) remap(ctx context.Context) (err error) {
	seed := g.primaries[0]
	if g.view, err = viewOf(seed); err != nil {
		return err
	}
	seed.clusterID = g.view.Myself().ID
	var primaries []*node
	slots := make([]*node, keyslot.Count)
	for _, member := range g.view {
		if member.Primary != "" || member.Failed {
			continue
		}
		n := seed
		if !member.Myself {
			n, err = g.nodeAt(ctx, member.Host, member.Port)
		}
		if err == nil {
			err = n.readSlots(slots)
		}
		switch {
		case err == nil:
			primaries = append(primaries, n)
		// A primary that has just been replaced keeps its place in the view, with no slots.
		case len(member.Slots) > 0 || !mayPass(err):
			return err
		}
		err = nil
	}
	if slices.Contains(slots, nil) {
		return fmt.Errorf("%w: some slots of the cluster have no primary", errMoved)
	}
	for _, n := range g.primaries {
		if !slices.Contains(primaries, n) {
			n.close()
		}
	}
	g.primaries, g.slots = primaries, slots
	return nil
}

func (n *node) readSlots(owners []*node) error {
	if err := n.refreshPrimary(); err != nil {
		return err
	}
	view, err := viewOf(n)
	if err != nil || view == nil {
		return cmp.Or(err, errMoved)
	}
	myself := view.Myself()
	n.clusterID, n.owns, n.imports = myself.ID, myself.Slots, myself.Moving.Without(myself.Slots)
	for _, slot := range n.owns {
		// When a move ends, the old owner can be the last to know. It still sends callers on.
		owners[slot] = n
	}
	return nil
}

// nodeAt returns the connection to a node that another has announced.
func (g *group) nodeAt(ctx context.Context, host string, port int) (*node, error) {
	seed := g.primaries[0].target
	target := seed.At(cmp.Or(host, seed.Host), port)
	for _, n := range g.primaries {
		if member := g.view.Find(n.clusterID); n.target.String() == target.String() || member != nil && member.Host == host && member.Port == port {
			return n, nil
		}
	}
	n, err := dial(ctx, target)
	if err == nil {
		g.primaries = append(g.primaries, n)
	}
	return n, err
}

// redirection reads where a MOVED or ASK reply points.
func (g *group) redirection(ctx context.Context, reply error) (*node, error) {
	words := strings.Fields(reply.Error())
	address := words[len(words)-1]
	colon := strings.LastIndexByte(address, ':')
	port, err := strconv.Atoi(address[colon+1:])
	if err != nil || colon < 0 || g.slots == nil {
		return nil, errMoved
	}
	host := strings.Trim(address[:colon], "[]")
	if i := slices.IndexFunc(g.view, func(m *cluster.Node) bool { return m.Hostname == host && m.Port == port }); i >= 0 && net.ParseIP(host) == nil {
		host = g.view[i].Host
	}
	return g.nodeAt(ctx, host, port)
}

// ErrOtherServer is wrapped by the error for a server that has none of the plan's ids.
var ErrOtherServer = errors.New("is another server than the plan's, or has restarted since")
