// Package compressed opens gzip and zstd streams, which it knows by their content, and writes them.
package compressed

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most history that a zstd stream may need, as in the zstd program.
const maxWindow = 128 << 20

func isGzip(header []byte) bool { return bytes.HasPrefix(header, []byte{0x1f, 0x8b}) }

func isZstd(header []byte) bool {
	// Parallel compressors start with a skippable frame, whose magic number has 16 forms.
	skippable := len(header) >= 4 && header[0]&0xf0 == 0x50 && string(header[1:4]) == "\x2a\x4d\x18"
	return skippable || bytes.HasPrefix(header, []byte{0x28, 0xb5, 0x2f, 0xfd})
}

// Open returns the content of r: decompressed if it is gzip or zstd, and otherwise as it is.
// Closing the result does not close r.
func Open(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	header, err := buffered.Peek(4)
	switch {
	case isGzip(header):
		content, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, fmt.Errorf("damaged gzip header: %w", err)
		}
		return content, nil
	case isZstd(header):
		content, err := zstd.NewReader(buffered, zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, fmt.Errorf("zstd: %w", err)
		}
		return content.IOReadCloser(), nil
	case err != nil && err != io.EOF:
		return nil, err
	}
	return io.NopCloser(buffered), nil
}

// extensions are those of the files that WriteFor compresses.
var extensions = []string{".gz", ".zst"}

// CutExtension returns the path without the extension that asks for compression, and that extension or "".
func CutExtension(path string) (rest, extension string) {
	if extension = strings.ToLower(filepath.Ext(path)); !slices.Contains(extensions, extension) {
		return path, ""
	}
	return path[:len(path)-len(extension)], extension
}

// WriteFor writes the content as a file of that name holds it: as gzip, as zstd, or as it is.
func WriteFor(path string, w io.Writer, content []byte) (err error) {
	var packer io.WriteCloser
	switch _, extension := CutExtension(path); extension {
	case ".gz":
		packer = gzip.NewWriter(w)
	case ".zst":
		if packer, err = zstd.NewWriter(w); err != nil {
			return err
		}
	default:
		_, err = w.Write(content)
		return err
	}
	_, err = packer.Write(content)
	return cmp.Or(err, packer.Close())
}
