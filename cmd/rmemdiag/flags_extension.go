package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rmemdiag/rmemdiag/internal/render"
)

// fileKind is what an extension promises about a file's contents.
type fileKind struct {
	// format is empty where no --format writes it.
	format string
	// extensions has the usual one first. writer names who writes it, where that is not check.
	extensions []string
	writer     string
}

// Any other extension promises nothing, as in report.log, report.prod and report.2027-01-31.
var fileKinds = []fileKind{
	{"text", []string{".txt"}, ""},
	{"json", []string{".json"}, ""},
	{"markdown", []string{".md", ".markdown"}, "check and diff"},
	{"html", []string{".html", ".htm"}, "check and diff"},
	{"junit", []string{".xml"}, "check"},
	{"prometheus", []string{".prom"}, "check"},
	{"csv", []string{".csv"}, "keys --each"},
	{"jsonl", []string{".jsonl", ".ndjson"}, "keys --each"},
	{"pprof", []string{".pprof", ".prof", ".pb.gz", ".pprof.gz"}, "keys"},
	{"", []string{".snap", ".snapshot"}, "snapshot"},
	{"", []string{".rec"}, "watch"},
	{"", strings.Fields(`.pdf .ps .doc .docx .odt .rtf .tex .rst .adoc .xhtml .mhtml .ppt .pptx .xls .xlsx .ods .tsv .parquet .sql .sqlite
		.yaml .yml .toml .ini .json5 .sarif .pb .png .jpg .jpeg .gif .webp .svg .dot .gz .tgz .bz2 .xz .zst .lz4 .zip .tar .7z .rdb .aof`), ""},
}

// kindOfFile returns the kind that the path's extension promises, and that extension; "" if it promises none.
func kindOfFile(path string) (fileKind, string) {
	name := strings.ToLower(filepath.Base(path))
	for _, kind := range fileKinds {
		for _, extension := range kind.extensions {
			if strings.HasSuffix(name, extension) && kind.format != "text" {
				return kind, extension
			}
		}
	}
	return fileKind{}, ""
}

// formatOfPath returns the format that the path asks for, "" if it asks for none, and an error if that
// is not one of the formats.
func formatOfPath(path string, formats render.Formats) (string, error) {
	kind, extension := kindOfFile(path)
	if extension == "" || slices.Contains(formats, kind.format) {
		return kind.format, nil
	}
	var choices []string
	for _, other := range fileKinds {
		if slices.Contains(formats, other.format) {
			choices = append(choices, other.extensions[0])
		}
	}
	return "", refuseExtension(path, kind, extension, choices...)
}

// checkExtension is for a command with one format. It refuses a path that promises any other.
func checkExtension(path string, fitting ...string) error {
	kind, extension := kindOfFile(path)
	if extension == "" || slices.ContainsFunc(kind.extensions, func(e string) bool { return slices.Contains(fitting, e) }) {
		return nil
	}
	return refuseExtension(path, kind, extension, fitting...)
}

func refuseExtension(path string, kind fileKind, extension string, choices ...string) error {
	next := choices[len(choices)-1]
	if len(choices) > 1 {
		next = strings.Join(choices[:len(choices)-1], ", ") + " or " + next
	}
	if kind.writer != "" {
		next += " (" + extension + " comes from rmemdiag " + kind.writer + ")"
	}
	return fmt.Errorf("cannot write %s: this command does not make %s files; end the name in %s", path, extension, next)
}
