package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/runtime/edge"
	"github.com/awp-edge/awp-edge/wire"
)

func init() { register(newRunCommand) }

func newRunCommand() *cobra.Command {
	var options edge.Options
	var stdio bool
	cmd := &cobra.Command{
		Use:   "run [robot.toml]",
		Short: "Serve a robot; with no file, the built-in simulated one",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				options.ConfigFile = args[0]
			}
			if stdio {
				options.Stdin, options.Stdout = os.Stdin, os.Stdout
			}
			options.StateDir = cmd.Flag("state-dir").Value.String()
			options.Log = newLogger()
			options.Ready = func(instance edge.Instance) {
				announce(instance, func(hint string) { options.Log.Info().Msg(hint) })
			}
			// A log's reader may go first, as `tee` does at Ctrl-C, and the audit log must still be closed.
			signal.Ignore(syscall.SIGPIPE)
			ctx := cmd.Context()
			if !signal.Ignored(syscall.SIGHUP) { // as under nohup
				var stop context.CancelFunc
				ctx, stop = signal.NotifyContext(ctx, syscall.SIGHUP)
				defer stop()
			}
			ctx, ending := context.WithCancel(ctx)
			defer ending()
			context.AfterFunc(ctx, exitIfStuck)
			return edge.Run(ctx, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Listen, "listen", "", "address to serve on; the other ports follow it (default 127.0.0.1:8710)")
	flags.StringVar((*string)(&options.Mode), "mode", string(wire.Streaming), "time model: streaming or lockstep")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions([]string{string(wire.Streaming), string(wire.Lockstep)}, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolVar(&options.Simulate, "simulate", false, "use the simulated drivers in place of the file's")
	flags.BoolVar(&stdio, "stdio", false, "also serve the parent process on standard input and output, and end with it")
	return cmd
}

// exitWithin is how long the process may outlast the signal to end, or the end of its world.
const exitWithin = 15 * time.Second

// exitIfStuck covers what the world's own bounds cannot: a start that hangs, or a last word to a
// log that nobody reads. Servos that lose their gateway bring the arms to rest by themselves.
func exitIfStuck() {
	const lastWord = 100 * time.Millisecond
	time.Sleep(exitWithin - lastWord)
	time.AfterFunc(lastWord, func() { os.Exit(1) })
	fmt.Fprintf(os.Stderr, "awp-edge: gave up on an orderly end after %v: a driver, the disk or the log is stuck\n", exitWithin)
}

func stderrIsTerminal() bool { return term.IsTerminal(int(os.Stderr.Fd())) }

func newLogger() zerolog.Logger {
	log := zerolog.New(printable.Writer(os.Stderr))
	if stderrIsTerminal() {
		log = zerolog.New(printable.Log(os.Stderr, true))
	}
	return log.Level(zerolog.InfoLevel).With().Timestamp().Logger()
}

// announce shows the console's credential to a person only, never to a log collector.
func announce(instance edge.Instance, log func(hint string)) {
	if stderrIsTerminal() {
		fmt.Fprintf(os.Stderr, "\n  Console: %s\n\n", instance.ConsoleURL)
		return
	}
	page, _, _ := strings.Cut(instance.ConsoleURL, "#")
	log(fmt.Sprintf("Console: %s; `awp-edge console --state-dir %s` prints the link with its credential", page, shellWord(instance.StateDir)))
}
