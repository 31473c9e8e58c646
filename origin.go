package rmemdiag

import (
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/shell"
)

// WithCommandFlags gives flags, such as "--config" and its file, for a report to repeat in the
// rmemdiag commands that it prints. Only [Open] and [OpenAll] heed it.
func WithCommandFlags(words ...string) Option { return func(s *settings) { s.commandFlags = words } }

// origin is how a command line names a source again, without a password.
type origin struct {
	parts []originPart
	// checkFlags are those that only check has.
	flags, checkFlags []string
}

// originPart is one file or server.
type originPart struct {
	// name is what reports call it. argument is for the shell, and is empty if the part cannot be read again.
	name, argument string
	flags          []string
	// secret is set for a server whose password redis-cli would not find in the environment.
	secret bool
}

// newOrigin takes names that classify has accepted.
func (s settings) newOrigin(names []string) origin {
	var o origin
	for _, word := range s.commandFlags {
		if strings.HasPrefix(word, "--history") {
			o.checkFlags = append(o.checkFlags, word)
		} else {
			o.flags = append(o.flags, word)
		}
	}
	if s.shards {
		o.flags = append(o.flags, "--shards")
	}
	if s.sampling.ReadMembers {
		o.flags = append(o.flags, "--read-members")
	}
	for _, name := range names {
		if file, err := os.Stat(name); err == nil || name == "-" {
			o.parts = append(o.parts, fileOrigin(name, name != "-" && file.Mode().IsRegular()))
		} else if target, err := s.connection.target(name); err == nil {
			o.parts = append(o.parts, s.serverOrigin(name, target))
		}
	}
	return o
}

func fileOrigin(path string, regular bool) originPart {
	part := originPart{name: path}
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	// A path under /dev names an open file of this process alone.
	if regular && !shell.Unprintable(path) && !strings.HasPrefix(path, "/dev/fd/") && path != "/dev/stdin" {
		part.argument = shell.Words(path)
	}
	return part
}

func (s settings) serverOrigin(name string, t conn.Target) originPart {
	c := s.connection
	address, flags := url.URL{Scheme: "unix", Path: t.Socket}, t.ClientArgs()[2:]
	if t.Socket == "" {
		address, flags = url.URL{Scheme: "redis", Host: t.String()}, flags[2:]
	}
	if i := slices.Index(flags, "--tls"); i >= 0 {
		address.Scheme, flags = "rediss", slices.Delete(flags, i, i+1)
	}
	for _, option := range []struct {
		given bool
		words []string
	}{
		{c.Sentinel != "", []string{"--sentinel", c.Sentinel}},
		{c.SentinelUser != "", []string{"--sentinel-user", c.SentinelUser}},
		{c.PreferReplica, []string{"--prefer-replica"}},
		{c.OneNode, []string{"--one-node"}},
	} {
		if option.given {
			flags = append(flags, option.words...)
		}
	}
	part := originPart{name: t.String(), argument: shell.Words(address.String()), flags: flags}
	part.secret = t.Password != "" && t.Password != os.Getenv("REDISCLI_AUTH")
	switch {
	case !part.secret || t.Password == os.Getenv("VALKEYCLI_AUTH") || slices.Contains(s.commandFlags, "--password-file"):
	case c.Password == "" && (name == "" || name == os.Getenv("REDIS_URL")):
		part.argument = `"$REDIS_URL"`
	default:
		part.flags = append(part.flags, "--askpass")
	}
	return part
}

// only narrows the origin to the part of that name, if it has one.
func (o origin) only(name string) origin {
	if i := slices.IndexFunc(o.parts, func(part originPart) bool { return part.name == name }); i >= 0 {
		o.parts = o.parts[i : i+1]
	}
	return o
}

// keysCommand runs `keys` on the source. It is empty if the source cannot be named again.
func (o origin) keysCommand() string {
	if len(o.parts) == 0 {
		return ""
	}
	line := "rmemdiag keys"
	var flags []string
	for _, part := range o.parts {
		if part.argument == "" {
			return ""
		}
		// One set of flags serves all the servers of a command.
		if line += " " + part.argument; len(part.flags) > len(flags) {
			flags = part.flags
		}
	}
	return strings.TrimSpace(line + " " + shell.Words(slices.Concat(flags, o.flags)...))
}

func (o origin) hasSecret() bool {
	return slices.ContainsFunc(o.parts, func(part originPart) bool { return part.secret })
}
