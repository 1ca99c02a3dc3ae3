package main

import (
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/statedir"
)

func init() { register(newConsoleCommand) }

func newConsoleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "console",
		Short: "Print the link to the web console",
		Long: `Print the link to a running instance's web console. The link holds the operator's
credential: whoever has it can move the robot, approve actions and release the e-stop.`,
		Args: cobra.NoArgs,
	}
	observer := cmd.Flags().Bool("observer", false, "print a link that can only watch and engage the e-stop")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		file := dir.OperatorToken()
		if *observer {
			file = dir.ObserverToken()
		}
		link, err := consoleLink(dir, file)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, map[string]string{"url": link})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
		return err
	}
	return cmd
}

func consoleLink(dir statedir.Dir, tokenFile string) (string, error) {
	instance, err := dir.ReadInstance()
	if err != nil {
		return "", err
	}
	// A killed instance leaves its files, and another program may have its port by now.
	probe, err := net.Dial("unix", dir.OperatorSocket())
	if err != nil {
		return "", fmt.Errorf("no answer from a gateway in %s; the link needs a running one, and its own user (%w)", dir, err)
	}
	defer probe.Close()
	token, err := dir.ReadToken(tokenFile)
	return statedir.ConsoleURL(instance.URL, token), err
}
