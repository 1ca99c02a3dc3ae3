package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/awp-edge/awp-edge/internal/printable"
	"github.com/awp-edge/awp-edge/internal/status"
)

func init() { register(newTopCommand) }

func newTopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show the status again and again, with the servos' present rates",
		Long: `Show the status again and again, with the servos' present rates, until Ctrl-C.
On a terminal it waits for an instance that has gone. With --json it prints one document a line.`,
		Args: cobra.NoArgs,
	}
	interval := cmd.Flags().Duration("interval", time.Second, "time between updates")
	count := cmd.Flags().Uint("count", 0, "end after this many updates")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *interval <= 0 {
			return errors.New("--interval must be positive")
		}
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		ctx, out := cmd.Context(), cmd.OutOrStdout()
		onScreen := !*asJSON && term.IsTerminal(int(os.Stdout.Fd()))
		var earlier *status.Document
		for shown := uint(1); ; shown++ {
			document, err := status.Fetch(ctx, dir)
			switch {
			case ctx.Err() != nil:
				return nil
			case err != nil && onScreen && shown > 1:
				_, err = fmt.Fprint(os.Stdout, screenful("No contact with the robot.\n"+err.Error()+"\n"))
			case err != nil:
			case onScreen:
				_, err = fmt.Fprint(os.Stdout, screenful(document.Text(earlier)))
			case *asJSON:
				line, _ := json.Marshal(document) // it came as JSON
				_, err = fmt.Fprintf(out, "%s\n", line)
			default:
				_, err = fmt.Fprintln(out, document.Text(earlier))
			}
			if err != nil || shown == *count {
				return err
			}
			earlier = document
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(*interval):
			}
		}
	}
	return cmd
}

// screenful draws over the last one. It changes no mode of the terminal, so there is nothing to restore.
func screenful(text string) string {
	const home, eraseLine, eraseRest = "\x1b[H", "\x1b[K", "\x1b[J"
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width == 0 {
		width, height = 80, 24
	}
	screen := home
	for line := range strings.Lines(text) {
		line = printable.Text(strings.TrimSuffix(line, "\n"))
		if height -= len([]rune(line))/width + 1; height < 2 {
			return screen + "… `awp-edge status` shows the rest" + eraseRest + "\n"
		}
		screen += line + eraseLine + "\n"
	}
	return screen + eraseRest
}
