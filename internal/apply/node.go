package apply

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
)

// node is one connection that may write. It never reconnects or sends anything twice: after a failure,
// the work goes on from the journal.
type node struct {
	target conn.Target
	socket net.Conn
	client *redis.Client
	db     int
	// clusterID, owns and imports are what a cluster's node last said of itself.
	clusterID     string
	owns, imports []int

	info   info.Fields
	readAt time.Time
	// noTouch is set when our reads leave idle times alone.
	noTouch bool
	loaded  map[*script]bool
	// roundTrip is the shortest that was seen, and slowest the longest call since the server's health was checked.
	roundTrip, slowest time.Duration
	// wrote is set by a change, and cleared once the journal has the offset that covers it.
	wrote bool
	// replicatedAt is when the replicas last had all of our changes.
	replicatedAt time.Time
}

func dial(ctx context.Context, target conn.Target) (*node, error) {
	socket, err := target.Open(ctx)
	if err != nil {
		return nil, err
	}
	n := &node{target: target, socket: socket, client: redis.NewClient(target.ClientOptions(socket)), loaded: map[*script]bool{}, roundTrip: time.Hour}
	if err := n.refresh(); err != nil {
		n.close()
		// The guarded connection can say more of why a server turns a client away.
		guarded, why := conn.Dial(ctx, target)
		if why == nil {
			guarded.Close()
		}
		return nil, cmp.Or(why, err)
	}
	if n.atLeast(7, 2) {
		n.noTouch = n.do("CLIENT", "NO-TOUCH", "ON").Err() == nil
	}
	// These are a courtesy and a measure of the network, so a refusal does no harm.
	n.do("CLIENT", "SETNAME", "rmemfix")
	for range 3 {
		n.do("PING")
	}
	return n, nil
}

func (n *node) close() {
	_ = n.socket.Close()
	_ = n.client.Close()
}

// send makes one round trip. It fails only if the connection does: an error reply stays on its command.
// It takes no context, since a call is short, and one that is cut off leaves its outcome unknown.
func (n *node) send(cmds ...redis.Cmder) (took time.Duration, err error) {
	ctx, began := context.Background(), time.Now()
	pipe := n.client.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...)
	_, first := pipe.Exec(ctx)
	for _, err := range []error{first, cmds[len(cmds)-1].Err()} {
		if _, isReply := errors.AsType[redis.Error](err); err != nil && !isReply {
			return 0, n.target.Explain(err)
		}
	}
	took = time.Since(began)
	n.roundTrip = min(n.roundTrip, took)
	n.slowest = max(n.slowest, took-n.roundTrip)
	return took - n.roundTrip, nil
}

// do sends one command. Its error is nil, redis.Nil, or worded.
func (n *node) do(words ...any) *redis.Cmd {
	cmd := redis.NewCmd(context.Background(), words...)
	if _, err := n.send(cmd); err != nil {
		cmd.SetErr(err)
	} else if err := n.failure(cmd); err != nil {
		cmd.SetErr(err)
	}
	return cmd
}

// refusal is an error reply.
type refusal struct {
	code  string
	cause error
}

func (r *refusal) Error() string { return r.cause.Error() }
func (r *refusal) Unwrap() error { return r.cause }

func (n *node) failure(cmd redis.Cmder) error {
	err := cmd.Err()
	if err == nil || errors.Is(err, redis.Nil) {
		return nil
	}
	code, _, _ := strings.Cut(err.Error(), " ")
	// Before 7.0, a script's error has its own code in the middle.
	for _, inner := range []string{"READONLY", "OOM"} {
		if strings.Contains(err.Error(), "-"+inner+" ") {
			code = inner
		}
	}
	return &refusal{code, n.target.Explain(err)}
}

func codeOf(err error) string {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.code
	}
	return ""
}

// errMoved says that the servers are not as they were, and have to be found again.
var errMoved = errors.New("the primary has changed")

// mayPass reports whether a failure is one that a new connection, or a little time, can end.
func mayPass(err error) bool {
	if failure, ok := errors.AsType[*conn.Error](err); ok {
		switch failure.Class {
		case conn.Network, conn.Timeout, conn.Loading, conn.Busy, conn.MaxClients, conn.Moved:
			return true
		default:
		}
	}
	code := codeOf(err)
	return errors.Is(err, errMoved) || code == "READONLY" || code == "UNBLOCKED" || code == "NOREPLICAS"
}

func (n *node) use(db int) error {
	if db == n.db {
		return nil
	}
	err := n.do("SELECT", db).Err()
	if err == nil {
		n.db = db
	}
	return err
}

func (n *node) refresh() error {
	text, err := n.do("INFO").Text()
	if err == nil {
		n.info, n.readAt = info.Parse(text), time.Now()
	}
	return err
}

// refreshPrimary is refresh for a node that must still be a primary.
func (n *node) refreshPrimary() error {
	if err := n.refresh(); err != nil || n.isPrimary() {
		return err
	}
	return errMoved
}

func (n *node) isPrimary() bool { return n.info["role"] == "master" }

// atLeast goes by redis_version, in which Valkey gives the release of Redis that it can stand in for.
func (n *node) atLeast(major, minor int) bool {
	return diagnose.Source{Server: "redis", Version: n.info["redis_version"]}.Release().AtLeast(major, minor)
}

// now is the server's clock in Unix milliseconds, as of the last refresh.
func (n *node) now() int64 {
	return cmp.Or(n.info.Int("server_time_usec")/1000, n.readAt.UnixMilli())
}

func (n *node) policy() diagnose.Policy { return diagnose.Policy(n.info["maxmemory_policy"]) }

// used is the memory that counts against the limit.
func (n *node) used() int64 {
	return n.info.Int("used_memory") - n.info.Int("mem_not_counted_for_evict")
}

// room is what is left under maxmemory; unknown without a limit.
func (n *node) room() (bytes int64, limited bool) {
	limit := n.info.Int("maxmemory")
	return limit - n.used(), limit > 0
}

// keyCounts adds up the databases.
func (n *node) keyCounts() (keys, withTTL int64) {
	for name, value := range n.info {
		if index, found := strings.CutPrefix(name, "db"); found && strings.Trim(index, "0123456789") == "" {
			counts := info.Pairs(value, ",")
			keys, withTTL = keys+counts.Int("keys"), withTTL+counts.Int("expires")
		}
	}
	return keys, withTTL
}

func (n *node) database(db int) info.Fields { return info.Pairs(n.info["db"+strconv.Itoa(db)], ",") }

// replicas returns the lines of INFO on those that are connected.
func (n *node) replicas() (lines []info.Fields) {
	for i := range n.info.Int("connected_slaves") {
		if line := n.info["slave"+strconv.FormatInt(i, 10)]; line != "" {
			lines = append(lines, info.Pairs(line, ","))
		}
	}
	return lines
}

// ids are those by which a server is known as the same one, or as its successor after a failover.
func (n *node) ids() []string {
	ids := []string{n.info["run_id"], n.info["master_replid"]}
	// A server that has loaded another's dump also shows that one's id as its second, but was never its replica.
	if n.info["total_net_repl_input_bytes"] != "0" {
		ids = append(ids, n.info["master_replid2"])
	}
	return ids
}
