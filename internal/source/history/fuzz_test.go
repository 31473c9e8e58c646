package history

import (
	"testing"
	"time"
)

// fuzzFormat leaves out the diagnosis, which FuzzParse spends most of its time on.
func fuzzFormat(f *testing.F, seeds ...string) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := parse(data, "file", time.UTC)
		if err != nil {
			return
		}
		for _, s := range c.series {
			for i, p := range s.samples {
				if !(p.value >= 0) || i > 0 && !p.at.After(s.samples[i-1].at) {
					t.Fatalf("sample %d is %v", i, p)
				}
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	fuzzFormat(f, `{"status":"success","data":{"resultType":"matrix","result":[{"metric":{"__name__":"redis_memory_used_bytes"},"values":[[1770000000,"9e8"],[1770000060.5,"NaN"]]}]}}`)
}

func FuzzCloudWatch(f *testing.F) {
	fuzzFormat(f, `{"MetricDataResults":[{"Id":"m1","Label":"BytesUsedForCache","Timestamps":["2026-01-31T00:00:00+00:00",1770000000],"Values":[9e8,8e8]}]}`,
		`{"Label":"Evictions","Datapoints":[{"Timestamp":"2026-01-31T00:00:00Z","Sum":5}]}`)
}

func FuzzCSV(f *testing.F) {
	fuzzFormat(f, "Time,used,max\n1770000000000,900000000,2 GiB\n1770000060000,1.2 GiB,", "sep=;\r\nSeries;Time;Value\r\nused;2026-01-31 14:05:00;1,25 GiB\r\n")
}
