package live

import (
	"context"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/redis/info"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
)

const clientName = "rmemdiag"

// server is a connection together with what has been read from it.
type server struct {
	conn *conn.Conn
	// lent is the caller's connection. It differs from conn after a refusal closed it.
	lent *conn.Conn
	// sentBefore counts the commands of connections that are gone.
	sentBefore int64
	// setup are the commands that set up a connection.
	setup [][]any

	infoCommand []any
	// fields is the latest whole reading, which evidence was made from.
	fields   info.Fields
	evidence *diagnose.Evidence
	// listsClients is whether CLIENT LIST is allowed, once that has been tried.
	listsClients diagnose.Maybe[bool]
	clock        Clock
	// clockAhead is how far the server's clock is ahead of ours, at most.
	clockAhead time.Duration
	// sparing is nil when every key that is measured is asked everything.
	sparing *sparing
	own     lookCost
	// observed is what following and capturing keys did during the observation.
	observed    diagnose.Footprint
	captureSeed uint64
}

// attach takes a first reading and sets up the connection.
func attach(ctx context.Context, c *conn.Conn) (*server, error) {
	s := &server{clock: hostClock{}, conn: c, lent: c}
	if err := s.readFirst(ctx); err != nil {
		return nil, err
	}
	s.evidence = infoevidence.From(s.fields)
	if err := s.setUp(ctx); err != nil {
		s.detach()
		return nil, err
	}
	return s, nil
}

// attachForKeys is attach for a server of which only the keys are wanted.
func attachForKeys(ctx context.Context, c *conn.Conn, assumed source.Assumptions) (*server, error) {
	s, err := attach(ctx, c)
	if err != nil {
		return nil, err
	}
	if err := s.observe(ctx, Options{}); err != nil {
		s.detach()
		return nil, err
	}
	assumed.Apply(s.evidence)
	return s, nil
}

func (s *server) detach() {
	if s.conn != s.lent {
		s.conn.Close()
	}
}

func (s *server) commands() int64 { return s.sentBefore + s.conn.Commands() }

func (s *server) failure(class conn.Class, reason string) error {
	return &conn.Error{Class: class, Server: s.conn.Target().String(), Reason: reason}
}

const proxyAdvice = "if it is a proxy, such as twemproxy or Envoy, connect to each backend"

// readFirst finds the form of INFO that the server answers. It comes before any other command, since
// some proxies hang up on one that they do not know.
func (s *server) readFirst(ctx context.Context) error {
	var err error
	for _, s.infoCommand = range [][]any{{"INFO", "all"}, {"INFO"}} {
		s.fields, err = s.info(ctx)
		if class := conn.ClassOf(err); class != conn.Refused && (err != nil || s.fields["used_memory"] != "") {
			break
		}
	}
	switch class := conn.ClassOf(err); {
	case class == conn.Refused && strings.Contains(err.Error(), "NOPERM"):
		return s.failure(class, "does not let this user run INFO; grant it with ACL SETUSER NAME +info")
	case class == conn.Refused:
		return s.failure(class, "does not answer INFO; "+proxyAdvice)
	case class == conn.Network:
		return s.failure(class, "the connection broke on INFO; run again, and "+proxyAdvice)
	case err != nil:
		return err
	case s.fields["redis_mode"] == "sentinel" || s.fields["server_mode"] == "sentinel":
		return s.failure(conn.Refused, "is a Sentinel, which holds no data; name the primary that it watches")
	case s.fields["used_memory"] == "":
		return s.failure(conn.Refused, "tells no memory figures in INFO; "+proxyAdvice)
	}
	return nil
}

// info takes a whole reading.
func (s *server) info(ctx context.Context) (info.Fields, error) {
	reply := s.conn.Do(ctx, s.infoCommand...)
	return s.parseInfo(reply)
}

func (s *server) parseInfo(reply *redis.Cmd) (info.Fields, error) {
	if conn.ClassOf(reply.Err()) != conn.None {
		return nil, s.conn.Explain(reply.Err())
	}
	text, _ := reply.Text()
	fields := info.Parse(text)
	// INFO is one of the few commands that a loading server answers.
	if fields["loading"] == "1" {
		return nil, s.failure(conn.Loading, "is still loading its dataset; try again when INFO shows loading:0")
	}
	return fields, nil
}

func (s *server) setUp(ctx context.Context) error {
	setup := [][]any{{"CLIENT", "SETNAME", clientName}}
	if source := s.evidence.Source; !source.Release().Before(7, 2) && s.isRedisLike() {
		setup = append(setup, []any{"CLIENT", "NO-TOUCH", "ON"})
	}
	if s.evidence.Source.Cluster && s.evidence.Replication.IsReplica() {
		setup = append(setup, []any{"READONLY"})
	}
	for _, command := range setup {
		_, allowed, err := s.try(ctx, command...)
		if err != nil {
			return err
		}
		if allowed {
			s.setup = append(s.setup, command)
		}
	}
	return nil
}

// try sends a command that the server may refuse, with an error or by hanging up.
func (s *server) try(ctx context.Context, args ...any) (reply *redis.Cmd, allowed bool, err error) {
	reply = s.conn.Do(ctx, args...)
	switch conn.ClassOf(reply.Err()) {
	case conn.None, conn.Moved:
		return reply, true, nil
	case conn.Refused:
		// An ACL that bars the key has let the command itself pass.
		return reply, strings.Contains(reply.Err().Error(), "to access"), nil
	case conn.Network:
		if s.redial(ctx) {
			return reply, false, nil
		}
	}
	return reply, false, reply.Err()
}

// redial connects once more, and reports whether the same process answered.
func (s *server) redial(ctx context.Context) bool {
	again, err := conn.Dial(ctx, s.conn.Target())
	if err != nil {
		return false
	}
	s.sentBefore = s.commands()
	s.detach()
	s.conn = again
	if fields, err := s.info(ctx); err != nil || fields["run_id"] != s.fields["run_id"] {
		return false
	}
	for _, command := range s.setup {
		if s.conn.Do(ctx, command...).Err() != nil {
			return false
		}
	}
	return true
}

// pipeline sends a batch, and fails when the server has stopped serving. Refusals stay on their commands.
func (s *server) pipeline(ctx context.Context, cmds ...redis.Cmder) error {
	return s.pipelineSpaced(ctx, 0, cmds)
}

func (s *server) pipelineSpaced(ctx context.Context, apart time.Duration, batches ...[]redis.Cmder) error {
	if err := s.conn.PipelineSpaced(ctx, apart, batches...); err != nil {
		return err
	}
	for _, cmds := range batches {
		for _, cmd := range cmds {
			if class := conn.ClassOf(cmd.Err()); class > conn.Moved {
				return s.conn.Explain(cmd.Err())
			}
		}
	}
	return nil
}
