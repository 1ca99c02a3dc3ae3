package config_test

import (
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/runtime/internal/config"
)

func TestASensorsMistakesAreNamed(t *testing.T) {
	const wrench = "dtype = 'float32'\nshape = [6]\n"
	for keys, want := range map[string]string{
		"shape = [6]":                    "sensor.dtype: is missing",
		"dtype = 'float'\nshape = [6]":   `sensor.dtype: must be one of NumPy's`,
		"dtype = 'int8'\nshape = []":     "sensor.shape: must be a list of one to four",
		"dtype = 'int8'\nshape = [0]":    "sensor.shape: must be a list of one to four",
		wrench + "kind = 'depth'":        "sensor.kind: depth is uint16 or float32 with the shape [height, width], not float32[6]",
		wrench + "kind = 'audio'":        "sensor.kind: audio is",
		wrench + "kind = 'point_cloud'":  "sensor.kind: a point cloud is",
		wrench + "stale_after_ms = 10":   "sensor.stale_after_ms: must be longer than the 10ms between samples",
		wrench + "position_m = [0,0,1]":  "sensor.frame: is missing",
		wrench + "id = 'arm_01'":         "already taken",
		wrench + "options.noise = 1":     "sensor.options.noise: unknown key",
		wrench + "intrinsics.fx_px = 10": "sensor.intrinsics: unknown key",

		"dtype = 'int8'\nshape = [65536, 65536, 65536, 65536]":                   "larger than the limit of 64 MiB",
		"dtype = 'float32'\nshape = [9, 3]\nkind = 'point_cloud'":                "sensor.frame: is missing",
		"dtype = 'uint16'\nshape = [2, 2]\nkind = 'depth'\nintrinsics.fx_px = 9": "sensor.intrinsics.fy_px: is missing",
		wrench + "frame = 'base'\norientation_xyzw = [0, 0, 1, 1]":               "must be a unit quaternion",
	} {
		_, err := config.Parse("robot.toml", []byte(anArm+"[[sensor]]\ndriver = 'sim'\nrate_hz = 100\n"+keys), drivers, false)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", keys, err, want)
		}
	}
}
