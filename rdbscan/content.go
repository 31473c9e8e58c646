package rdbscan

import (
	"io"
	"slices"
)

const (
	// lzfWindow is how far back an LZF reference can reach.
	lzfWindow = 8 << 10
	// lzfMaxRatio is the most that LZF can expand: three bytes give 264.
	lzfMaxRatio = 88
)

// content reads the bytes of one stored string, decompressing no more of it than is asked for.
type content struct {
	in         *source
	compressed bool
	// length is the whole string's. stored counts its bytes left in the file, and left those that
	// they have yet to yield.
	length, stored, left int64
	// buf[pos:] has been decoded and not yet read. What is before it serves LZF's references.
	buf []byte
	pos int
}

// open starts on a string that is not stored as an integer, given its first byte.
func (c *content) open(first byte) {
	c.buf, c.pos, c.compressed = c.buf[:0], 0, first == stringLZF
	if c.compressed {
		c.stored, c.length = c.in.count(), c.in.count()
		if c.length > c.stored*lzfMaxRatio {
			c.in.failf(ErrCorrupt, "%d compressed bytes cannot hold %d", c.stored, c.length)
		}
	} else {
		c.length = c.in.asCount(c.in.numberFrom(first))
		c.stored = c.length
	}
	c.left = c.length
}

// close skips the rest of the string.
func (c *content) close() {
	if c.left == 0 && c.stored > 0 {
		c.in.failf(ErrCorrupt, "a compressed string is longer than it says")
	}
	c.in.skip(max(c.stored, 0))
}

// start returns the string's first n bytes, or all of a shorter one. It must come before any Read.
func (c *content) start(n int) []byte {
	c.decode(n)
	return c.buf[:min(n, len(c.buf))]
}

// decode extends buf to n bytes or slightly more, if the string has them.
func (c *content) decode(n int) {
	if !c.compressed {
		more := min(int64(max(n-len(c.buf), 0)), c.left)
		c.buf = c.in.appendTo(c.buf, more)
		c.stored, c.left = c.stored-more, c.left-more
		return
	}
	for len(c.buf) < n && c.left > 0 && c.in.ok() {
		if c.inflateUsual(n); len(c.buf) < n && c.left > 0 {
			c.inflate()
		}
	}
}

// inflateUsual decodes up to n bytes or slightly more, straight from the buffer. It stops before an
// instruction that is damaged or near the buffer's end.
func (c *content) inflateUsual(n int) {
	const longestRun, longestReference = 32, 264
	in, from := c.in.buf, c.in.pos
	start, to := len(c.buf), len(c.buf)
	lastFrom, lastTo := from+int(min(c.stored, int64(len(in)-from-longestRun))), to+int(min(c.left, int64(n-to+longestReference)))
	out := slices.Grow(c.buf, lastTo-to+longestRun)[:lastTo+longestRun]
	for to < n && from < lastFrom {
		control := int(in[from])
		if control < longestRun {
			if from+control+2 > lastFrom || to+control+1 > lastTo {
				break
			}
			// Copying more than is needed spares a branch. The next instruction overwrites the rest.
			copyWords(out[to:], in[from+1:])
			if control >= 16 {
				copyWords(out[to+16:], in[from+17:])
			}
			from, to = from+control+2, to+control+1
			continue
		}
		length, next := control>>5+2, from+2
		if length == 9 {
			length, next = length+int(in[from+1]), next+1
		}
		back := (control&31<<8 | int(in[next-1])) + 1
		if next > lastFrom || back > to || to+length > lastTo {
			break
		}
		if length <= 16 && back >= length {
			copyWords(out[to:], out[to-back:])
		} else {
			for i := to; i < to+length; {
				i += copy(out[i:to+length], out[to-back:i])
			}
		}
		from, to = next, to+length
	}
	c.buf, c.stored, c.left = out[:to], c.stored-int64(from-c.in.pos), c.left-int64(to-start)
	c.in.pos = from
}

// copyWords copies 16 bytes.
func copyWords(dst, src []byte) {
	words := [16]byte(src)
	*(*[16]byte)(dst) = words
}

// inflate decodes one LZF instruction: a run of literals, or a reference to earlier output.
func (c *content) inflate() {
	control := int(c.in.byte())
	n := control + 1
	if control < 32 {
		c.buf = append(c.buf, c.in.take(n)...)
		c.stored -= int64(1 + n)
	} else {
		if n = control>>5 + 2; n == 9 {
			n += int(c.in.byte())
			c.stored--
		}
		from := len(c.buf) - (control&31<<8 | int(c.in.byte())) - 1
		c.stored -= 2
		if from < 0 {
			c.in.failf(ErrCorrupt, "a compressed string refers to bytes before its start")
			return
		}
		// The reference may overlap its own output, and so repeat it.
		for end := len(c.buf) + n; len(c.buf) < end; {
			c.buf = append(c.buf, c.buf[from:min(len(c.buf), from+end-len(c.buf))]...)
		}
	}
	if c.left -= int64(n); c.left < 0 || c.stored < 0 {
		c.in.failf(ErrCorrupt, "a compressed string does not match its lengths")
	}
}

func (c *content) Read(p []byte) (int, error) {
	if c.pos == len(c.buf) {
		c.pos = copy(c.buf, c.buf[max(len(c.buf)-lzfWindow, 0):])
		c.buf = c.buf[:c.pos]
		c.decode(c.pos + len(p))
	}
	n := copy(p, c.buf[c.pos:])
	c.pos += n
	if n == 0 {
		return 0, io.EOF
	}
	return n, nil
}
