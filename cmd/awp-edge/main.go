// Command awp-edge is the runtime between a learned policy and a robot.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/bench"
	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/demo"
	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

// subcommands holds a constructor from each file of this package.
var subcommands []func() *cobra.Command

func register(constructor func() *cobra.Command) { subcommands = append(subcommands, constructor) }

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "awp-edge",
		Short:         "The runtime between a learned policy and a robot",
		Version:       version.Long(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	// Only a command's own control of the terminal goes round these.
	root.SetOut(printable.Writer(os.Stdout))
	root.SetErr(printable.Writer(os.Stderr))
	root.PersistentFlags().String("state-dir", "", "directory that names the instance (default $AWP_EDGE_STATE_DIR, else $XDG_STATE_HOME/awp-edge)")
	_ = root.MarkPersistentFlagDirname("state-dir")
	for _, constructor := range subcommands {
		root.AddCommand(constructor())
	}
	return root
}

func stateDir(cmd *cobra.Command) (statedir.Dir, error) {
	return statedir.Resolve(cmd.Flag("state-dir").Value.String())
}

func jsonFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print JSON")
}

func printJSON(cmd *cobra.Command, value any) error {
	encoded, err := json.MarshalIndent(value, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", encoded)
	}
	return err
}

func main() {
	edge.Init(edge.Drivers())
	bench.Play()
	demo.Play()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	root := newRootCommand()
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(root.ErrOrStderr(), "awp-edge:", err)
		os.Exit(1)
	}
}
