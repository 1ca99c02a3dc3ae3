// Package feetech drives an arm of Feetech STS3215 servos, such as the SO-101, with the
// calibration that LeRobot made for it. It never writes to a servo's EEPROM.
//
// It was tested against an emulator, not on hardware.
package feetech

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts"
)

// Driver makes arms of STS3215 servos on one serial bus.
type Driver struct{}

const (
	// patience is how long a reply may take outside the servo loop.
	patience = 100 * time.Millisecond
	// busShare is the part of a period that may be traffic. The rest is for USB and turnaround.
	busShare = 0.4
	// delaySeconds is how late owners find an STS3215 to follow its goals.
	delaySeconds = 0.1
)

type options struct {
	Port            string  `toml:"port"`
	Baud            int     `toml:"baud"`
	LeRobotID       string  `toml:"lerobot_id"`
	Calibration     string  `toml:"calibration"`
	RateHz          float64 `toml:"rate_hz"`
	MaxTemperatureC int     `toml:"max_temperature_c"`
	MaxLoadPercent  int     `toml:"max_load_percent"`
}

type settings struct {
	options
	joints []joint
}

func readSettings(config hal.ArmConfig) (settings, error) {
	s := settings{options: options{Baud: sts.DefaultBaud, MaxTemperatureC: 60, MaxLoadPercent: 80}}
	problems := []error{config.Options.Decode(&s.options)}
	require := func(holds bool, key, format string, args ...any) {
		if !holds {
			problems = append(problems, &hal.OptionError{Key: key, Problem: fmt.Sprintf(format, args...)})
		}
	}
	require(s.Port != "", "port", "must name a serial port; `awp-edge scan` lists them")
	s.Port = resolve(config.ConfigDir, s.Port)
	require(slices.Contains(sts.Bauds, s.Baud), "baud", "must be one of %v", sts.Bauds)
	cycleBytes := sts.ExchangeBytes(len(config.Joints), sts.PollBytes) + 8 + 3*len(config.Joints)
	fastest := math.Floor(busShare * float64(s.Baud) / 10 / float64(cycleBytes))
	s.RateHz = cmp.Or(s.RateHz, min(100, fastest))
	require(s.RateHz >= 5 && s.RateHz <= fastest, "rate_hz",
		"must be at least 5, and %d servos at %d baud allow at most %g", len(config.Joints), s.Baud, fastest)
	require(s.MaxTemperatureC >= 30 && s.MaxTemperatureC <= 65, "max_temperature_c", "must be from 30 to 65")
	require(s.MaxLoadPercent >= 10 && s.MaxLoadPercent <= 100, "max_load_percent", "must be from 10 to 100")

	key, path, err := "calibration", resolve(config.ConfigDir, s.Calibration), error(nil)
	if (s.LeRobotID == "") == (s.Calibration == "") {
		err = errors.New("give either lerobot_id, the --robot.id that the arm was calibrated with, or calibration, the file's path")
	} else if s.LeRobotID != "" {
		key = "lerobot_id"
		path, err = findCalibration(s.LeRobotID)
	}
	if err == nil {
		s.joints, err = loadJoints(path, config)
	}
	require(err == nil, key, "%v", err)
	return s, errors.Join(problems...)
}

// Describe implements hal.ArmDriver. It reads the calibration file.
func (Driver) Describe(config hal.ArmConfig) (hal.ArmInfo, error) {
	s, err := readSettings(config)
	return hal.ArmInfo{RateHz: s.RateHz}, err
}

// Open implements hal.ArmDriver. It only reads, and refuses servos that disagree with the file.
func (Driver) Open(config hal.ArmConfig) (hal.Arm, error) {
	s, bus, err := openBus(config)
	if err != nil {
		return nil, err
	}
	var dynamics []hal.Dynamics
	if err = checkServos(bus, s); err == nil {
		dynamics, err = readDynamics(bus, s.joints)
	}
	if err != nil {
		_ = bus.Close()
		return nil, err
	}
	return newArm(s, bus, dynamics), nil
}

func openBus(config hal.ArmConfig) (settings, *sts.Bus, error) {
	s, err := readSettings(config)
	if err != nil {
		return s, nil, err
	}
	bus, err := sts.Open(s.Port, s.Baud)
	return s, bus, err
}

func checkServos(bus *sts.Bus, s settings) error {
	for _, j := range s.joints {
		stored, err := bus.Insist(j.id, sts.Model, storedBytes, patience)
		if err != nil {
			return err
		}
		if !stored.Answered {
			return fmt.Errorf("%v does not answer: check the arm's power and cables; `awp-edge scan %s` says more", j, s.Port)
		}
		if err := j.checkStored(&stored); err != nil {
			return err
		}
	}
	return nil
}

func readDynamics(bus *sts.Bus, joints []joint) (all []hal.Dynamics, err error) {
	for _, j := range joints {
		state, err := bus.Insist(j.id, sts.Torque, 2, patience)
		if err != nil {
			return nil, err
		}
		asked := acceleration // which a limp servo is given with its torque
		if state.Answered && state.Byte(sts.Torque) == 1 {
			asked = state.Byte(sts.Acceleration)
		}
		limit, register, err := bus.AccelerationLimit(j.id, asked, patience)
		if err != nil {
			return nil, err
		}
		all = append(all, hal.Dynamics{
			MaxAcceleration: limit * math.Abs(j.scale), DelayS: delaySeconds, Cause: fmt.Sprintf("register %d", register),
		})
	}
	return all, nil
}

// MakeSafe implements hal.ArmDriver. The servos go on holding, and one whose goal is far
// away is told to stop short of it, or to keep its squeeze. A servo that fails does not keep the rest from that.
func (Driver) MakeSafe(config hal.ArmConfig) error {
	s, bus, err := openBus(config)
	if err != nil {
		return err
	}
	defer bus.Close()
	var failures []error
	for _, j := range s.joints {
		failures = append(failures, stopShort(bus, j))
	}
	return errors.Join(failures...)
}

func stopShort(bus *sts.Bus, j joint) error {
	for range sts.Attempts + 1 {
		reply, _, err := bus.Read(j.id, sts.Torque, sts.PollBytes, patience)
		if err != nil {
			return err
		}
		if !reply.Answered {
			continue
		}
		r := readingOf(&reply)
		if r.position < 0 || r.position >= sts.Ticks {
			continue
		}
		if !r.holding || abs(r.lead()) <= j.maxLead() {
			return nil
		}
		// The file may have changed or be another arm's, so its range has no say in the goal.
		if err := bus.SyncWrite(sts.Goal, 2, appendWord([]byte{j.id}, min(max(r.position+within(r.lead(), j.maxLead()), 0), sts.Ticks-1))); err != nil {
			return err
		}
	}
	return fmt.Errorf("%v did not confirm that it has stopped", j)
}
