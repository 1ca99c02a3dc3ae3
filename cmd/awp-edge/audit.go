package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/auditlog"
)

func init() { register(newAuditCommand) }

func newAuditCommand() *cobra.Command {
	verify := &cobra.Command{
		Use:   "verify FILE",
		Short: "Check a session's audit log",
		Long: `Checks the hash chain and every stored payload, from FILE through the session's later parts.
It fails if the log was altered or a later part is missing. A log that was cut short, or that admits to lost records, passes and says so.`,
		Args: cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(verify)
	verify.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := auditlog.Verify(args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			err = printJSON(cmd, report)
		} else if report.Intact {
			printAuditReport(cmd.OutOrStdout(), &report)
		}
		if !report.Intact {
			return report.Damage
		}
		return err
	}
	audit := &cobra.Command{Use: "audit", Short: "Work with audit logs", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() }}
	audit.AddCommand(verify)
	return audit
}

func printAuditReport(out io.Writer, r *auditlog.Report) {
	fmt.Fprintf(out, "intact: session %q, class %q\n", r.SessionID, r.Class)
	fmt.Fprintf(out, "%d records in %d file(s): %d messages, %d frames\n", r.Records, len(r.Files), r.Messages, r.Frames)
	if r.FirstPart > 1 {
		fmt.Fprintf(out, "partial: it begins at part %d, and earlier parts were not checked\n", r.FirstPart)
	}
	if r.Gaps > 0 {
		fmt.Fprintf(out, "incomplete: %d gap(s) stand for %d lost records\n", r.Gaps, r.LostRecords)
	}
	if r.OmittedPayloads > 0 {
		fmt.Fprintf(out, "incomplete: %d frames have their hash but no payload\n", r.OmittedPayloads)
	}
	if r.RemovedParts > 0 {
		fmt.Fprintf(out, "incomplete: %d part(s) were deleted, moved or cut while the session ran\n", r.RemovedParts)
	}
	if r.Summary {
		fmt.Fprintln(out, "summary: each run of frames has one record")
	}
	if !r.Ended {
		fmt.Fprintln(out, "unfinished: the session still runs, the runtime was killed, or the file's end was removed")
	}
	if r.TornBytes > 0 {
		fmt.Fprintf(out, "cut off: the last %d bytes are no whole record\n", r.TornBytes)
	}
	fmt.Fprintf(out, "last hash: %s\n", r.LastHash)
}
