package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

func init() { register(newReplayCommand) }

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay FILE [robot.toml]",
		Short: "Run a lockstep session again from its replay bundle, and compare",
		Long: `Makes the bundle's calls on a simulation of the robot, from the state in which the session began.
It fails unless every frame and every action's states come out as logged. No device is opened.`,
		Args: cobra.RangeArgs(1, 2),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := edge.Replay(cmd.Context(), args[0], append(args, "")[1])
		if err != nil {
			return err
		}
		out := cmd.OutOrStdout()
		switch {
		case *asJSON:
			err = printJSON(cmd, report)
		case len(report.Differences) == 0:
			fmt.Fprintf(out, "reproduced: %d calls, %d frames, %d actions\n", report.Calls, report.Frames, report.Actions)
		default:
			for _, difference := range report.Differences {
				fmt.Fprintln(out, printable.Text(difference))
			}
		}
		if len(report.Differences) > 0 {
			return errors.New("the replay differs from the log")
		}
		return err
	}
	return cmd
}
