package feetech

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// LeRobot 0.7.1 computed these values. scripts/test-lerobot compares every tick with the package itself.
func TestConversionsMatchLeRobot(t *testing.T) {
	model, err := urdf.Parse(newRig(t).config.URDF)
	must(t, err)
	for _, c := range []struct {
		name                        string
		low, high, driveMode, ticks int
		value                       float64 // degrees, or the gripper's 0 to 100
		back                        int
	}{
		{"shoulder_lift", 812, 3201, 0, 852, -101.4945, 852},
		{"shoulder_lift", 812, 3201, 0, 2575, 49.978, 2574},
		{"shoulder_lift", 812, 3201, 0, 3124, 98.2418, 3124},
		{"shoulder_lift", 812, 3201, 1, 852, -101.4945, 852},
		{"shoulder_lift", 812, 3201, 1, 2575, 49.978, 2574},
		{"shoulder_lift", 812, 3201, 1, 3124, 98.2418, 3124},
		{"wrist_roll", 0, 4095, 0, 40, -176.4835, 40},
		{"wrist_roll", 0, 4095, 0, 2575, 46.3736, 2574},
		{"wrist_roll", 0, 4095, 0, 4018, 173.2308, 4018},
		{"gripper", 2031, 3476, 0, 2071, 2.7682, 2071},
		{"gripper", 2031, 3476, 0, 2575, 37.6471, 2575},
		{"gripper", 2031, 3476, 0, 3399, 94.6713, 3399},
		{"gripper", 2031, 3476, 1, 2071, 97.2318, 2071},
		{"gripper", 2031, 3476, 1, 2575, 62.3529, 2575},
		{"gripper", 2031, 3476, 1, 3399, 5.3287, 3399},
	} {
		j := joint{name: c.name, low: c.low, high: c.high, mirrored: c.driveMode == 1}
		// A narrowed range must not change the scale.
		must(t, j.setScale(hal.Joint{Name: c.name, Min: 0, Max: 0.5}, model.Joint(c.name)))
		radians := c.value * math.Pi / 180
		if c.name == "gripper" {
			radians = -0.1745 + c.value/100*(1.7453+0.1745)
		}
		if got := j.radians(c.ticks); math.Abs(got-radians) > 1e-5 || abs(j.ticks(radians)-c.back) > 1 {
			t.Errorf("%+v: read as %g rad, not %g, and written as %d", c, got, radians, j.ticks(radians))
		}
	}
}

// rewritten loads the rig's calibration after an edit.
func (r *rig) rewritten(edit func(string) string) ([]joint, error) {
	clean, err := os.ReadFile(r.calibration)
	must(r.t, err)
	path := filepath.Join(r.t.TempDir(), "edited.json")
	must(r.t, os.WriteFile(path, []byte(edit(string(clean))), 0o600))
	return loadJoints(path, r.config)
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestACalibrationSavedElsewhereReadsTheSame(t *testing.T) {
	r := newRig(t)
	clean, err := loadJoints(r.calibration, r.config)
	must(t, err)
	for name, edit := range map[string]func(string) string{
		"CRLF and tabs":   replacing("\n", "\r\n", "    ", "\t"),
		"one line":        replacing("\n", "", " ", ""),
		"byte order mark": func(s string) string { return "\ufeff" + s + "\n\n" },
		"floats":          replacing("812", "812.0", "3201", "3.201e3"),
		"further keys":    replacing(`"id": 1,`, `"note": "é", "id": 1,`, `"gripper"`, `"saved_by": "hand", "gripper"`),
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		if got, err := r.rewritten(edit); err != nil || !slices.Equal(got, clean) {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}

func TestABadCalibrationIsRefusedWithItsCause(t *testing.T) {
	r := newRig(t)
	for want, edit := range map[string]func(string) string{
		"shoulder_lift: the range 3 to 4090 is nearly a full turn": replacing("812", "3", "3201", "4090"),
		"shoulder_lift: the range 3201 to 812 leaves no travel":    replacing("812", "3201", "3201", "812"),
		"range_max must be a whole number from 0 to 4095":          replacing("3201", "4300"),
		"and is 812.5":                    replacing("812", "812.5"),
		"and is null":                     replacing("812", "null"),
		"and is missing":                  replacing("homing_offset", "offset"),
		"shoulder_pan and shoulder_lift":  replacing(`"id": 2`, `"id": 1`),
		`has no joint "elbow_flex", only`: replacing("elbow_flex", "elbow"),
		"line 8 is not valid JSON":        replacing("3292", "3292,"),
		"line 1 is not valid JSON":        func(string) string { return "" },
		"must be one JSON object":         func(s string) string { return "[" + s + "]" },
		"early LeRobot":                   func(string) string { return `{"motor_names": [], "homing_offset": []}` },
	} {
		_, err := r.rewritten(edit)
		expectError(t, err, want)
	}
}

func TestFindsTheFileWhereLeRobotKeepsIt(t *testing.T) {
	below := map[string]string{
		"HOME": ".cache/huggingface/lerobot/calibration", "XDG_CACHE_HOME": "huggingface/lerobot/calibration",
		"HF_HOME": "lerobot/calibration", "HF_LEROBOT_HOME": "calibration", "HF_LEROBOT_CALIBRATION": "",
	}
	for variable, dir := range below {
		for other := range below {
			t.Setenv(other, "")
		}
		t.Setenv(variable, t.TempDir())
		want := filepath.Join(os.Getenv(variable), dir, "robots/so101_follower/left.json")
		must(t, os.MkdirAll(filepath.Dir(want), 0o700))
		must(t, os.WriteFile(want, nil, 0o600))
		if got, err := findCalibration("left"); got != want {
			t.Errorf("with %s: %q, %v", variable, got, err)
		}
		_, err := findCalibration("right")
		expectError(t, err, `only for ["left"]`)
	}
}

func TestRefusesARateThatTheBusCannotCarry(t *testing.T) {
	r := newRig(t)
	r.config.Options += "baud = 115200\n"
	_, err := Driver{}.Describe(r.config)
	expectError(t, err, "6 servos at 115200 baud allow at most 19")
}
