package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

var errArguments = errors.New("its arguments are not those of the command")

const (
	// elementOverhead is a guess between a packed element's few bytes and a table entry's fifty.
	elementOverhead = 16
	counterBytes    = 8
	// mostIgnored bounds the names of unknown commands that are kept.
	mostIgnored = 100
)

// translator turns commands into requests.
type translator struct {
	*reader
	// sizes lets a member that is written again add nothing.
	sizes knownSizes
}

type effect struct {
	leastArgs int
	apply     func(*translator, *command) error
}

var effects = func() map[string]effect {
	byName := map[string]effect{}
	add := func(names string, leastArgs int, apply func(*translator, *command) error) {
		for name := range strings.FieldsSeq(names) {
			byName[name] = effect{leastArgs, apply}
		}
	}
	add(`get getrange strlen getbit bitcount hget hmget hgetall hkeys hvals hlen hexists hscan lrange lindex llen smembers sismember
		smismember scard srandmember sscan zrange zrevrange zrangebyscore zrevrangebyscore zscore zrank zrevrank zcard zcount zscan
		xrange xrevrange xlen pfcount`, 1, onFirstKey(Get))
	add("mget touch", 1, onEveryKey(Get))
	add("del unlink", 1, onEveryKey(Delete))
	add("getdel", 1, onFirstKey(Get, Delete))
	add("persist", 1, onFirstKey(Expire))
	add("getex", 1, (*translator).getex)
	add("set setnx getset", 2, (*translator).set)
	add("setex psetex", 3, (*translator).setex)
	add("mset msetnx", 2, (*translator).mset)
	add("incr decr incrby decrby incrbyfloat", 1, func(t *translator, c *command) error { return t.request(c, SetKeepingTTL, counterBytes, 0) })
	add("expire pexpire expireat pexpireat", 2, (*translator).expire)
	add("rpush lpush xadd append", 2, (*translator).push)
	add("lpop rpop spop zpopmin zpopmax blpop brpop", 1, func(t *translator, c *command) error { return t.request(c, Grow, -t.sizes.lastPush(c.args[0]), 0) })
	add("hset hmset hsetnx hincrby hincrbyfloat sadd zadd zincrby hdel srem zrem", 2, (*translator).changeMembers)
	add("flushall flushdb", 0, (*translator).flush)
	// These change no key. What a script does is on lines of its own.
	add(`ping echo select auth hello client info config command dbsize scan keys exists type ttl pttl object memory time multi exec
		discard watch unwatch eval evalsha eval_ro evalsha_ro fcall fcall_ro script publish subscribe psubscribe unsubscribe
		punsubscribe cluster readonly slowlog quit`, 0, func(*translator, *command) error { return nil })
	return byName
}()

func (t *translator) translate(c *command) error {
	effect, known := effects[c.name]
	switch {
	case !known && (len(t.summary.Ignored) < mostIgnored || t.summary.Ignored[c.name] > 0):
		t.summary.Ignored[strings.Clone(c.name)]++
	case known && len(c.args) < effect.leastArgs:
		return fmt.Errorf("%s: %w", c.name, errArguments)
	case known:
		return effect.apply(t, c)
	}
	return nil
}

// request emits an operation on the command's first key.
func (t *translator) request(c *command, op Op, size, ttl int64) error {
	if op == Delete || op == Set {
		t.sizes.forget(c.args[0])
	}
	return t.emit(Request{At: c.at, Op: op, DB: c.db, Key: c.args[0], Size: size, TTL: ttl})
}

func onFirstKey(ops ...Op) func(*translator, *command) error {
	return func(t *translator, c *command) (err error) {
		for i := 0; i < len(ops) && err == nil; i++ {
			err = t.request(c, ops[i], 0, 0)
		}
		return err
	}
}

func onEveryKey(op Op) func(*translator, *command) error {
	return func(t *translator, c *command) (err error) {
		for ; len(c.args) > 0 && err == nil; c.args = c.args[1:] {
			err = t.request(c, op, 0, 0)
		}
		return err
	}
}

// ttlUnits gives the seconds in the unit of each option or command that sets a TTL. Those that end
// in "at" take a Unix time.
var ttlUnits = map[string]float64{
	"ex": 1, "exat": 1, "setex": 1, "expire": 1, "expireat": 1,
	"px": 0.001, "pxat": 0.001, "psetex": 0.001, "pexpire": 0.001, "pexpireat": 0.001,
}

