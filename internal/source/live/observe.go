package live

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/source/infoevidence"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// sleep waits, or ends early with the context, which the next command then reports.
func sleep(ctx context.Context, period time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(period):
	}
}

func (s *server) addMemoryStats(ctx context.Context) error {
	reply, allowed, err := s.try(ctx, "MEMORY", "STATS")
	if allowed {
		s.fields.AddMemoryStats(reply.Val())
		// With INFO's fields in place, the same figures come out again, and two more.
		s.evidence.Memory = infoevidence.From(s.fields).Memory
	}
	return err
}

// describe adds what INFO does not hold, where the server allows it.
func (s *server) describe(ctx context.Context, assumed source.Assumptions) error {
	for _, add := range []func(context.Context) error{s.addClients, s.addSlowLog, s.addSettings} {
		if err := add(ctx); err != nil {
			return err
		}
	}
	assumed.Apply(s.evidence)
	return nil
}

// CLIENT LIST takes the server about 2 ms and 400 KB for each thousand clients.
const (
	manyClients    = 2000
	ordinaryClient = 64 << 10
	largeBuffer    = 1 << 20
)

func (s *server) addClients(ctx context.Context) error {
	e := s.evidence
	clients := e.Clients.Connected.Value
	ordinary := e.Memory.ClientsNormal.Known && e.Memory.ClientsNormal.Value < clients*ordinaryClient &&
		max(e.Clients.MaxInputBuffer.Value, e.Clients.MaxOutputBuffer.Value, e.Memory.ClientsReplica.Value) < largeBuffer
	if clients > manyClients && ordinary {
		e.Lack(diagnose.NeedClientList, "listing "+units.Count(clients)+" clients would stall the server, and INFO shows no large buffer")
		return nil
	}
	reply, allowed, err := s.try(ctx, "CLIENT", "LIST")
	if list, _ := reply.Text(); allowed && list != "" {
		infoevidence.AddClientList(e, list, clientName)
	} else {
		e.Lack(diagnose.NeedClientList, "CLIENT LIST is not allowed")
	}
	return err
}

func (s *server) addSlowLog(ctx context.Context) error {
	// An entry can be 4 KB, and on a full server the reply takes the place of keys.
	entries := 128
	if s.isFull() {
		entries = 32
	}
	reply, allowed, err := s.try(ctx, "SLOWLOG", "GET", entries)
	log, isList := reply.Val().([]any)
	if !allowed || !isList {
		s.evidence.Lack(diagnose.NeedSlowLog, "SLOWLOG is not allowed")
		return err
	}
	commands := []diagnose.SlowCommand{}
	for _, entry := range log {
		if command, valid := parseSlowCommand(entry); valid && command.ClientName != clientName {
			if !s.isPublicName(command.Name) {
				command.Name = "(renamed)"
			}
			commands = append(commands, command)
		}
	}
	s.evidence.SlowLog = diagnose.Known(commands)
	return s.sizeSlowLog(ctx, log)
}

// isPublicName tells a command's own name from the secret one that rename-command gave it.
func (s *server) isPublicName(name string) bool {
	notorious := []string{"keys", "del", "flushall", "flushdb", "eval", "evalsha", "smembers", "hgetall", "lrange", "zrange", "sort"}
	return slices.Contains(notorious, name) || slices.ContainsFunc(s.evidence.Commands.Value, func(counted diagnose.CommandStat) bool {
		parent, _, _ := strings.Cut(counted.Name, "|")
		return parent == name
	})
}

// parseSlowCommand keeps the command's name and none of its arguments, which hold values.
func parseSlowCommand(entry any) (command diagnose.SlowCommand, valid bool) {
	parts, _ := entry.([]any)
	name := element[string](element[[]any](parts, 3), 0)
	return diagnose.SlowCommand{
		Name:       strings.ToLower(name),
		At:         time.Unix(element[int64](parts, 1), 0).UTC(),
		Micros:     element[int64](parts, 2),
		ClientAddr: element[string](parts, 4),
		ClientName: diagnose.Name(element[string](parts, 5)),
	}, name != ""
}

// element returns one item of an array reply, or the zero value when it is absent or of another type.
func element[T any](reply []any, i int) (item T) {
	if i < len(reply) {
		item, _ = reply[i].(T)
	}
	return item
}

func (s *server) addSettings(ctx context.Context) error {
	e := s.evidence
	if r := e.Source.Release(); r.OwnEngine() {
		e.Lack(diagnose.NeedConfig, r.String()+" has none of these settings")
		return nil
	}
	_, allowed, err := s.try(ctx, "CONFIG", "GET", "maxmemory")
	if !allowed {
		e.Lack(diagnose.NeedConfig, "CONFIG is not allowed")
		return err
	}
	// One name a command, since servers before 7.0 take no more.
	var cmds []redis.Cmder
	for _, name := range diagnose.SettingNames() {
		if e.Source.Release().Before(7, 0) {
			name = strings.Replace(name, "listpack", "ziplist", 1)
		}
		if !slices.Contains([]string{"container-limit", "allocator-quantum", "cluster-enabled", "service"}, name) {
			cmds = append(cmds, redis.NewCmd(ctx, "CONFIG", "GET", name))
		}
	}
	if err := s.pipeline(ctx, cmds...); err != nil {
		return err
	}
	for _, cmd := range cmds {
		// A value that cannot be read stays unknown.
		if pair, _ := cmd.(*redis.Cmd).StringSlice(); len(pair) == 2 {
			_ = e.Settings.Set(pair[0], pair[1])
		}
	}
	if !e.Settings.Samples.Known {
		e.Lack(diagnose.NeedConfig, "CONFIG GET does not give the eviction settings")
	}
	return nil
}

// isRedisLike reports whether the server runs Redis's own engine, or a fork of it.
func (s *server) isRedisLike() bool {
	source := s.evidence.Source
	return !source.Release().OwnEngine() && source.Service != diagnose.Upstash
}

// isOneProcess reports whether a pipeline runs in one go against one table, with no proxy in front.
// Only then do cursors tell a position, and counters what one SCAN did.
func (s *server) isOneProcess() bool {
	return s.isRedisLike() && !slices.Contains([]diagnose.Service{diagnose.RedisCloud, diagnose.AzureManaged}, s.evidence.Source.Service) && s.evidence.Memory.Startup.Known
}

// isFull reports whether our buffers could make the server evict.
func (s *server) isFull() bool { return isFull(s.evidence) }

func isFull(e *diagnose.Evidence) bool {
	fullness, limited := e.Fullness().Get()
	return limited && e.Settings.Policy.Value != diagnose.NoEviction &&
		(fullness > 0.98 || (1-fullness)*float64(e.Settings.MaxMemory.Value) < largeBuffer)
}
