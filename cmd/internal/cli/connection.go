// Package cli holds the flags and the terminal handling that the programs share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rmemdiag/rmemdiag"
	"github.com/rmemdiag/rmemdiag/internal/redis/conn"
	"github.com/rmemdiag/rmemdiag/internal/source/fleet"
)

// Connection is redis-cli's own flags, the ways to give a password, and the choice of nodes.
type Connection struct {
	target       rmemdiag.Connection
	url          string
	passwordFile string
	askPassword  bool
}

// Register declares the flags under a heading of their own.
func (c *Connection) Register(cmd *cobra.Command) {
	// Declared here so that Cobra leaves -h to the host.
	cmd.Flags().Bool("help", false, "show this help")
	Group(cmd, "Connection", func() { c.register(cmd.Flags()) })
}

func (c *Connection) register(flags *pflag.FlagSet) {
	flags.StringVarP(&c.target.Host, "host", "h", "", "server `host` (default 127.0.0.1)")
	flags.IntVarP(&c.target.Port, "port", "p", 0, "server `port` (default 6379)")
	flags.StringVarP(&c.target.Socket, "socket", "s", "", "Unix socket `path`")
	flags.StringVarP(&c.url, "uri", "u", "", "server `URL`")
	flags.IntVarP(&c.target.DB, "db", "n", 0, "the `database` for keys --each and --inside; reports cover every database")
	flags.StringVar(&c.target.User, "user", "", "ACL user `name`")
	flags.StringVarP(&c.target.Password, "pass", "a", "", "`password`; $REDISCLI_AUTH keeps it out of the process list")
	flags.StringVar(&c.passwordFile, "password-file", "", "read the password from this `file`")
	flags.BoolVar(&c.askPassword, "askpass", false, "prompt for the password")
	flags.BoolVar(&c.target.TLS, "tls", false, "connect with TLS")
	flags.StringVar(&c.target.CACert, "cacert", "", "trust the CA in this `file`")
	flags.StringVar(&c.target.Cert, "cert", "", "client certificate `file`")
	flags.StringVar(&c.target.Key, "key", "", "client key `file`")
	flags.StringVar(&c.target.SNI, "sni", "", "server `name` for TLS")
	flags.BoolVar(&c.target.Insecure, "insecure", false, "do not verify the server's certificate")
	DurationFlag(flags, &c.target.Timeout, "timeout", 5*time.Second, "how long one connection attempt or reply may take")
	flags.BoolVar(&c.target.PreferReplica, "prefer-replica", false, "look at the keys on a replica, to spare the primary")
	flags.BoolVar(&c.target.OneNode, "one-node", false, "examine only the node named, not its cluster")
	flags.StringVar(&c.target.Sentinel, "sentinel", "", "the SOURCEs are Sentinels: examine the master of this `name`")
	flags.StringVar(&c.target.SentinelUser, "sentinel-user", "", "the Sentinels' ACL user `name`; password in $RMEMDIAG_SENTINEL_PASSWORD")
}

// DB is the database that the flags name.
func (c *Connection) DB() int { return c.target.DB }

// Open opens the sources, or without any the server that the flags name. It asks for a password once,
// and only when a source is not a file.
func (c *Connection) Open(ctx context.Context, names []string, options ...rmemdiag.Option) (*rmemdiag.Source, error) {
	if len(names) == 0 {
		names = []string{c.url}
	}
	if slices.ContainsFunc(names, func(name string) bool { _, err := os.Stat(name); return err != nil && name != "-" }) {
		if err := c.readPassword(); err != nil {
			return nil, err
		}
	}
	return rmemdiag.OpenAll(ctx, names, append(options, rmemdiag.WithConnection(c.target))...)
}

// Targets returns the servers that the names or the flags give, which can be none: unlike Open, it has no
// default. login holds the user, password and TLS options for any other address.
func (c *Connection) Targets(names []string) (servers []conn.Target, login conn.Target, sentinel fleet.Options, err error) {
	if err := c.readPassword(); err != nil {
		return nil, login, sentinel, err
	}
	t := c.target
	if len(names) == 0 && (c.url+t.Host+t.Socket != "" || t.Port != 0) {
		names = []string{c.url}
	}
	options := conn.Target{
		Host: t.Host, Port: t.Port, Socket: t.Socket, User: t.User, Password: t.Password, Timeout: t.Timeout,
		TLS: t.TLS, CACert: t.CACert, Cert: t.Cert, Key: t.Key, SNI: t.SNI, Insecure: t.Insecure,
	}
	for _, name := range names {
		// An empty argument is a variable that was not set.
		if !conn.IsAddress(name) && (name != "" || t.Host+t.Socket == "" && t.Port == 0) {
			return nil, login, sentinel, errors.New("give the server as host:port or redis://host")
		}
		server, err := conn.Resolve(name, options)
		if err != nil {
			return nil, login, sentinel, err
		}
		servers = append(servers, server)
	}
	if login, err = conn.Resolve("", options); len(servers) > 0 {
		login = servers[0]
	}
	return servers, login, fleet.Options{Master: t.Sentinel, SentinelUser: t.SentinelUser, SentinelPassword: os.Getenv("RMEMDIAG_SENTINEL_PASSWORD")}, err
}

func (c *Connection) readPassword() (err error) {
	switch {
	case c.target.Password != "":
	case c.passwordFile != "":
		c.target.Password, err = readPasswordFile(c.passwordFile)
	// A script that runs a printed command has no terminal, and gives the password in the environment.
	case c.askPassword && (IsTerminal(os.Stdin) || os.Getenv("REDISCLI_AUTH") == ""):
		c.askPassword = false
		c.target.Password, err = promptForPassword()
	}
	return err
}

func readPasswordFile(path string) (string, error) {
	const limit = 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, limit), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return "", fmt.Errorf("--password-file: %w", err)
	}
	password := strings.Trim(string(text), "\r\n")
	if password == "" || strings.ContainsAny(password, "\r\n") || len(text) == limit {
		return "", fmt.Errorf("--password-file: %s must hold one line, the password", path)
	}
	return password, nil
}

func promptForPassword() (string, error) {
	input := int(os.Stdin.Fd())
	state, err := term.GetState(input)
	if err != nil {
		return "", errors.New("--askpass needs a terminal; use --password-file or $REDISCLI_AUTH")
	}
	defer func() { _ = term.Restore(input, state) }()
	// In raw mode Ctrl-C ends the prompt as input, so the terminal is always restored.
	if _, err := term.MakeRaw(input); err != nil {
		return "", err
	}
	password, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{os.Stdin, os.Stderr}, "").ReadPassword("Password: ")
	if err != nil {
		return "", errors.New("no password was given")
	}
	return password, nil
}
