package replay

import (
	"math/rand/v2"
	"testing"

	"github.com/rmemdiag/rmemdiag/embeddedsim/internal/engine"
	"github.com/rmemdiag/rmemdiag/internal/redis/trace"
)

func TestRequestLogGivesBackWhatItTook(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	anySize := func(bits int) int64 { return random.Int64N(1<<bits) >> random.IntN(2*bits) }
	var log requestLog
	var want []request
	for at := engine.Time(1e15); len(log.chunks) < 3; at += engine.Time(anySize(40)) {
		r := request{at: at, key: min(uint32(anySize(20)), log.keys), size: int32(anySize(30) - anySize(28)), nameLen: anySize(28), op: trace.Op(random.IntN(int(trace.Flush) + 1))}
		if r.ttl = engine.Time(anySize(60)); random.IntN(2) == 0 {
			r.ttl -= r.ttl % engine.Second
		}
		want = append(want, r)
		log.add(&r)
	}
	read := 0
	for i, r := range log.all {
		if read++; *r != want[i] {
			t.Fatalf("request %d is %+v, want %+v", i, *r, want[i])
		}
	}
	if read != len(want) || log.count != len(want) {
		t.Errorf("read %d requests of %d", read, len(want))
	}
}
