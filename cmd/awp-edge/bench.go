package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/bench"
)

func init() { register(newBenchCommand) }

type benchFlags struct {
	options                         bench.Options
	from, compare, html, svg, plots string
	asJSON                          *bool
}

func newBenchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench [" + strings.Join(bench.Suites(), "|") + "]...",
		Short: "Measure this machine's latencies; with no name, all of them",
		Example: `  awp-edge bench shm --json --html report.html > before.json
  awp-edge bench shm --compare before.json`,
		ValidArgs: bench.Suites(),
	}
	f, flags := &benchFlags{asJSON: jsonFlag(cmd)}, cmd.Flags()
	flags.DurationVar(&f.options.Duration, "duration", 0, "how long each benchmark measures (default: its own choice)")
	flags.BoolVar(&f.options.Awake, "awake", false, "keep every CPU out of its idle sleep, which steadies a virtual machine")
	flags.StringVar(&f.compare, "compare", "", "show what has changed since the report in this JSON `file`")
	flags.StringVar(&f.from, "from", "", "show the report in this JSON `file`, and measure nothing")
	flags.StringVar(&f.html, "html", "", "also write the report with its plots to this `file`")
	flags.StringVar(&f.svg, "svg", "", "also draw the plots in this `file`")
	flags.StringVar(&f.plots, "plots", "", "draw in the SVG only the plots whose titles match this `regexp`")
	flags.StringVar(&f.options.Peers, "peers", "", "for scripts/bench-peers")
	flags.Func("rows", "for scripts/bench-peers", func(pattern string) (err error) {
		f.options.Rows, err = regexp.Compile(pattern)
		return err
	})
	_, _ = flags.MarkHidden("peers"), flags.MarkHidden("rows")
	cmd.RunE = f.run
	return cmd
}

func (f *benchFlags) run(cmd *cobra.Command, names []string) error {
	titles, err := regexp.Compile(f.plots)
	if err != nil {
		return fmt.Errorf("--plots: %w", err)
	}
	report, err := f.report(cmd, names)
	if err != nil {
		return err
	}
	// Each output is tried, so that one bad path does not lose the measurement.
	if *f.asJSON {
		err = printJSON(cmd, report)
	} else {
		err = report.WriteTable(cmd.OutOrStdout())
	}
	return errors.Join(err,
		saveRendering(f.html, report.WriteHTML),
		saveRendering(f.svg, func(w io.Writer) error { return report.WriteSVG(w, titles) }))
}

func (f *benchFlags) report(cmd *cobra.Command, names []string) (report *bench.Report, err error) {
	var earlier *bench.Report
	if f.compare != "" {
		if earlier, err = bench.ReadReport(f.compare); err != nil {
			return nil, err
		}
	}
	switch {
	case f.from == "":
		f.options.Suites, f.options.Progress = names, cmd.ErrOrStderr()
		report, err = bench.Run(cmd.Context(), f.options)
	case len(names) > 0:
		err = errors.New("--from measures nothing, so it takes no benchmark's name")
	default:
		report, err = bench.ReadReport(f.from)
	}
	if err == nil && earlier != nil {
		report.Compare(earlier)
	}
	return report, err
}

func saveRendering(path string, render func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var rendered bytes.Buffer
	if err := render(&rendered); err != nil {
		return err
	}
	return os.WriteFile(path, rendered.Bytes(), 0o666)
}
