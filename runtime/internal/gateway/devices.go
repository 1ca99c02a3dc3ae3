package gateway

import (
	"context"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/wire"
)

func (g *Gateway) startServos(ctx context.Context) error {
	for i := range g.Robot.Arms {
		arm := &g.Robot.Arms[i]
		arm.Device.StateDir = g.Dir.Operator()
		options := servo.Options{Arm: *arm, Driver: g.Drivers.Arms[arm.Driver], Index: i, Realtime: g.Robot.Realtime, Dir: g.Dir, Log: g.Log}
		options.HangAfter = g.Robot.Safety.ServoHang
		if g.Mode == wire.Lockstep {
			stepper, err := servo.NewStepper(options)
			if err != nil {
				return err
			}
			stepper.Reset(g.seed)
			g.steppers, g.servos = append(g.steppers, stepper), append(g.servos, stepper)
		} else {
			process, err := servo.Start(ctx, options)
			if err != nil {
				return err
			}
			g.processes, g.servos = append(g.processes, process), append(g.servos, process)
		}
		g.cleanups = append(g.cleanups, g.servos[i].Close)
	}
	return nil
}

// armState is one reading of each group of an arm.
type armState struct {
	servo.Stamp
	groups []packed.State
	fault  string
	// known is false while the driver has never given a reading. Only fault is set then.
	known bool
}

func (g *Gateway) readState(arm int) *armState {
	state := &armState{fault: g.servos[arm].Fault(), groups: make([]packed.State, len(g.Robot.Arms[arm].Groups))}
	// The loop writes the first group first, so that one is read last and gives the stamp.
	for group := range slices.Backward(state.groups) {
		if state.Stamp, state.known = g.servos[arm].State(motion.Group(group), &state.groups[group]); !state.known {
			clear(state.groups)
			break
		}
	}
	return state
}

// positions is in the driver's order.
func (s *armState) positions() (all []float64) {
	for i := range s.groups {
		all = append(all, s.groups[i].Position[:s.groups[i].Joints]...)
	}
	return all
}

// stateReader gives an arm's present state.
type stateReader func(arm int) *armState