// ttl reads a TTL. MONITOR also shows commands that failed, so a bad one is no fault of the trace.
func (c *command) ttl(form, text string) (ttl int64, valid bool) {
	value, err := strconv.ParseInt(text, 10, 64)
	if ttl = micros(float64(value) * ttlUnits[form]); strings.HasSuffix(form, "at") {
		ttl -= c.at
	}
	return ttl, err == nil
}

// ttlOption finds EX, PX, EXAT or PXAT among options.
func (c *command) ttlOption(options []string) (ttl int64, found bool) {
	for i := 0; i+1 < len(options); i++ {
		if form := strings.ToLower(options[i]); ttlUnits[form] > 0 {
			ttl, _ = c.ttl(form, options[i+1])
			return ttl, true
		}
	}
	return 0, false
}

func hasOption(options []string, name string) bool {
	return slices.ContainsFunc(options, func(option string) bool { return strings.EqualFold(option, name) })
}

func (t *translator) set(c *command) error {
	op, options := Set, c.args[2:]
	switch {
	case c.name == "setnx" || hasOption(options, "nx"):
		op = SetIfAbsent
	case hasOption(options, "xx"):
		op = SetIfPresent
	case hasOption(options, "keepttl"):
		op = SetKeepingTTL
	}
	ttl, timed := c.ttlOption(options)
	if timed && ttl <= 0 {
		return nil
	}
	return t.request(c, op, int64(len(c.args[1])), ttl)
}

func (t *translator) setex(c *command) error {
	if ttl, _ := c.ttl(c.name, c.args[1]); ttl > 0 {
		return t.request(c, Set, int64(len(c.args[2])), ttl)
	}
	return nil
}

func (t *translator) mset(c *command) (err error) {
	op := Set
	if c.name == "msetnx" {
		op = SetIfAbsent
	}
	for ; len(c.args) > 1 && err == nil; c.args = c.args[2:] {
		err = t.request(c, op, int64(len(c.args[1])), 0)
	}
	return err
}

func (t *translator) getex(c *command) error {
	err := t.request(c, Get, 0, 0)
	if ttl, _ := c.ttlOption(c.args[1:]); err == nil && (ttl > 0 || hasOption(c.args[1:], "persist")) {
		return t.request(c, Expire, 0, ttl)
	}
	return err
}

func (t *translator) expire(c *command) error {
	ttl, valid := c.ttl(c.name, c.args[1])
	switch {
	case !valid:
		return nil
	case ttl <= 0:
		return t.request(c, Delete, 0, 0)
	}
	return t.request(c, Expire, 0, ttl)
}

func (t *translator) push(c *command) error {
	var bytes int64
	for _, element := range c.args[1:] {
		bytes += int64(len(element))
	}
	if c.name != "append" {
		bytes += elementOverhead
		t.sizes.notePush(c.args[0], bytes/int64(len(c.args)-1))
	}
	return t.request(c, Grow, bytes, 0)
}

// changeMembers handles the commands that add or remove a hash's fields, or a set's or sorted set's members.
func (t *translator) changeMembers(c *command) error {
	args := c.args[1:]
	removes := c.name == "hdel" || c.name == "srem" || c.name == "zrem"
	stride, nameAt := 2, 0
	switch {
	case removes || c.name == "sadd":
		stride = 1
	case c.name[0] == 'z':
		nameAt = 1
		for len(args) > 0 && hasOption([]string{"nx", "xx", "gt", "lt", "ch", "incr"}, args[0]) {
			args = args[1:]
		}
	}
	var growth int64
	for ; len(args) >= stride; args = args[stride:] {
		size := int64(len(args[0])+(stride-1)*len(args[stride-1])) + elementOverhead
		if removes {
			size = 0
		}
		growth += t.sizes.resize(c.args[0], args[nameAt], size)
	}
	if growth == 0 && removes {
		return nil
	}
	return t.request(c, Grow, growth, 0)
}

func (t *translator) flush(c *command) error {
	t.sizes.byHash = nil
	return t.emit(Request{At: c.at, Op: Flush})
}
