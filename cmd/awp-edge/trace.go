package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/latetick"
	"github.com/awp-edge/awp-edge/rt/schedtrace"
)

func init() { register(newTraceCommand) }

func newTraceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "trace",
		Short: "Find what made ticks late, from the kernel's scheduler events",
		Long: `Watch the servo and control threads of a running instance with eBPF. Print how long each waited
for a CPU after waking and, for each late tick, the task that held the CPU. Ctrl-C ends it early.

It needs Linux 5.8, and root or the capabilities CAP_BPF and CAP_PERFMON.`,
		Args: cobra.NoArgs,
	}
	duration := cmd.Flags().Duration("duration", 10*time.Second, "how long to trace")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *duration <= 0 {
			return errors.New("--duration must be positive")
		}
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		report, err := latetick.Trace(cmd.Context(), latetick.Options{Dir: dir, Duration: *duration, Started: func() {
			fmt.Fprintf(cmd.ErrOrStderr(), "Tracing for %s.\n", *duration)
		}})
		if _, unavailable := errors.AsType[*schedtrace.Unavailable](err); unavailable && os.Geteuid() != 0 {
			// Root has another default directory, and perhaps another PATH.
			program, _ := os.Executable()
			return fmt.Errorf("%w\n  sudo %s trace --state-dir %s", err, shellWord(program), shellWord(string(dir)))
		} else if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
		return err
	}
	return cmd
}
