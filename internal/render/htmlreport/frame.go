// Package htmlreport writes a result as one HTML file that loads nothing from anywhere.
package htmlreport

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"strings"
	"sync"

	"github.com/rmemdiag/rmemdiag/internal/render/view"
)

// Every page has all the templates, styles and scripts of this folder.
//
//go:embed *.html *.css *.js
var assets embed.FS

// The templates escape markup by themselves. Each text also goes through "text", for control characters.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text":         func(text any) string { return view.Printable(fmt.Sprint(text)) },
		"percent":      func(share float64) string { return fmt.Sprintf("%.2f%%", share*100) },
		"severityTone": view.SeverityTone,
		"verdictTone":  view.VerdictTone,
	}).ParseFS(assets, "*.html"))
})

// frame is what the "head" and "foot" templates need. The data of a page embeds it.
type frame struct {
	Title, Version string
	Style          template.CSS
	Script         template.JS
	// ScriptHash lets the page's content security policy admit its one script and nothing else.
	ScriptHash string
}

func newFrame(title, version string) frame {
	// The class tells the styles, from the first paint, that scripts run.
	script := `"use strict"; document.documentElement.className = "scripts"; addEventListener("DOMContentLoaded", () => {` + "\n" + joined("*.js") + "});"
	hash := sha256.Sum256([]byte(script))
	return frame{title, version, template.CSS(joined("*.css")), template.JS(script), base64.StdEncoding.EncodeToString(hash[:])}
}

// joined returns the text of the assets that match, in the order of their names.
func joined(pattern string) string {
	var all []byte
	// Neither call can fail on embedded files.
	names, _ := fs.Glob(assets, pattern)
	for _, name := range names {
		text, _ := assets.ReadFile(name)
		all = append(all, text...)
	}
	// Browsers drop carriage returns before they take a script's hash, and a Windows checkout can add them.
	return strings.ReplaceAll(string(all), "\r", "")
}

// writePage executes the template file of that name.
func writePage(w io.Writer, name string, data any) error {
	out := bufio.NewWriter(w)
	if err := templates().ExecuteTemplate(out, name, data); err != nil {
		return err
	}
	return out.Flush()
}
