package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/record"
)

func init() { register(newRecordCommand) }

func newRecordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record FILE.mcap",
		Short: "Record the running instance, for Foxglove, Rerun or a LeRobot dataset",
		Long: `Records every tick's requested, applied and measured joints, the cameras and sensors, each session's
messages and the episode marks, until Ctrl-C. The file must be new, and is readable at any time.`,
		Args: cobra.ExactArgs(1),
	}
	var options record.Options
	cmd.Flags().DurationVar(&options.Duration, "duration", 0, "end after this long, such as 90s or 10m")
	cmd.Flags().StringSliceVar(&options.Channels, "channels", nil, "record only these channels, beside messages and episodes")
	cmd.Flags().BoolVar(&options.Raw, "raw", false, "keep pictures as each camera gives them, and make no JPEG")
	cmd.Flags().IntVar(&options.Quality, "quality", 90, "of the JPEG pictures that the recorder makes, 1 to 100")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if options.Duration < 0 || options.Quality < 1 || options.Quality > 100 {
			return errors.New("--duration is not negative, and --quality is from 1 to 100")
		}
		if options.Dir, err = stateDir(cmd); err != nil {
			return err
		}
		lineEnd, erase := "\n", ""
		if term.IsTerminal(int(os.Stderr.Fd())) {
			lineEnd, erase = "", "\r\x1b[K"
		}
		options.Path = args[0]
		options.Progress = func(r *record.Report) { fmt.Fprint(os.Stderr, erase, "recording: ", recordLine(r), lineEnd) }
		report, err := record.Run(cmd.Context(), options)
		if report == nil {
			return err
		}
		fmt.Fprint(os.Stderr, erase)
		if *asJSON {
			return errors.Join(err, printJSON(cmd, report))
		}
		for _, topic := range slices.Sorted(maps.Keys(report.Messages)) {
			fmt.Fprintf(cmd.OutOrStdout(), "%9d %s", report.Messages[topic], topic)
			if dropped := report.Dropped[topic]; dropped > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), ", and %d dropped", dropped)
			}
			fmt.Fprintln(cmd.OutOrStdout())
		}
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", options.Path, recordLine(report))
		return err
	}
	return cmd
}

func recordLine(r *record.Report) string {
	var dropped uint64
	for _, count := range r.Dropped {
		dropped += count
	}
	return fmt.Sprintf("%.0f s, %.1f MB, %d episodes, %d dropped", r.Seconds, float64(r.Bytes)/1e6, r.Episodes, dropped)
}
