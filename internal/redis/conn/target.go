package conn

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The defaults of redis-cli, and of --timeout.
const (
	defaultHost    = "127.0.0.1"
	defaultPort    = 6379
	defaultTimeout = 5 * time.Second
)

// Target says how to reach one server. Its exported fields are redis-cli's options, and the zero
// Target is the local default. Printing one gives its name, never its password.
type Target struct {
	Host string
	Port int
	// Socket is a Unix socket's path, used in place of Host and Port.
	Socket string

	User     string
	Password string `json:"-"`
	// DB is the database that the user named. Dial does not select it.
	DB int

	// TLS is implied by each of the five options below it.
	TLS               bool
	CACert, Cert, Key string
	SNI               string
	Insecure          bool

	// Timeout bounds one connection attempt, or one exchange of commands and replies.
	Timeout time.Duration

	// seedHost is the name under which the user reached the cluster or Sentinel that announced this node.
	seedHost string
}

var addressShape = regexp.MustCompile(`(?i)://|^(rediss?|valkeys?|unix):|:.*@|^[^/\\]*:\d+(/\d*)?$|password=|^localhost$`)

// IsAddress reports whether a command-line argument is meant as a server's address, well formed or
// not. Such an argument may hold a password, so it must not be printed. Test for a file first.
func IsAddress(argument string) bool {
	argument = unwrap(argument)
	_, err := netip.ParseAddr(strings.Trim(argument, "[]"))
	return err == nil || addressShape.MatchString(argument)
}

// unwrap drops the spaces and quotes that come along from an environment file.
func unwrap(address string) string { return strings.Trim(address, " \t\r\n\"'") }

// Parse reads a redis://, rediss://, valkey://, valkeys:// or unix:// URL, or host:port. What the
// address leaves out is taken from options, so an empty address only checks those. Errors never
// quote the address.
func Parse(address string, options Target) (Target, error) {
	t := options
	if address = unwrap(address); address != "" {
		if err := t.read(address); err != nil {
			return Target{}, err
		}
	}
	t.Host = strings.Trim(t.Host, "[]")
	if err := t.check(); err != nil {
		return Target{}, err
	}
	return t, nil
}

// Resolve is Parse, with the password that wins: that of the options, of the address, or of the environment.
func Resolve(address string, options Target) (Target, error) {
	t, err := Parse(address, options)
	t.Password = cmp.Or(options.Password, t.Password, os.Getenv("REDISCLI_AUTH"), os.Getenv("VALKEYCLI_AUTH"))
	return t, err
}

var errMalformed = errors.New("the address is not HOST:PORT or redis://[USER:PASSWORD@]HOST[:PORT][/DB]; " +
	"percent-encode any / ? # % or space in the password, or put the password in REDISCLI_AUTH")

func (t *Target) read(address string) error {
	if ip, err := netip.ParseAddr(address); err == nil {
		t.Host, t.Socket = ip.String(), ""
		return nil
	}
	if !strings.Contains(address, "://") {
		address = "redis://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return errMalformed
	}
	// An @ past the host means that a character of the password cut it short, so the host is not one.
	if strings.Contains(u.RawQuery+u.EscapedFragment(), "@") || u.Scheme != "unix" && strings.Contains(u.Path, "@") {
		return errMalformed
	}
	db := u.Query().Get("db")
	switch u.Scheme {
	case "redis", "valkey", "rediss", "valkeys":
		t.TLS = t.TLS || u.Scheme == "rediss" || u.Scheme == "valkeys"
		t.Host, t.Socket = cmp.Or(u.Hostname(), t.Host), ""
		if port := u.Port(); port != "" {
			if t.Port, err = strconv.Atoi(port); err != nil || t.Port == 0 {
				return errPort
			}
		}
		db = cmp.Or(strings.Trim(u.Path, "/"), db)
	case "unix":
		if t.Socket = u.Host + u.Path; t.Socket == "" || strings.Contains(u.Host, ":") || u.Host != "" && strings.Contains(u.Path, "@") {
			return errors.New("the address is not unix://[USER:PASSWORD@]/PATH; percent-encode any / ? # % or space in the password")
		}
	default:
		return errors.New("the address must start with redis://, rediss://, valkey://, valkeys:// or unix://")
	}
	if db != "" {
		if t.DB, err = strconv.Atoi(db); err != nil {
			return errDatabase
		}
	}
	t.readCredentials(u)
	return nil
}

