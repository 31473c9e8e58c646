// Package conn is one guarded connection to one server. It lets only read-only commands out, never
// retries or reconnects, and words every failure as one line that holds no password.
package conn

import (
	"context"
	"errors"
	"net"

	"github.com/redis/go-redis/v9"
)

// Conn is a connection that speaks RESP2. It is not safe for concurrent use. When a context ends
// during an exchange, the connection is closed: a time budget is better checked between exchanges.
type Conn struct {
	target Target
	socket net.Conn
	writer *spacingConn
	client *redis.Client

	db int
	leave
	commands int64
	// lost is the failure that ended the connection.
	lost *Error
}

// Target returns what was dialled.
func (c *Conn) Target() Target { return c.target }

// Commands counts the commands sent since Dial or Resume.
func (c *Conn) Commands() int64 { return c.commands }

// NoTouch reports whether the server has accepted CLIENT NO-TOUCH ON, which lets length commands
// and XINFO GROUPS pass the guard.
func (c *Conn) NoTouch() bool { return c.noTouch }

// Close ends the connection.
func (c *Conn) Close() {
	_ = c.socket.Close()
	_ = c.client.Close()
}

// Resume reports whether a connection that has lain idle still works, and counts its commands afresh.
// One that does not work is closed.
func (c *Conn) Resume(ctx context.Context) bool {
	c.commands = 0
	if c.Do(ctx, "PING").Err() != nil {
		c.Close()
		return false
	}
	return true
}

// Do sends one command. The result's error is nil, redis.Nil or an *Error.
func (c *Conn) Do(ctx context.Context, args ...any) *redis.Cmd {
	cmd := redis.NewCmd(ctx, args...)
	if c.Pipeline(ctx, cmd) == nil && ClassOf(cmd.Err()) != None {
		cmd.SetErr(c.Explain(cmd.Err()))
	}
	return cmd
}

// Select changes the database, and sends nothing when it is already the current one.
func (c *Conn) Select(ctx context.Context, db int) error {
	if db == c.db {
		return nil
	}
	return c.Do(ctx, "SELECT", db).Err()
}

// Pipeline sends the commands in one write and reads every reply. Commands can be sent again, with
// their Args changed in place; names in upper case pass the guard without allocating.
//
// It returns an *Error, which it also sets on every command, when the guard stops one or the
// connection fails. An error reply is left on its own command, for ClassOf and Explain.
func (c *Conn) Pipeline(ctx context.Context, cmds ...redis.Cmder) error {
	err := c.admit(ctx, cmds)
	if err == nil {
		err = c.exchange(ctx, cmds)
	}
	if err != nil {
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return err
	}
	for _, cmd := range cmds {
		c.track(cmd)
	}
	return nil
}

// Explain words the error of one command of a pipeline.
func (c *Conn) Explain(err error) error { return c.target.word(err) }

func (c *Conn) admit(ctx context.Context, cmds []redis.Cmder) error {
	if c.lost != nil {
		return c.lost
	}
	if ctx.Err() != nil {
		return c.target.canceled(ctx)
	}
	for _, cmd := range cmds {
		if err := guard(cmd.Args(), c.leave); err != nil {
			return c.Explain(err)
		}
		cmd.SetErr(nil)
	}
	return nil
}

func (c *Conn) exchange(ctx context.Context, cmds []redis.Cmder) error {
	c.commands += int64(len(cmds))
	// Only closing the socket wakes a blocked read.
	stop := context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	pipe := c.client.Pipeline()
	_ = pipe.BatchProcess(ctx, cmds...)
	_, err := pipe.Exec(context.WithoutCancel(ctx))
	if !stop() {
		c.lost = c.target.canceled(ctx)
	} else if err = transportError(err, cmds); err != nil {
		c.lost = c.target.word(err)
	} else {
		return nil
	}
	c.Close()
	return c.lost
}

// transportError returns the failure that is not a reply, if there was one. Exec gives only the
// first error, and a broken connection always marks the last command.
func transportError(first error, cmds []redis.Cmder) error {
	if first == nil {
		return nil
	}
	for _, err := range []error{first, cmds[len(cmds)-1].Err()} {
		if _, isReply := errors.AsType[redis.Error](err); err != nil && !isReply {
			return err
		}
	}
	return nil
}

// track follows the connection's state on the server.
func (c *Conn) track(cmd redis.Cmder) {
	if cmd.Err() != nil {
		return
	}
	switch args := cmd.Args(); word(args, 0) {
	case "CLIENT":
		c.noTouch = c.noTouch || word(args, 1) == "NO-TOUCH"
	case "SELECT":
		db, isInt := args[1].(int)
		if c.db = db; !isInt {
			c.db = -1
		}
	}
}

func (t Target) canceled(ctx context.Context) *Error {
	return &Error{Class: Canceled, Server: t.String(), Reason: "stopped: " + context.Cause(ctx).Error(), canceled: ctx.Err()}
}
