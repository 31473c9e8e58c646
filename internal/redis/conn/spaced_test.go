package conn

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

type recordingConn struct {
	net.Conn
	writes []int
}

func (r *recordingConn) Write(p []byte) (int, error) {
	r.writes = append(r.writes, len(p))
	return r.Conn.Write(p)
}

func TestSpacedBatchesAreWrittenOneByOne(t *testing.T) {
	server := redistest.Start(t)
	c := dial(t, targetOf(server))
	recorded := &recordingConn{Conn: c.writer.Conn}
	c.writer.Conn = recorded
	var batches [][]redis.Cmder
	var want []int
	for i := range 4 {
		name := strings.Repeat("k", 1+40*i)
		server.Do("SET", name, "v")
		batches = append(batches, []redis.Cmder{redis.NewCmd(t.Context(), "TYPE", name), redis.NewCmd(t.Context(), "MEMORY", "USAGE", []byte(name), "SAMPLES", int64(100*i))})
		want = append(want, RequestBytes(batches[i]))
	}
	const apart = 5 * time.Millisecond
	start := time.Now()
	if err := c.PipelineSpaced(t.Context(), apart, batches...); err != nil {
		t.Fatal(err)
	}
	if took := time.Since(start); !slices.Equal(recorded.writes, want) || took < 2*apart {
		t.Errorf("wrote %v in %v, want %v", recorded.writes, took, want)
	}
	for _, batch := range batches {
		if kind := fmt.Sprint(batch[0].(*redis.Cmd).Val()); kind != "string" || batch[1].Err() != nil {
			t.Errorf("got %v", batch)
		}
	}
}
