package rmemdiag

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
)

// Connection says how to reach servers. Most fields are redis-cli's options, and supply what an
// address leaves out. Printing a Connection never shows a password.
type Connection struct {
	Host string
	Port int
	// Socket is a Unix socket's path, used in place of Host and Port.
	Socket string
	// DB is the database that [EachKey] lists. Reports cover every database.
	DB int

	User string
	// Password overrides a URL's, which overrides $REDISCLI_AUTH and $VALKEYCLI_AUTH.
	Password string `json:"-"`

	// TLS is implied by each of the five fields below it. CACert, Cert and Key name PEM files.
	TLS               bool
	CACert, Cert, Key string
	SNI               string
	Insecure          bool

	// Timeout bounds one connection attempt or one reply. With 0 it is 5 seconds.
	Timeout time.Duration

	// PreferReplica looks at the keys on a replica, to spare the primary.
	PreferReplica bool
	// OneNode examines only the cluster nodes that are named, and not their whole cluster.
	OneNode bool
	// Sentinel says that the addresses are Sentinels, and names the master to ask them for.
	Sentinel     string
	SentinelUser string
	// SentinelPassword overrides $RMEMDIAG_SENTINEL_PASSWORD.
	SentinelPassword string `json:"-"`
}

// Format prints the server's address for every verb.
func (c Connection) Format(state fmt.State, _ rune) {
	fmt.Fprint(state, conn.Target{Host: c.Host, Port: c.Port, Socket: c.Socket})
}

// target completes an address, which is empty for the default server.
func (c Connection) target(address string) (conn.Target, error) {
	if address == "" && c.Host == "" && c.Port == 0 && c.Socket == "" {
		address = os.Getenv("REDIS_URL")
	}
	return conn.Resolve(address, conn.Target{
		Host: c.Host, Port: c.Port, Socket: c.Socket, DB: c.DB, User: c.User, Password: c.Password, Timeout: c.Timeout,
		TLS: c.TLS, CACert: c.CACert, Cert: c.Cert, Key: c.Key, SNI: c.SNI, Insecure: c.Insecure,
	})
}

func (c Connection) fleetOptions() fleet.Options {
	return fleet.Options{
		PreferReplica: c.PreferReplica, OneNode: c.OneNode, Master: c.Sentinel, SentinelUser: c.SentinelUser,
		SentinelPassword: cmp.Or(c.SentinelPassword, os.Getenv("RMEMDIAG_SENTINEL_PASSWORD")),
	}
}
