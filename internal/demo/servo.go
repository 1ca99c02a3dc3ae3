package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"

	"github.com/awp-edge/awp-edge/internal/statedir"
)

// addServoFigures asks the runtime for what only the servo can measure.
func addServoFigures(ctx context.Context, dir statedir.Dir, report *Report) error {
	operator := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", dir.OperatorSocket())
		},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/status", nil)
	if err != nil {
		return err
	}
	response, err := operator.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var status struct {
		PID  int
		Arms []struct {
			PID, Priority    int
			Lateness         Result
			SetpointToDriver Result `json:"setpoint_to_driver"`
		}
	}
	if err := json.NewDecoder(response.Body).Decode(&status); err != nil || len(status.Arms) == 0 {
		return fmt.Errorf("the runtime's status has no arm (%s): %v", response.Status, err)
	}
	arm := status.Arms[0]
	arm.Lateness.Name, arm.SetpointToDriver.Name = LoopLateness, SetpointToDriver
	report.GatewayPID, report.ServoPID, report.ServoPriority = status.PID, arm.PID, arm.Priority
	report.SetpointsApplied = arm.SetpointToDriver.Samples
	report.Results = slices.Concat([]Result{arm.Lateness, arm.SetpointToDriver}, report.Results)
	return nil
}
