package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

// Too large a share of the slots' tables for each string would have to be taken off the hashes.
func TestAShardsKeysShareTheTablesOfItsOwnSlots(t *testing.T) {
	redistest.Slow(t)
	u := newUser(t)
	cluster := redistest.Find(t, "Redis 8.2 or later", func(b redistest.Build) bool { return b.AtLeast(8, 2) }).StartCluster(t, redistest.ClusterShape{Shards: 3})
	const jobs, traceBytes = 2000, 900
	cluster.Load(12*jobs, func(i int) []any {
		if i < jobs {
			return []any{"HSET", fmt.Sprint("job:", i), "trace", strings.Repeat("x", traceBytes), "id", i}
		}
		return []any{"SET", fmt.Sprint("page:", i), "x"}
	})
	if bytes := u.keys(cluster.Primaries[0].URL(), "--full").family("job:*").Bytes.Value; bytes < jobs*traceBytes {
		t.Errorf("job:* has %d bytes, but its values alone are %d", bytes, jobs*traceBytes)
	}
}
