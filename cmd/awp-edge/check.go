package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/runtime/edge"
)

func init() { register(newCheckCommand) }

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check robot.toml",
		Short: "Check a configuration without touching any device",
		Args:  cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := edge.CheckConfig(args[0], edge.Drivers())
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			for _, mistake := range report.Mistakes {
				fmt.Fprintf(cmd.OutOrStdout(), "%s:%d: %s: %s\n", mistake.File, mistake.Line, mistake.Key, mistake.Problem)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), report.Summary)
		}
		if len(report.Mistakes) > 0 {
			return fmt.Errorf("%s is not valid", args[0])
		}
		return err
	}
	return cmd
}
