package conn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/units"
)

// Class says what kind of failure an error is.
type Class int

// After a failure up to Busy the connection still works; after any other it is gone.
const (
	// None is no error. A nil reply, redis.Nil, is none either.
	None Class = iota
	// Refused is an unknown, renamed or unpermitted command, or any error reply without a class.
	Refused
	// Moved is a cluster's answer for a key whose slot is elsewhere, on its way, or down.
	Moved
	// Forbidden is a command that the guard did not let out.
	Forbidden
	// Loading is a server that is reading its dataset, or a replica that serves none without its primary.
	Loading
	// Busy is a server held by a script or module.
	Busy

	Auth
	MaxClients
	TLS
	Network
	Timeout
	// Canceled is the end of the caller's context.
	Canceled
)

// Error is a failure worded as one line with the next step. It holds no password.
type Error struct {
	Class Class
	// Server is the target's name.
	Server string
	Reason string

	// canceled is the context's error. No other cause is kept, since one could quote the password.
	canceled error
}

func (e *Error) Error() string { return e.Server + ": " + e.Reason }

// Unwrap returns the context's error for the class Canceled.
func (e *Error) Unwrap() error { return e.canceled }

// ClassOf classes an error from Dial, from a Conn, or from one command of a pipeline.
func ClassOf(err error) Class {
	if err == nil || errors.Is(err, redis.Nil) {
		return None
	}
	if worded, ok := errors.AsType[*Error](err); ok {
		return worded.Class
	}
	if reply, ok := errors.AsType[redis.Error](err); ok {
		return classOfReply(reply.Error())
	}
	network, isNetwork := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return Canceled
	case isNetwork && network.Timeout():
		return Timeout
	}
	return Network
}

func classOfReply(reply string) Class {
	switch code, _, _ := strings.Cut(reply, " "); code {
	case "MOVED", "ASK", "TRYAGAIN", "CLUSTERDOWN", "REDIRECT":
		return Moved
	case "LOADING", "MASTERDOWN":
		return Loading
	case "BUSY":
		return Busy
	case "NOAUTH", "WRONGPASS", "DENIED":
		return Auth
	}
	if strings.HasPrefix(reply, "ERR max number of clients") {
		return MaxClients
	}
	return Refused
}

// Explain words a failure on a connection that was made with Open.
func (t Target) Explain(err error) *Error { return t.word(err) }

// word turns any failure into an Error about this target.
func (t Target) word(err error) *Error {
	worded := &Error{Class: ClassOf(err), Server: t.String()}
	if known, ok := errors.AsType[*Error](err); ok {
		worded.Reason, worded.canceled = known.Reason, known.canceled
	} else if reply, ok := errors.AsType[redis.Error](err); ok {
		worded.Reason = t.wordReply(reply.Error())
	} else {
		worded.Class, worded.Reason = t.wordTransport(err)
	}
	return worded
}

func (t Target) wordReply(reply string) string {
	switch code, _, _ := strings.Cut(reply, " "); {
	case code == "NOAUTH" && t.Password == "":
		return "needs a password; put it in REDISCLI_AUTH, and name an ACL user with --user"
	case code == "NOAUTH" || code == "WRONGPASS":
		return reasonWrongPassword
	case code == "DENIED":
		return "is in protected mode and takes local connections only; run rmemdiag on its host, or give the server a password"
	case code == "LOADING":
		return "is still loading its dataset; try again when INFO shows loading:0"
	case code == "MASTERDOWN":
		return "is a replica that has lost its primary and serves no data; examine the primary"
	case code == "BUSY":
		return "is busy running a script; wait for it, or stop it with SCRIPT KILL or FUNCTION KILL"
	case classOfReply(reply) == MaxClients:
		return "has reached maxclients and takes no more connections; close idle clients or raise maxclients from an open one"
	}
	// Servers quote the arguments of a command that they do not know.
	reply, _, _ = strings.Cut(reply, ", with args")
	return "answered " + t.quote(reply)
}

const reasonWrongPassword = "did not accept the user name and password; check both, and that the user is enabled"

func (t Target) wordTransport(err error) (Class, string) {
	operation, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*net.DNSError)):
		return Network, "the host name does not resolve; check its spelling, and that this machine is on the server's network"
	case operation != nil && operation.Op == "dial":
		return t.wordDial(operation)
	case ClassOf(err) == Timeout:
		return Timeout, fmt.Sprintf("no reply within %s; the server is frozen or overloaded, or needs a longer --timeout", units.Duration(t.timeout()))
	case errors.As(err, new(tls.RecordHeaderError)):
		return TLS, "does not speak TLS on this port; use redis:// and no TLS option, or its TLS port"
	case operation != nil && operation.Op == "remote error":
		return TLS, fmt.Sprintf("refused the TLS handshake (%v); give a client certificate that it trusts with --cert and --key", operation.Err)
	case operation != nil || errors.As(err, new(*os.SyscallError)) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return Network, reasonClosed
	}
	return Network, "sent a reply that could not be read; check that this is a Redis or Valkey server, and not a proxy"
}

const reasonClosed = "the connection was closed; check whether the server restarted or dropped the client, and run again"

func (t Target) wordDial(operation *net.OpError) (Class, string) {
	if operation.Timeout() {
		return Timeout, fmt.Sprintf("no connection within %s; check the address and any firewall, or raise --timeout", units.Duration(t.timeout()))
	}
	cause := operation.Err
	if call, ok := errors.AsType[*os.SyscallError](cause); ok {
		cause = call.Err
	}
	return Network, fmt.Sprintf("%v; check the address and that the server is running", cause)
}

// quote makes a server's words fit to print.
func (t Target) quote(text string) string {
	if t.Password != "" {
		text = strings.ReplaceAll(text, t.Password, "***")
	}
	return printable(text)
}

func printable(text string) string {
	quoted := strconv.Quote(fmt.Sprintf("%.200s", text))
	return quoted[1 : len(quoted)-1]
}