func (t *Target) readCredentials(u *url.URL) {
	user := u.User.Username()
	password, hasColon := u.User.Password()
	if !hasColon {
		// As in redis-cli, a lone word before the @ is the password.
		user, password = "", user
	}
	t.User = cmp.Or(user, u.Query().Get("username"), t.User)
	t.Password = cmp.Or(password, u.Query().Get("password"), t.Password)
}

var (
	errPort     = errors.New("the port must be a number from 1 to 65535")
	errDatabase = errors.New("the database must be a whole number, as in redis://HOST:6379/0")
	hostName    = regexp.MustCompile(`^[\w.-]*$`)
)

func (t Target) check() error {
	_, notIP := netip.ParseAddr(t.Host)
	switch {
	case notIP != nil && !hostName.MatchString(t.Host):
		return errors.New("the host must be a bare name or IP address; give the rest as HOST:PORT, [IPV6]:PORT or a redis:// URL")
	case t.Port < 0 || t.Port > 65535:
		return errPort
	case t.DB < 0:
		return errDatabase
	case t.Cert == "" && t.Key != "":
		return errors.New("--key needs --cert")
	}
	return nil
}

// At returns the target for a node that this one announced, with the same credentials and TLS options.
func (t Target) At(host string, port int) Target {
	t.seedHost = cmp.Or(t.seedHost, t.host())
	t.Host, t.Port, t.Socket = host, port, ""
	return t
}

func (t Target) host() string           { return cmp.Or(t.Host, defaultHost) }
func (t Target) port() string           { return strconv.Itoa(cmp.Or(t.Port, defaultPort)) }
func (t Target) timeout() time.Duration { return cmp.Or(t.Timeout, defaultTimeout) }

func (t Target) usesTLS() bool {
	return t.Socket == "" && (t.TLS || t.Insecure || t.CACert+t.Cert+t.SNI != "")
}

// String is the server's name in reports: host:port, or the socket's path.
func (t Target) String() string { return cmp.Or(t.Socket, net.JoinHostPort(t.host(), t.port())) }

// URL is the server's address, without user, password or database.
func (t Target) URL() string {
	address := url.URL{Scheme: "redis", Host: t.String()}
	if t.Socket != "" {
		address = url.URL{Scheme: "unix", Path: t.Socket}
	} else if t.usesTLS() {
		address.Scheme = "rediss"
	}
	return address.String()
}

// Format makes every verb print the name, so that no format shows the password.
func (t Target) Format(state fmt.State, _ rune) { fmt.Fprint(state, t.String()) }

// ClientArgs returns the redis-cli arguments that reach the server, without password or database.
func (t Target) ClientArgs() []string {
	var args []string
	add := func(flag, value string) {
		if value != "" {
			args = append(args, flag, value)
		}
	}
	if add("-s", t.Socket); t.Socket == "" {
		args = []string{"-h", t.host(), "-p", t.port()}
	}
	add("--user", t.User)
	if t.usesTLS() {
		args = append(args, "--tls")
		add("--cacert", t.CACert)
		add("--cert", t.Cert)
		add("--key", t.keyFile())
		add("--sni", t.SNI)
		if t.Insecure {
			args = append(args, "--insecure")
		}
	}
	return args
}

// keyFile lets one PEM file hold both the client certificate and its key.
func (t Target) keyFile() string { return cmp.Or(t.Key, t.Cert) }
