package recording

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/rmemdiag/rmemdiag/internal/compressed"
	"github.com/rmemdiag/rmemdiag/internal/source"
	"github.com/rmemdiag/rmemdiag/internal/units"
)

// mostInMemory bounds a recording that is compressed or comes through a pipe, and so has to be held whole.
const mostInMemory = 1 << 30

// Format makes recordings a source.
var Format = source.Format{
	Sniff: sniff,
	Examine: func(ctx context.Context, name string, content io.Reader, request source.Request) (reading source.Reading, err error) {
		err = use(name, content, func(c contents) error {
			reading, err = c.examine(ctx, request)
			return err
		})
		for _, node := range reading.Nodes {
			node.Source.Snapshot, node.Source.Recording = name, true
		}
		return reading, err
	},
}

// use reads a plain file in place, since a recording is gone through several times, and else the content.
func use(name string, content io.Reader, read func(contents) error) error {
	var c contents
	if file, size := openPlain(name); file != nil {
		defer func() { _ = file.Close() }()
		c = contents{file, size}
	} else if data, err := io.ReadAll(io.LimitReader(content, mostInMemory+1)); err != nil {
		return fmt.Errorf("%s: %w", name, damaged(err.Error()))
	} else if len(data) > mostInMemory {
		return fmt.Errorf("%s: a recording of over %s must be a plain file; unpack it first", name, units.Bytes(mostInMemory))
	} else {
		c = contents{bytes.NewReader(data), int64(len(data))}
	}
	err := c.checkVersion()
	if err == nil {
		err = read(c)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// openOrdinary returns nil for anything but an ordinary file. Opening a pipe could block, or lose its content.
func openOrdinary(path string) *os.File {
	if stat, err := os.Stat(path); err != nil || !stat.Mode().IsRegular() {
		return nil
	}
	file, _ := os.Open(path)
	return file
}

// openPlain returns nil unless the path is a recording that is not compressed.
func openPlain(path string) (file *os.File, size int64) {
	if file = openOrdinary(path); file == nil {
		return nil, 0
	}
	if stat, err := file.Stat(); err == nil && startsRecording(file) {
		return file, stat.Size()
	}
	_ = file.Close()
	return nil, 0
}

func startsRecording(content io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(content, int64(len(title))))
	return sniff(start)
}

// MayBe reports whether a source's name is that of a recording, or of a pipe that could bring one.
func MayBe(name string) bool {
	file := openOrdinary(name)
	if file == nil {
		stat, err := os.Stat(name)
		return name == "-" || err == nil && stat.Mode()&os.ModeNamedPipe != 0
	}
	defer func() { _ = file.Close() }()
	content, err := compressed.Open(file)
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }()
	return startsRecording(content)
}
