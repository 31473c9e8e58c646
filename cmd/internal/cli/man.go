package cli

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// NewManCommand serves the release build.
func NewManCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "man DIRECTORY",
		Short:  "Write the man pages and shell completions",
		Hidden: true,
		Args:   cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			pages, completions := filepath.Join(args[0], "man"), filepath.Join(args[0], "completions")
			program := filepath.Join(completions, root.Name())
			return errors.Join(
				os.MkdirAll(pages, 0o755),
				os.MkdirAll(completions, 0o755),
				doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "rmemdiag", Manual: "rmemdiag manual"}, pages),
				root.GenBashCompletionFileV2(program+".bash", true),
				root.GenZshCompletionFile(program+".zsh"),
				root.GenFishCompletionFile(program+".fish", true),
				root.GenPowerShellCompletionFileWithDesc(program+".ps1"),
			)
		},
	}
}
