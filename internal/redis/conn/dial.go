package conn

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"strings"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// go-redis would print its own account of each failure to standard error.
func init() { logging.Disable() }

// Dial connects and logs in, once. It fails, with an *Error, on a server that is loading or busy.
func Dial(ctx context.Context, t Target) (*Conn, error) {
	socket, err := t.Open(ctx)
	if err != nil {
		return nil, err
	}
	greeted := &greetedConn{Conn: socket}
	writer := &spacingConn{Conn: greeted, timeout: t.timeout()}
	c := &Conn{target: t, socket: socket, writer: writer, client: redis.NewClient(t.ClientOptions(writer))}
	// go-redis logs in before the first command, and a login that fails closes the socket.
	err = c.Do(ctx, "PING").Err()
	if class := ClassOf(err); class == None || class == Refused && !greeted.closed.Load() {
		return c, nil
	}
	c.Close()
	return nil, t.wordGreeting(err, greeted.firstLine)
}

// Open returns the socket, with TLS if the target uses it. It fails with an *Error.
func (t Target) Open(ctx context.Context) (net.Conn, error) {
	socket, err := t.open(ctx)
	switch {
	case err == nil:
		return socket, nil
	case ctx.Err() != nil:
		return nil, t.canceled(ctx)
	}
	return nil, t.word(err)
}

func (t Target) open(ctx context.Context) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: t.timeout()}
	if t.Socket != "" {
		return dialer.DialContext(ctx, "unix", t.Socket)
	}
	if !t.usesTLS() {
		return dialer.DialContext(ctx, "tcp", t.String())
	}
	config, err := t.tlsConfig()
	if err != nil {
		return nil, tlsError("%v", err)
	}
	socket, err := dialer.DialContext(ctx, "tcp", t.String())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, t.timeout())
	defer cancel()
	secured := tls.Client(socket, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		// A plain port waits for the end of what it takes to be a command, or hangs up on it.
		failure := t.word(err)
		if failure.Class != TLS {
			failure.Reason = "the TLS handshake got no answer; check that this is the TLS port, and that the server is not frozen"
		}
		return nil, failure
	}
	return secured, nil
}

// ClientOptions hand go-redis the one socket, so that it has no way to reconnect.
func (t Target) ClientOptions(socket net.Conn) *redis.Options {
	var taken atomic.Bool
	return &redis.Options{
		Addr: t.String(),
		Dialer: func(context.Context, string, string) (net.Conn, error) {
			if taken.Swap(true) {
				return nil, io.EOF
			}
			return socket, nil
		},
		Username: t.User, Password: t.Password, AuthEmptyPassword: t.User != "",
		Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, PoolSize: 1, PipelinePoolSize: -1, ConnMaxIdleTime: -1,
		ReadTimeout: t.timeout(), WriteTimeout: t.timeout(),
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// greetedConn keeps the server's first line. A server that turns a client away says why there and
// hangs up, and go-redis reports only the hanging up.
type greetedConn struct {
	net.Conn
	firstLine string
	closed    atomic.Bool
}

func (g *greetedConn) Read(buffer []byte) (int, error) {
	n, err := g.Conn.Read(buffer)
	if g.firstLine == "" {
		line, _, _ := bytes.Cut(buffer[:n], []byte("\r"))
		g.firstLine = string(line)
	}
	return n, err
}

func (g *greetedConn) Close() error {
	g.closed.Store(true)
	return g.Conn.Close()
}

// tlsAlert starts the record with which a TLS server turns away plain text.
const tlsAlert = "\x15\x03"

func (t Target) wordGreeting(err error, firstLine string) *Error {
	failure := t.word(err)
	reply, isError := strings.CutPrefix(firstLine, "-")
	switch {
	case isError && (classOfReply(reply) == MaxClients || strings.HasPrefix(reply, "DENIED")):
		failure.Class, failure.Reason = classOfReply(reply), t.wordReply(reply)
	case strings.HasPrefix(firstLine, tlsAlert):
		failure.Class, failure.Reason = TLS, "speaks only TLS on this port; use rediss:// or --tls"
	case failure.Class == Refused:
		failure.Class, failure.Reason = Auth, reasonWrongPassword
	case failure.Reason == reasonClosed && firstLine == "" && t.usesTLS():
		failure.Reason = "closed the connection before any reply; it may need a client certificate (--cert and --key), or be a proxy: then connect to each backend"
	case failure.Reason == reasonClosed && firstLine == "":
		failure.Reason = "closed the connection before any reply; it may need TLS (rediss:// or --tls), or be a proxy: then connect to each backend"
	}
	return failure
}
