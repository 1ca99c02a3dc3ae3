package sts

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/rt"
)

// Servo is one that answered a scan.
type Servo struct {
	ID                 int      `json:"id"`
	Model              int      `json:"model"`
	Position           int      `json:"position_ticks"`
	VoltageV           float64  `json:"voltage_v"`
	TemperatureC       int      `json:"temperature_c"`
	Torque             bool     `json:"torque"`
	Errors             []string `json:"errors"`
	TorqueLimitPercent int      `json:"torque_limit_percent"`
	// MaxAcceleration is 0 if nothing limits it. AccelerationRegister is the one that does.
	MaxAcceleration      float64 `json:"max_acceleration_radps2"`
	AccelerationRegister int     `json:"acceleration_register"`
}

// Problem is one finding of a scan, with its fix.
type Problem struct {
	// Kind is no_answer, wrong_baud, missing_id, duplicate_id or servo_error.
	Kind    string `json:"kind"`
	ID      int    `json:"id,omitempty"`
	Message string `json:"message"`
}

// Survey is the result of a scan.
type Survey struct {
	Servos   []Servo   `json:"servos"`
	Problems []Problem `json:"problems"`
}

func (s *Survey) complain(kind string, id byte, format string, args ...any) {
	s.Problems = append(s.Problems, Problem{kind, int(id), fmt.Sprintf(format, args...)})
}

// ErrorNames words a reply's error bits.
func ErrorNames(bits byte) []string {
	names := []string{}
	for bit, name := range []string{"bad voltage", "a faulty angle sensor", "overheating", "overcurrent", "error bit 4", "overload", "error bit 6"} {
		if bits>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return names
}

// Scan looks for the expected IDs on a bus that was opened at baud, and explains any
// that are missing. It only reads.
func (b *Bus) Scan(expected []byte, baud int, patience time.Duration) (Survey, error) {
	survey := Survey{Servos: []Servo{}, Problems: []Problem{}}
	var missing []byte
	for _, id := range expected {
		heard, err := b.examine(id, &survey, patience)
		if err != nil {
			return survey, err
		}
		if !heard {
			missing = append(missing, id)
		}
	}
	if len(missing) == 0 {
		return survey, nil
	}
	var others []byte
	for id := range byte(MaxID + 1) {
		if !slices.Contains(expected, id) {
			others = append(others, id)
		}
	}
	strays, err := b.sweep(others, baud, patience)
	for _, id := range strays {
		if err == nil {
			_, err = b.examine(id, &survey, patience)
		}
	}
	if err != nil {
		return survey, err
	}
	silent := len(missing) == len(expected) && len(strays) == 0
	return survey, b.explainMissing(&survey, missing, strays, silent, baud, patience)
}

// examine asks for values in which two servos differ, so that their replies cannot coincide.
func (b *Bus) examine(id byte, survey *Survey, patience time.Duration) (heard bool, err error) {
	var state Reply
	garbles := 0
	for range Attempts {
		reply, garbled, err := b.Read(id, Torque, PollBytes, patience)
		if err != nil {
			return false, err
		}
		if reply.Answered {
			state = reply
		} else if garbled {
			garbles++
		}
	}
	if garbles >= 2 {
		survey.complain("duplicate_id", id, "ID %d answers garbled: most likely two servos share it. "+
			"New servos all have ID 1; give each its own with lerobot-setup-motors", id)
		return true, nil
	}
	if !state.Answered {
		return false, nil
	}
	servo := Servo{
		ID: int(id), Position: state.Signed(Position, 15), VoltageV: float64(state.Byte(Voltage)) / 10,
		TemperatureC: state.Byte(Temperature), Torque: state.Byte(Torque) != 0, Errors: ErrorNames(state.ErrorBits),
		TorqueLimitPercent: state.Word(TorqueLimit) / 10,
	}
	limit, register, err := b.AccelerationLimit(id, state.Byte(Acceleration), patience)
	if err != nil {
		return false, err
	}
	servo.MaxAcceleration, servo.AccelerationRegister = limit*2*math.Pi/Ticks, register
	model, err := b.Insist(id, Model, 2, patience)
	if model.Answered {
		servo.Model = model.Word(Model)
	}
	if len(servo.Errors) > 0 {
		survey.complain("servo_error", id, "servo %d reports %s", id, strings.Join(servo.Errors, " and "))
	}
	survey.Servos = append(survey.Servos, servo)
	return true, err
}

// sweep returns the IDs that answer at a rate. It waits in full only once, at the end,
// since a late reply still carries its ID.
func (b *Bus) sweep(ids []byte, baud int, patience time.Duration) (found []byte, err error) {
	if err := b.port.setBaud(baud); err != nil {
		return nil, err
	}
	gap := 2*time.Millisecond + 16*10*time.Second/time.Duration(baud)
	replies := make([]Reply, len(ids))
	for i, id := range ids {
		if i == len(ids)-1 {
			gap += patience
		}
		if err := b.send(id, instructionRead, Model, 2, nil); err != nil {
			return nil, err
		}
		if _, err := b.collect(ids, Model, 2, replies, rt.Now()+int64(gap)); err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(replies, func(r Reply) bool { return !r.Answered }) {
			break
		}
	}
	for i, id := range ids {
		if replies[i].Answered {
			found = append(found, id)
		}
	}
	return found, nil
}

func (b *Bus) explainMissing(survey *Survey, missing, strays []byte, silent bool, baud int, patience time.Duration) error {
	for _, other := range Bauds {
		if other == baud {
			continue
		}
		found, err := b.sweep(missing, other, patience)
		if err != nil {
			return err
		}
		for _, id := range found {
			survey.complain("wrong_baud", id, "servo %d answers at %d baud, not %d: "+
				"set baud = %d if all do, or else run lerobot-setup-motors", id, other, baud, other)
			silent = false
		}
		missing = slices.DeleteFunc(missing, func(id byte) bool { return slices.Contains(found, id) })
	}
	switch {
	case silent:
		survey.complain("no_answer", 0, "no servo answers at any baud rate: check the servos' power supply, "+
			"the cable to the first servo, and that the adapter's jumpers are set to USB")
	case len(strays) > 0:
		for _, id := range missing {
			survey.complain("missing_id", id, "ID %d is missing, and unexpected IDs %d answer: run lerobot-setup-motors", id, strays)
		}
	default:
		for _, id := range missing {
			survey.complain("missing_id", id, "ID %d is missing: check the cable to it, or give it its ID with lerobot-setup-motors", id)
		}
	}
	return b.port.setBaud(baud)
}
