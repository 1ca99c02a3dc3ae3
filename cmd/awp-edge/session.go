package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/csession"
)

func init() { register(newSessionCommand) }

func newSessionCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "c-session",
		Short:  "Hold the session of the C policy that started this process",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE:   func(cmd *cobra.Command, _ []string) error { return csession.Serve(cmd.Context(), os.Stdin) },
	}
}
