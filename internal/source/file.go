package source

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/rmemdiag/rmemdiag/internal/compressed"
)

// Format is one kind of file. Its functions are given the content, decompressed.
type Format struct {
	// Sniff tells the format by a file's first 512 bytes. It is nil for the one format that takes
	// whatever no other does.
	Sniff   func(header []byte) bool
	Examine func(ctx context.Context, name string, content io.Reader, request Request) (Reading, error)
	// Each is nil for a format that does not hold every key.
	Each func(ctx context.Context, name string, content io.Reader, request Request, filter Filter, visit Visit) (notes []string, err error)
}

// File is a file or standard input, in one of several formats.
type File struct {
	path    string
	formats []Format
	// drained is set once standard input or a pipe has been read. Its reading is then kept, and not its
	// bytes, which can be many and hold values.
	drained bool
	kept    Reading
}

// NewFile returns the file at the path, or standard input for "-". It is opened anew for each reading.
func NewFile(path string, formats []Format) *File { return &File{path: path, formats: formats} }

// Examine reads the file, and applies the assumptions.
func (f *File) Examine(ctx context.Context, request Request) (Reading, error) {
	reading := f.kept
	if len(reading.Nodes) == 0 {
		err := f.read(request, func(format Format, content io.Reader) (err error) {
			reading, err = format.Examine(ctx, f.name(), content, request)
			reading.Listable = format.Each != nil && !f.drained
			return err
		})
		if err != nil {
			return Reading{}, err
		}
	}
	// A reading of a part cannot answer any other question.
	if f.drained && (request.Part.IsAll() || len(f.kept.Nodes) > 0) {
		f.kept, reading = reading, reading.clone()
	}
	for _, node := range reading.Nodes {
		request.Assume.Apply(node)
	}
	return reading, nil
}

// Each lists the keys of a file that holds them all.
func (f *File) Each(ctx context.Context, request Request, filter Filter, visit Visit) (notes []string, err error) {
	err = f.read(request, func(format Format, content io.Reader) error {
		if format.Each == nil {
			return fmt.Errorf("%s is not an RDB file, so it does not list every key; give a dump or a server", f.name())
		}
		notes, err = format.Each(ctx, f.name(), content, request, filter, visit)
		return err
	})
	return notes, err
}

// Close has nothing to do, since no file is held open.
func (f *File) Close() {}

func (f *File) name() string {
	if f.path == "-" {
		return "standard input"
	}
	return f.path
}

func (f *File) read(request Request, use func(Format, io.Reader) error) error {
	file, name := os.Stdin, f.name()
	if f.drained {
		return fmt.Errorf("%s has been read already; save it to a file to go through its keys again", name)
	}
	if f.path != "-" {
		var err error
		if file, err = os.Open(f.path); err != nil {
			return fmt.Errorf("%w; check the file's path and permissions", err)
		}
		defer func() { _ = file.Close() }()
	}
	stat, err := file.Stat()
	if err != nil {
		return err
	}
	if stat.IsDir() {
		return fmt.Errorf("%s is a directory; give the files in it, such as dump.rdb or the AOF's base.rdb", name)
	}
	f.drained = f.path == "-" || !stat.Mode().IsRegular()
	counted := &progressReader{file, Progress{Step: "Reading " + name, InBytes: true}, request.Progress}
	if stat.Mode().IsRegular() {
		counted.progress.Total = stat.Size()
	}
	content, err := compressed.Open(counted)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer func() { _ = content.Close() }()
	buffered := bufio.NewReader(content)
	header, err := buffered.Peek(512)
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("%s cannot be read: %w; copy it again", name, err)
	}
	format, err := f.formatOf(header)
	if err != nil {
		return fmt.Errorf("%s %w", name, err)
	}
	return use(format, buffered)
}

// knownMistakes are files that people give in place of a dump.
var knownMistakes = []struct {
	header *regexp.Regexp
	advice string
}{
	{regexp.MustCompile(`^(#TS:\d+\r\n)?\*\d+\r\n\$\d+\r\n`), "holds an append-only file's commands, which are not read; give the *.base.rdb beside it, or a dump from redis-cli --rdb FILE"},
	{regexp.MustCompile(`^file \S+ seq \d+ type`), "is an append-only file's manifest; give the *.base.rdb that it names"},
	{regexp.MustCompile(`(?s)^(BZh\d1AY|.7zXZ\x00|PK\x03\x04|.{200,257}\x00ustar)`), "is an archive; unpack it first, since only gzip and zstd are read"},
}

func (f *File) formatOf(header []byte) (Format, error) {
	var fallback Format
	for _, format := range f.formats {
		if format.Sniff == nil {
			fallback = format
		} else if format.Sniff(header) {
			return format, nil
		}
	}
	for _, mistake := range knownMistakes {
		if mistake.header.Match(header) {
			return Format{}, errors.New(mistake.advice)
		}
	}
	return fallback, nil
}

type progressReader struct {
	file     io.Reader
	progress Progress
	report   func(Progress)
}

func (r *progressReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	if r.progress.Done += int64(n); r.report != nil {
		r.report(r.progress)
	}
	return n, err
}
