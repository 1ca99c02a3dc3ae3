package main

import (
	"fmt"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

func init() { register(newInitCommand) }

// starterNote is a comment that the user should see although the file is redirected.
var starterNote = regexp.MustCompile(`(?m)^# ((?:Guessed|Left out).*)$`)

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init --urdf FILE [--tip LINK]",
		Short:   "Print a configuration that simulates an arm, with cautious limits",
		Example: "  awp-edge init --urdf arm.urdf > robot.toml",
		Args:    cobra.NoArgs,
	}
	urdf := cmd.Flags().String("urdf", "", "the arm's URDF file (default: the built-in robot)")
	tip := cmd.Flags().String("tip", "", "the tool's link (default: guessed)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		text, err := edge.StarterConfig(*urdf, *tip)
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		for _, note := range starterNote.FindAllStringSubmatch(text, -1) {
			cmd.PrintErrln(note[1])
		}
		return err
	}
	return cmd
}
