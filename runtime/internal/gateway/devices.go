package gateway

import (
	"context"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

// servoProcess is what any goroutine may ask of a servo. Its orders and reports are the control thread's.
type servoProcess interface {
	Fault() string
	Stats() *servo.Stats
	Latest() (process shared.Process, dueNS int64)
	Verdict(group motion.Group) (verdict motion.Verdict, judgedNS int64)
	Joints(group motion.Group, full bool) topic.RealTime
	Put(epoch uint64, setpoint *motion.Setpoint)
	AddWriter(source uint64, port topic.Port) (id uint32, remove func(), err error)
	ReadAudit(func(*shared.Record))
}

func (g *Gateway) startServos(ctx context.Context, c *controlState) error {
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
			stepper.Reset(c.seed)
			c.steppers, c.servos = append(c.steppers, stepper), append(c.servos, stepper)
		} else {
			process, err := servo.Start(ctx, options)
			if err != nil {
				return err
			}
			g.processes, c.servos = append(g.processes, process), append(c.servos, process)
		}
		g.cleanups = append(g.cleanups, c.servos[i].Close)
	}
	g.readState = stateReaderOf(g.Robot.Arms, c.servos)
	c.readState, c.processes = g.readState, g.processes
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

// stateReader gives an arm's present state.
type stateReader func(arm int) *armState

func stateReaderOf(arms []config.Arm, servos []servo.Handle) stateReader {
	return func(arm int) *armState {
		state := &armState{fault: servos[arm].Fault(), groups: make([]packed.State, len(arms[arm].Groups))}
		// The loop writes the first group first, so that one is read last and gives the stamp.
		for group := range slices.Backward(state.groups) {
			if state.Stamp, state.known = servos[arm].State(motion.Group(group), &state.groups[group]); !state.known {
				clear(state.groups)
				break
			}
		}
		return state
	}
}

// positions is in the driver's order.
func (s *armState) positions() (all []float64) {
	for i := range s.groups {
		all = append(all, s.groups[i].Position[:s.groups[i].Joints]...)
	}
	return all
}
