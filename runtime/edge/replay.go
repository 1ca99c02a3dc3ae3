package edge

import (
	"context"

	"github.com/awp-edge/awp-edge/runtime/internal/replay"
)

// ReplayReport says how a replay went. With no differences it reproduced the session.
type ReplayReport struct {
	Calls   int `json:"calls"`
	Frames  int `json:"frames"`
	Actions int `json:"actions"`
	// Differences holds the first few, for people to read.
	Differences []string `json:"differences"`
}

// Replay runs a lockstep session again from its replay bundle, and compares every frame and
// action state. The robot of configFile, or the built-in one, is simulated. Init must come first.
func Replay(ctx context.Context, bundle, configFile string) (ReplayReport, error) {
	robot, err := (&Options{ConfigFile: configFile, Simulate: true}).robot()
	if err != nil {
		return ReplayReport{}, err
	}
	report, err := replay.Run(ctx, bundle, robot, drivers)
	return ReplayReport{report.Calls, report.Frames, report.Actions, append([]string{}, report.Differences...)}, err
}
