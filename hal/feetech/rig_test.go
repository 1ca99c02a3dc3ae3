package feetech

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts/ststest"
)

const rateHz = 100

// rig plays the servo loop against an emulated SO-101. Its clock gains a period a cycle, without waiting.
type rig struct {
	*ststest.Bus
	t           *testing.T
	calibration string
	config      hal.ArmConfig
	arm         hal.Arm
	nowNS       int64
	state       hal.State
	command     hal.Command
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, nowNS: 1e9}
	r.Bus, r.calibration = ststest.StartSO101(t)
	description, err := os.ReadFile("../../examples/so101/so101.urdf")
	must(t, err)
	r.config = hal.ArmConfig{
		URDF: description, Options: hal.Options(fmt.Sprintf("port = %q\ncalibration = %q\nrate_hz = %d\n", r.Port, r.calibration, rateHz)),
	}
	for _, j := range ststest.SO101 {
		r.config.Joints = append(r.config.Joints, hal.Joint{Name: j.Name, Min: -1.6, Max: 1.6})
	}
	r.state = hal.State{Position: make([]float64, 6), Velocity: make([]float64, 6)}
	r.command = hal.Command{Position: make([]float64, 6), Velocity: make([]float64, 6), EStopped: true}
	t.Cleanup(func() {
		r.Each(func(s *ststest.Servo) {
			if s.EEPROMWrites > 0 {
				t.Error("the driver wrote to EEPROM")
			}
		})
	})
	return r
}

// open returns after the first good reading, with the e-stop engaged.
func (r *rig) open() *rig {
	arm, err := Driver{}.Open(r.config)
	must(r.t, err)
	r.arm = arm
	r.t.Cleanup(r.close)
	r.until("a reading", func(err error) bool { return err == nil })
	return r
}

func (r *rig) close() {
	if r.arm != nil {
		must(r.t, r.arm.Close())
		r.arm = nil
	}
}

// release waits for a good reading, as an operator must, and then for the arm to follow.
func (r *rig) release() *rig {
	r.t.Helper()
	r.until("no fault", func(err error) bool { return err == nil })
	r.command.EStopped = false
	r.until("the arm to follow", func(err error) bool { return err == nil && !r.state.Passive })
	return r
}

func isFault(err error) bool { return err != nil && !errors.Is(err, hal.ErrNoSample) }

func (r *rig) cycle() error {
	r.nowNS += 1e9 / rateHz
	err := r.arm.Read(r.nowNS, &r.state)
	if err == nil && r.state.Passive {
		copy(r.command.Position, r.state.Position)
	}
	r.command.EStopped = r.command.EStopped || isFault(err)
	if writeErr := r.arm.Write(r.nowNS, &r.command); writeErr != nil {
		r.command.EStopped, err = true, writeErr
	}
	return err
}

func (r *rig) until(what string, holds func(error) bool) {
	r.t.Helper()
	for start := time.Now(); ; {
		err := r.cycle()
		if holds(err) {
			return
		}
		if time.Since(start) > 20*time.Second {
			r.t.Fatalf("gave up waiting for %s; the last cycle gave %v", what, err)
		}
	}
}

func (r *rig) untilError(text string) {
	r.t.Helper()
	r.until(text, func(err error) bool { return err != nil && strings.Contains(err.Error(), text) })
}

// run takes good readings, and fails on a fault.
func (r *rig) run(readings int) {
	r.t.Helper()
	r.until("readings", func(err error) bool {
		if isFault(err) {
			r.t.Fatal(err)
		} else if err == nil {
			readings--
		}
		return readings == 0
	})
}

func (r *rig) goals() (goals [6]int) {
	for i := range goals {
		goals[i] = r.Servo(i).Goal()
	}
	return goals
}

// expectGentle fails if any servo was released or told to jump.
func (r *rig) expectGentle(ticks float64) {
	r.t.Helper()
	for i := range 6 {
		if s := r.Servo(i); s.WidestStep > ticks || s.TorqueCuts > 0 || !s.Holding() {
			r.t.Errorf("servo %d: a step of %g ticks, %d releases, holding %v", i+1, s.WidestStep, s.TorqueCuts, s.Holding())
		}
	}
}
