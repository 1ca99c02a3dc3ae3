package main

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/status"
)

func init() { register(newStatusCommand) }

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Say what the robot is doing or why it is not moving, with each channel's figures",
		Args:  cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		document, err := status.Fetch(cmd.Context(), dir)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, document)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), document.Text(nil))
		return err
	}
	return cmd
}
