package conn

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
)

// PipelineSpaced is Pipeline for several batches, which are written so long apart and then all answered.
// They share one round trip, and yet the server gets them one by one and serves others in between.
func (c *Conn) PipelineSpaced(ctx context.Context, apart time.Duration, batches ...[]redis.Cmder) error {
	if len(batches) == 1 {
		return c.Pipeline(ctx, batches[0]...)
	}
	c.writer.apart, c.writer.lengths = apart, make([]int, len(batches))
	defer func() { c.writer.lengths = nil }()
	for i, batch := range batches {
		c.writer.lengths[i] = RequestBytes(batch)
	}
	return c.Pipeline(ctx, slices.Concat(batches...)...)
}

// RequestBytes is the size of some commands on the wire.
func RequestBytes(cmds []redis.Cmder) (bytes int) {
	header := func(n int) int {
		length := len("$1\r\n")
		for ; n >= 10; n /= 10 {
			length++
		}
		return length
	}
	for _, cmd := range cmds {
		bytes += header(len(cmd.Args()))
		for _, arg := range cmd.Args() {
			var length int
			switch arg := arg.(type) {
			case string:
				length = len(arg)
			case []byte:
				length = len(arg)
			case int64:
				length = len(strconv.AppendInt(make([]byte, 0, 20), arg, 10))
			default:
				length = len(fmt.Sprint(arg))
			}
			bytes += header(length) + length + len("\r\n")
		}
	}
	return bytes
}

// spacingConn waits between batches, which go-redis would write as one.
type spacingConn struct {
	net.Conn
	timeout, apart time.Duration
	// lengths holds what is left to write of each batch, and due is when the next may begin.
	lengths []int
	due     time.Time
}

func (s *spacingConn) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if len(s.lengths) == 0 {
			n, err := s.Conn.Write(p[written:])
			return written + n, err
		}
		if Pause(time.Until(s.due)); s.SetWriteDeadline(time.Now().Add(s.timeout)) != nil {
			return written, net.ErrClosed
		}
		var n int
		began := time.Now()
		n, err = s.Conn.Write(p[written:min(written+s.lengths[0], len(p))])
		if written, s.lengths[0] = written+n, s.lengths[0]-n; s.lengths[0] == 0 {
			s.lengths, s.due = s.lengths[1:], began.Add(s.apart)
		}
	}
	return written, err
}
