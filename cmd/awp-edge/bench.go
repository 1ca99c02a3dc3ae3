package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/bench"
)

func init() { register(newBenchCommand) }

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "bench [" + strings.Join(bench.Suites(), "|") + "]...",
		Short:     "Measure this machine's latencies; with no name, all of them",
		ValidArgs: bench.Suites(),
	}
	duration := cmd.Flags().Duration("duration", 0, "how long each benchmark measures (default: its own choice)")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		report, err := bench.Run(cmd.Context(), bench.Options{Suites: names, Duration: *duration, Progress: cmd.ErrOrStderr()})
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		return report.WriteTable(cmd.OutOrStdout())
	}
	return cmd
}
