package ststest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Joint is one entry of a LeRobot calibration.
type Joint struct {
	Name                   string
	HomingOffset, Min, Max int
}

// SO101 is a made-up calibration of a follower arm, in the order of its IDs.
var SO101 = []Joint{
	{"shoulder_pan", -1470, 758, 3292},
	{"shoulder_lift", 157, 812, 3201},
	{"elbow_flex", 1283, 869, 3084},
	{"wrist_flex", -100, 905, 3230},
	{"wrist_roll", 2047, 0, 4095},
	{"gripper", -893, 2031, 3476},
}

// StartSO101 plugs in a calibrated, limp arm with each joint at mid-range. It returns the
// path of the file that LeRobot would have saved for the id "follower".
func StartSO101(t testing.TB) (bus *Bus, calibration string) {
	bus = Start(t, 1, 2, 3, 4, 5, 6)
	var entries []string
	for i, joint := range SO101 {
		bus.With(i, func(s *Servo) {
			s.Calibrate(joint.HomingOffset, joint.Min, joint.Max)
			s.Place((joint.Min + joint.Max) / 2)
		})
		entries = append(entries, fmt.Sprintf(`    %q: {
        "id": %d,
        "drive_mode": 0,
        "homing_offset": %d,
        "range_min": %d,
        "range_max": %d
    }`, joint.Name, i+1, joint.HomingOffset, joint.Min, joint.Max))
	}
	bus.With(5, func(s *Servo) { s.LimitTorque(50, 25) }) // as LeRobot leaves the gripper
	calibration = filepath.Join(t.TempDir(), "robots", "so_follower", "follower.json")
	bus.check(os.MkdirAll(filepath.Dir(calibration), 0o700))
	bus.check(os.WriteFile(calibration, []byte("{\n"+strings.Join(entries, ",\n")+"\n}"), 0o600))
	return bus, calibration
}

// Burden gives an SO-101 its weight, and the 100 ms by which owners find it to trail its goals.
func (b *Bus) Burden() {
	for i, weight := range []float64{0, 150, 100, 30, 0, 0} {
		b.With(i, func(s *Servo) { s.Shaft.Weight, s.Shaft.DelayS, s.Shaft.LagS = weight, 0.08, 0.02 })
	}
}
