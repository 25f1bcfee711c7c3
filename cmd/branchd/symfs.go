package main

import (
	"os"

	"github.com/spf13/cobra"
)

// symfsFolder is a flag for a folder that exists. Empty is none.
type symfsFolder string

func (f *symfsFolder) String() string { return string(*f) }
func (f *symfsFolder) Type() string   { return "folder" }

func (f *symfsFolder) Set(path string) error {
	if info, err := os.Stat(path); path != "" && (err != nil || !info.IsDir()) {
		return usagef("it is not a folder: give one that holds unstripped copies or debug files")
	}
	*f = symfsFolder(path)
	return nil
}

func registerSymfs(cmd *cobra.Command, path *string) {
	cmd.Flags().Var((*symfsFolder)(path), "symfs", "name stripped code from the unstripped copies and debug files under `DIR`")
	_ = cmd.MarkFlagDirname("symfs") // the flag is there
}
