package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/statedir"
)

const (
	engageTimeout  = 2 * time.Second
	releaseTimeout = 10 * time.Second
)

func init() { register(newEStopCommand) }

func newEStopCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "estop",
		Short: "Engage the e-stop of every arm, or release it",
		Long: `Engage the e-stop of every arm. The demand goes straight to the servos, so it
works even when the gateway is frozen. The exit status is 0 once all have read it.

Releasing is for the operator, and needs a live gateway and no standing fault.`,
		Args: cobra.NoArgs,
	}
	release := cmd.Flags().Bool("release", false, "release the e-stop")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		dir, err := stateDir(cmd)
		if err != nil {
			return err
		}
		change, outcome := engageEStop, "e-stop engaged; release it with `awp-edge estop --release`"
		if *release {
			change, outcome = releaseEStop, "e-stop released"
		}
		if err := change(cmd.Context(), dir); err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, map[string]bool{"engaged": !*release})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), outcome)
		return err
	}
	return cmd
}

// engageEStop sends to every arm before it waits for any, and one failure spares no other arm.
func engageEStop(ctx context.Context, dir statedir.Dir) error {
	// A gateway that is still starting has sockets, but no instance file yet.
	instance, noInstance := dir.ReadInstance()
	arms := instance.Arms
	for exists(dir.EStopSocket(arms)) {
		arms++
	}
	if arms == 0 {
		return errors.Join(errors.New("the e-stop reached no arm; a runtime that loses its state directory stops its arms by itself"), noInstance)
	}

	requests, failures := make([]*estop.Request, arms), make([]error, arms)
	for arm := range requests {
		var err error
		if requests[arm], err = estop.Send(dir.EStopSocket(arm)); err != nil {
			failures[arm] = fmt.Errorf("the e-stop did not reach arm %d; is the instance running? (%w)", arm, err)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, engageTimeout)
	defer cancel()
	for arm, request := range requests {
		if request == nil {
			continue
		}
		if err := request.Confirm(ctx); err != nil {
			failures[arm] = fmt.Errorf("the e-stop was sent to arm %d, but its servo has not read it: use the hardware stop (%w)", arm, err)
		}
		request.Close()
	}
	return errors.Join(failures...)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func releaseEStop(ctx context.Context, dir statedir.Dir) error {
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	response, err := dir.AskOperator(ctx, http.MethodPost, "/estop/release")
	if err != nil {
		return fmt.Errorf("no answer from a gateway in %s; releasing needs a running one, and its own user (%w)", dir, err)
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		return nil
	}
	refusal := struct {
		Error string `json:"error"`
	}{response.Status}
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<16)).Decode(&refusal) // the status serves otherwise
	return fmt.Errorf("the e-stop stays engaged: %s", refusal.Error)
}
