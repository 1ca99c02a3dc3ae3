package main

import (
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/demo"
	"github.com/awp-edge/awp-edge/runtime/edge"
)

func init() { register(newDemoCommand) }

func newDemoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a policy process drive the simulated arm at 1 kHz, and see what it measures",
		Long: `Serve the built-in robot, and start a policy as a process of its own. Over shared memory the policy
reads joint state and camera frames, and answers each state with a setpoint. Half-way it stops
reading the camera, and at the end it stops the moving arm.

The demo uses a temporary state directory and free ports, so it runs beside any other instance.`,
		Args: cobra.NoArgs,
	}
	duration := cmd.Flags().Duration("duration", 10*time.Second, "how long the policy drives")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		live := demoDisplay{out: cmd.ErrOrStderr(), duration: *duration, terminal: stderrIsTerminal()}
		// A closed terminal or pipe must leave nothing behind either.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		signal.Ignore(syscall.SIGPIPE)
		report, err := demo.Run(ctx, demo.Options{
			Duration: *duration, Log: newLogger().Level(zerolog.WarnLevel), Ready: live.ready, Progress: live.progress,
		})
		live.endLine()
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, report)
		}
		return printDemoReport(cmd.OutOrStdout(), report)
	}
	return cmd
}

// demoDisplay redraws one line on a terminal, and prints one a second elsewhere.
type demoDisplay struct {
	out      io.Writer
	duration time.Duration
	terminal bool
	last     demo.Progress
	lineOpen bool
}

func (d *demoDisplay) ready(instance edge.Instance) {
	fmt.Fprintf(d.out, "The simulated arm is at %s. A policy process now drives it over shared memory.\n", instance.URL)
	announce(instance, func(hint string) { fmt.Fprintln(d.out, hint) })
}

func (d *demoDisplay) progress(now demo.Progress) {
	if now.Stalled && !d.last.Stalled {
		d.endLine()
		fmt.Fprintln(d.out, "The policy stops reading the camera. At the end it sends a stop.")
	}
	const half = 10
	at := half + min(half, max(-half, int(now.FirstJointRad/0.55*half)))
	text := fmt.Sprintf("%5.1f/%.0f s  joint 1 [%so%s]  %6d setpoints %5d images",
		now.Elapsed.Seconds(), d.duration.Seconds(), strings.Repeat(" ", at), strings.Repeat(" ", 2*half-at), now.Setpoints, now.Images)
	if d.terminal {
		fmt.Fprint(os.Stderr, "\r", text)
		d.lineOpen = true
	} else if now.Elapsed/time.Second != d.last.Elapsed/time.Second {
		fmt.Fprintln(d.out, text)
	}
	d.last = now
}

func (d *demoDisplay) endLine() {
	if d.lineOpen {
		fmt.Fprintln(d.out)
	}
	d.lineOpen = false
}

var demoLabels = map[string]string{
	demo.LoopLateness:     "servo loop lateness",
	demo.StateToPolicy:    "state to policy",
	demo.SetpointToDriver: "setpoint to driver (waits for a tick)",
	demo.ImageToPolicy:    "image to policy (includes drawing it)",
	demo.ControlBefore:    "control round trip, before the stall",
	demo.ControlStalled:   "control round trip, during the stall",
}

func printDemoReport(out io.Writer, report *demo.Report) error {
	fmt.Fprintf(out, "\nOver %s the policy read %d states and %d images, and sent %d setpoints; the servo applied %d.\n\n",
		report.Binding, report.States, report.Images, report.Setpoints, report.SetpointsApplied)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%-38s\tp50\tp99\tmax\tsamples\t\n", "microseconds")
	for _, r := range report.Results {
		fmt.Fprintf(table, "%-38s\t%.0f\t%.0f\t%.0f\t%d\t\n", demoLabels[r.Name], float64(r.P50NS)/1e3, float64(r.P99NS)/1e3, float64(r.MaxNS)/1e3, r.Samples)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if report.Interruptions > 0 {
		fmt.Fprintf(out, "\nThe runtime stopped the arm %d times unasked, as it does when the machine stalls.\n", report.Interruptions)
	}
	if report.ServoPriority == 0 {
		fmt.Fprintln(out, "\nThe servo ran without real-time priority, so other programs could delay it.")
	}
	_, err := fmt.Fprintf(out, "\nTime to stop from %.2f rad/s: braking after %.1f ms, at rest after %.1f ms.\n",
		report.Stop.FromRadps, float64(report.Stop.BrakingNS)/1e6, float64(report.Stop.AtRestNS)/1e6)
	return err
}
