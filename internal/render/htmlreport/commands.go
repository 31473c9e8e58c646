package htmlreport

import (
	"github.com/rmemdiag/rmemdiag/diagnose"
	"github.com/rmemdiag/rmemdiag/internal/source/paste"
)

// commandBlock is shell lines that are copied together.
type commandBlock struct {
	// Button is the label of the copy button. Subject tells it from the others, for a screen reader.
	Button, Subject string
	// Comment stands above the lines and is not copied, since an interactive zsh would run it.
	Comment string
	Lines   []string
}

// nextCommands is the commands whose output a paste lacks.
func nextCommands(e *diagnose.Evidence) (blocks []commandBlock) {
	for _, step := range paste.Next(e) {
		blocks = append(blocks, commandBlock{Button: "Copy command", Comment: step.Why, Lines: []string{step.Command}})
	}
	return blocks
}
