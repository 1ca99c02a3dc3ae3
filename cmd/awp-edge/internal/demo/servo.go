package demo

import (
	"context"
	"errors"
	"slices"

	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
)

// addServoFigures asks the runtime for what only the servo can measure.
func addServoFigures(ctx context.Context, dir statedir.Dir, report *Report) error {
	document, err := status.Fetch(ctx, dir)
	if err != nil {
		return err
	}
	if len(document.Arms) == 0 {
		return errors.New("the runtime's status has no arm")
	}
	result := func(name string, d status.Distribution) Result {
		return Result{Name: name, Samples: d.Samples, P50NS: d.P50NS, P99NS: d.P99NS, P999NS: d.P999NS, MaxNS: d.MaxNS}
	}
	arm := document.Arms[0]
	report.GatewayPID, report.ServoPID, report.ServoPriority = document.PID, arm.PID, arm.Priority
	report.SetpointsApplied = arm.SetpointToDriver.Samples
	report.Results = slices.Concat([]Result{result(LoopLateness, arm.Lateness), result(SetpointToDriver, arm.SetpointToDriver)}, report.Results)
	return nil
}
