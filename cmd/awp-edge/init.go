package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

func init() { register(newInitCommand) }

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
		if err == nil {
			_, err = fmt.Fprint(cmd.OutOrStdout(), text)
		}
		return err
	}
	return cmd
}
