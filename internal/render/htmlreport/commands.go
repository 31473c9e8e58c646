package htmlreport

import "strings"

// commandBlock is shell lines that are copied together.
type commandBlock struct {
	// Button is the label of the copy button. Subject tells it from the others, for a screen reader.
	Button, Subject string
	Comment         string
	Lines           []string
}

// commandBlocks makes each comment the caption of the lines after it. An interactive zsh would run a
// comment as a command, so none may be copied.
func commandBlocks(what, subject string, lines []string) []commandBlock {
	var blocks []commandBlock
	for _, line := range lines {
		comment, isComment := strings.CutPrefix(line, "#")
		if len(blocks) == 0 || isComment && len(blocks[len(blocks)-1].Lines) > 0 {
			blocks = append(blocks, commandBlock{Button: "Copy " + what, Subject: subject})
		}
		if last := &blocks[len(blocks)-1]; isComment {
			last.Comment = strings.TrimSpace(last.Comment + comment)
		} else {
			last.Lines = append(last.Lines, line)
		}
	}
	return blocks
}
