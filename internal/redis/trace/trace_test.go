package trace

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/rmemdiag/rmemdiag/internal/redistest"
)

func readAll(text string) (requests []Request, summary Summary, err error) {
	summary, err = Read(strings.NewReader(text), func(r *Request) error {
		requests = append(requests, *r)
		return nil
	})
	return requests, summary, err
}

func wantRequests(t *testing.T, text string, want []Request) {
	t.Helper()
	if got, _, err := readAll(text); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

const cleanCSV = "time,op,key,size,ttl\n0,set,a:1,100,60\n0.5,get,\"b,2\",20,\n1,del,a:1,,\n"

func TestCSVAsPeopleSaveIt(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write([]byte(cleanCSV))
	_ = zipper.Close()
	encoder, _ := zstd.NewWriter(nil)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(cleanCSV)
	for name, text := range map[string]string{
		"clean":       cleanCSV,
		"gzip":        zipped.String(),
		"zstd":        string(encoder.EncodeAll([]byte(cleanCSV), nil)),
		"UTF-16":      wide,
		"BOM, CRLF":   "\ufeff" + strings.ReplaceAll(cleanCSV, "\n", "\r\n"),
		"title":       "Traffic on Monday\n\n" + strings.ReplaceAll(cleanCSV, "\n", "\n\n,,,,\n"),
		"semicolons":  "Key; OP;\"Time\";Size;TTL;note\na:1; SET;0;100;60;x\nb,2;Get;0.5;20;-1\na:1;DEL;1",
		"tabs":        "time\top\tkey\tttl\tsize\n0\tset\ta:1\t60\t100.0\n0.5\tget\tb,2\t\t20\n1\tdel\ta:1\n",
		"extra comma": strings.Replace(cleanCSV, "1,del,a:1,,\n", "1,del,a:1,,,\n", 1),
	} {
		t.Run(name, func(t *testing.T) {
			wantRequests(t, text, []Request{{Op: Set, Key: "a:1", Size: 100, TTL: 60e6}, {At: 5e5, Op: Get, Key: "b,2", Size: 20}, {At: 1e6, Op: Delete, Key: "a:1"}})
		})
	}
}

func TestABadLineIsReportedWithItsNumber(t *testing.T) {
	const header, get = "title\ntime,op,key,size,ttl\n\n", `5.0 [0 127.0.0.1:1] "GET" "a"` + "\n"
	for text, want := range map[string]string{
		"":                                                 "not a trace",
		"used_memory:100\n":                                "not a trace",
		header:                                             "no request",
		"time,op,key,size\r1,get,a,1\r":                    "bare carriage return",
		"time,op,key\n":                                    "line 1: the header has no size column",
		header + "soon,get,a,1\n":                          `line 4: the time "soon"`,
		header + "1700000000000,get,a,1\n":                 "line 4: the time \"1700000000000\" is too large for seconds",
		header + "9,get,a,1\n1,get,a,1\n":                  "line 5: the time goes backwards",
		header + "1,put,a,1\n":                             `line 4: the op "put"`,
		header + "1,get,,1\n":                              "line 4: the key is missing",
		header + "1,set,a,\n":                              `line 4: the size ""`,
		header + "1,set,a,1.000\n":                         `line 4: the size "1.000"`,
		header + "1,set,a,1,NaN\n":                         `line 4: the ttl "NaN"`,
		header + "1,set,a,b,1,5\n":                         "line 4: 6 fields",
		header + "1,get,a,1\n2,get,\"a,1\n":                "line 5: ",
		"OK\n" + get + "what\n" + get:                      "line 3: not a MONITOR line",
		get + `5.1 [0 lua] "SET" "a"` + "\n":               "line 2: set: its arguments",
		get + `5.1 [0 lua] "AUTH" "s3cret` + "\n":          "line 2: not a MONITOR line",
		"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00\xff\xff": "after line 0",
	} {
		if _, _, err := readAll(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestMonitorAsATerminalShowsIt(t *testing.T) {
	const text = "$ redis-cli monitor\r\nOK\r\n" + `1.5 [2 [::1]:50] "get" "a\x00\"] "` + "\r\n(3.21s)\n" +
		`2.0 [0 unix:/run/redis.sock] "PEXPIREAT" "a" "5000"` + "\n" + `3.0 [0 lua] "SET" "cut`
	wantRequests(t, text, []Request{{At: 1.5e6, Op: Get, DB: 2, Key: "a\x00\"] "}, {At: 2e6, Op: Expire, Key: "a", TTL: 3e6}})
}

// monitor records what a real server prints for the commands, without the times.
func monitor(t *testing.T, server *redistest.Server, commands [][]any) ([]Request, Summary) {
	connection, err := net.Dial("tcp", server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = connection.Close() }()
	fmt.Fprint(connection, "MONITOR\r\n")
	lines := bufio.NewScanner(connection)
	lines.Scan()
	for _, command := range append(commands, []any{"ECHO", "the end"}) {
		server.Do(command...)
	}
	var text strings.Builder
	for lines.Scan() && !strings.Contains(lines.Text(), "the end") {
		fmt.Fprintln(&text, lines.Text())
	}
	requests, summary, err := readAll(text.String())
	if err != nil {
		t.Fatal(err)
	}
	for i := range requests {
		requests[i].At = 0
	}
	return requests, summary
}

func TestMonitorOfRealServers(t *testing.T) {
	var everyByte []byte
	for b := range 256 {
		everyByte = append(everyByte, byte(b))
	}
	odd := string(everyByte)
	redistest.Each(t, func(t *testing.T, build redistest.Build) {
		got, summary := monitor(t, build.Start(t), [][]any{
			{"SET", odd, odd, "EX", 60}, {"PSETEX", "a", 1500, "xy"}, {"SET", "a", "x", "NX"}, {"SET", "a", "x", "KEEPTTL"},
			{"MSET", "b", "1", "c", "22"}, {"MGET", "a", "b"}, {"EXPIRE", "b", 5}, {"EXPIRE", "c", 0}, {"PERSIST", "b"}, {"INCR", "b"},
			{"HSET", "h", "f", "1234"}, {"HSET", "h", "f", "12"}, {"HDEL", "h", "f"}, {"ZADD", "z", "NX", 1, "m"},
			{"RPUSH", "l", "1234"}, {"LPOP", "l"}, {"EVAL", "return redis.call('GET', KEYS[1])", 1, "a"},
			{"UNLINK", "a"}, {"PFADD", "p", "x"}, {"FLUSHALL"},
		})
		want := []Request{
			{Op: Set, Key: odd, Size: 256, TTL: 60e6}, {Op: Set, Key: "a", Size: 2, TTL: 1.5e6}, {Op: SetIfAbsent, Key: "a", Size: 1}, {Op: SetKeepingTTL, Key: "a", Size: 1},
			{Op: Set, Key: "b", Size: 1}, {Op: Set, Key: "c", Size: 2}, {Op: Get, Key: "a"}, {Op: Get, Key: "b"},
			{Op: Expire, Key: "b", TTL: 5e6}, {Op: Delete, Key: "c"}, {Op: Expire, Key: "b"}, {Op: SetKeepingTTL, Key: "b", Size: counterBytes},
			{Op: Grow, Key: "h", Size: 5 + elementOverhead}, {Op: Grow, Key: "h", Size: -2}, {Op: Grow, Key: "h", Size: -3 - elementOverhead},
			{Op: Grow, Key: "z", Size: 2 + elementOverhead}, {Op: Grow, Key: "l", Size: 4 + elementOverhead}, {Op: Grow, Key: "l", Size: -4 - elementOverhead},
			{Op: Get, Key: "a"}, {Op: Delete, Key: "a"}, {Op: Flush},
		}
		if !slices.Equal(got, want) || len(summary.Ignored) != 1 || summary.Ignored["pfadd"] != 1 {
			t.Errorf("got %+v, ignoring %v\nwant %+v", got, summary.Ignored, want)
		}
	})
}

func FuzzRead(f *testing.F) {
	f.Add(cleanCSV)
	for name := range effects {
		f.Add(`1.5 [0 lua] "` + name + `" "a" "10" "ex" "5"` + "\n")
	}
	f.Fuzz(func(t *testing.T, text string) {
		requests, _, _ := readAll(text)
		for i, r := range requests {
			if r.At < 0 || r.TTL < 0 || r.Size < 0 && r.Op != Grow || i > 0 && r.At < requests[i-1].At {
				t.Fatalf("request %d is %+v", i, r)
			}
		}
	})
}

func TestReplacedKeyForgetsItsMembers(t *testing.T) {
	var text strings.Builder
	for _, command := range []string{"HSET a f 12345", "HSET a f 123", "HSET b f 1", "DEL a", "HSET a f 123", "HSET b f 1", "HDEL a f", "HDEL a f"} {
		text.WriteString(`1.0 [0 lua] "` + strings.ReplaceAll(command, " ", `" "`) + "\"\n")
	}
	requests, _, err := readAll(text.String())
	var sizes []int64
	for _, r := range requests {
		sizes = append(sizes, r.Size)
	}
	if want := []int64{6 + elementOverhead, -2, 2 + elementOverhead, 0, 4 + elementOverhead, 0, -4 - elementOverhead}; err != nil || !slices.Equal(sizes, want) {
		t.Errorf("got %v, want %v: %v", sizes, want, err)
	}
}

// BenchmarkLongLine gives the time for one value of 32 MB against that for the same bytes in values of 4 KB.
func BenchmarkLongLine(b *testing.B) {
	const all, short = 32 << 20, 4 << 10
	line := func(bytes int) string { return `1.0 [0 lua] "SET" "k" "` + strings.Repeat("x", bytes) + "\"\n" }
	texts := [2]string{line(all), strings.Repeat(line(short), all/short)}
	var took [2]time.Duration
	for b.Loop() {
		for i, text := range texts {
			start := time.Now()
			if _, _, err := readAll(text); err != nil {
				b.Fatal(err)
			}
			took[i] += time.Since(start)
		}
	}
	b.ReportMetric(took[0].Seconds()/took[1].Seconds(), "of-short-lines")
}
