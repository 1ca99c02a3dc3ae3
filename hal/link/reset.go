package link

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/shm"
)

// simulationBit is in the takes of a controller that says it is a simulation.
const simulationBit = 256

// resetWords carry a reset from the gateway, through the controller, to the servo.
type resetWords struct {
	// asked is set by the gateway, and cleared by the controller that obeys.
	asked atomic.Uint64
	// run is the controller's run that began with a reset, and so with no break. taken is the last such that the servo has commanded.
	run, taken atomic.Uint64
}

var _ hal.Resetter = ArmDriver{}

// Reset implements hal.Resetter.
func (ArmDriver) Reset(config hal.ArmConfig) error {
	options, err := readArmOptions(config)
	if err != nil {
		return err
	}
	segment, err := shm.OpenNamed(options.Name)
	if err != nil {
		return err
	}
	defer segment.Close()
	if len(segment.Bytes()) < pageBytes {
		return errors.New("the link is damaged")
	}
	words := &(*page)(unsafe.Pointer(&segment.Bytes()[0])).reset
	before := words.taken.Load()
	words.asked.Store(1)
	defer words.asked.Store(0)
	// Short sleeps are counted, so that a stall of this process is not held against the simulator.
	for range int(2 * options.TimeoutMS) {
		if time.Sleep(time.Millisecond); words.taken.Load() != before {
			return nil
		}
	}
	return fmt.Errorf("the simulator on link %s did not reset", options.Name)
}

// wasReset reports whether the state's run began with a reset.
func (a *arm) wasReset() bool { return a.simulated && a.state.run == a.link.page.reset.run.Load() }
