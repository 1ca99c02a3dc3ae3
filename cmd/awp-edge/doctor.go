package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/doctor"
)

func init() { register(newDoctorCommand) }

func newDoctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine's real-time settings, devices and limits, and say how to fix them",
		Long: `Check this machine's real-time settings, devices and limits, and say how to fix them. Run it as
the user who runs the robot. It changes nothing. The exit status is 1 if it finds a problem; advice does not count.`,
		Args: cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		report := doctor.Examine(cmd.Context(), dir)
		if *asJSON {
			err = printJSON(cmd, report)
		} else {
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
		}
		if err == nil && report.Problems() > 0 {
			return fmt.Errorf("problems found: %d", report.Problems())
		}
		return err
	}
	return cmd
}
