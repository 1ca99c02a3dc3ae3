package feetech

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/sts"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

const maxCalibrationBytes = 1 << 20

func resolve(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(os.Getenv("HOME"), rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// findCalibration looks where LeRobot saves a follower's file, today and in older releases.
func findCalibration(id string) (string, error) {
	root := "~/.cache"
	for _, level := range [][2]string{
		{"XDG_CACHE_HOME", "huggingface"}, {"HF_HOME", "lerobot"}, {"HF_LEROBOT_HOME", "calibration"}, {"HF_LEROBOT_CALIBRATION", "robots"},
	} {
		root = filepath.Join(cmp.Or(os.Getenv(level[0]), root), level[1])
	}
	root = resolve(".", root)
	var known []string
	for _, kind := range []string{"so_follower", "so101_follower", "so100_follower"} {
		files, _ := os.ReadDir(filepath.Join(root, kind))
		for _, file := range files {
			if name, ok := strings.CutSuffix(file.Name(), ".json"); ok && name == id {
				return filepath.Join(root, kind, file.Name()), nil
			} else if ok {
				known = append(known, name)
			}
		}
	}
	if len(known) > 0 {
		return "", fmt.Errorf("%s has no calibration for %q, only for %q", root, id, known)
	}
	return "", fmt.Errorf("%s has no calibration: run lerobot-calibrate with --robot.id=%s, or name the file with calibration", root, id)
}

func loadJoints(path string, config hal.ArmConfig) ([]joint, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxCalibrationBytes), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	joints, err := parseJoints(text, config)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return joints, nil
}

func parseJoints(text []byte, config hal.ArmConfig) ([]joint, error) {
	var entries map[string]json.RawMessage
	var syntax *json.SyntaxError
	if err := json.Unmarshal(text, &entries); errors.As(err, &syntax) {
		return nil, fmt.Errorf("line %d is not valid JSON: %w", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return nil, errors.New("must be one JSON object with an entry for each joint, as lerobot-calibrate writes it")
	}
	if entries["motor_names"] != nil {
		return nil, errors.New("is in the format of early LeRobot releases: run lerobot-calibrate")
	}
	model, err := urdf.Parse(config.URDF)
	if err != nil {
		return nil, err
	}
	var joints []joint
	for _, described := range config.Joints {
		entry := entries[described.Name]
		if entry == nil {
			return nil, fmt.Errorf("has no joint %q, only %q", described.Name, slices.Sorted(maps.Keys(entries)))
		}
		travel := model.Joint(described.Name)
		if travel == nil {
			return nil, fmt.Errorf("the URDF has no joint %q", described.Name)
		}
		j, err := parseJoint(described.Name, entry)
		j.grasping = slices.Contains(config.Grasping, described.Name)
		if err == nil {
			err = j.setScale(described, travel)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", described.Name, err)
		}
		if twin := slices.IndexFunc(joints, func(other joint) bool { return other.id == j.id }); twin >= 0 {
			return nil, fmt.Errorf("%s and %s both have id %d", joints[twin].name, j.name, j.id)
		}
		joints = append(joints, j)
	}
	return joints, nil
}

func parseJoint(name string, entry json.RawMessage) (joint, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(entry, &fields) != nil {
		return joint{}, errors.New("must be an object with id, drive_mode, homing_offset, range_min and range_max")
	}
	var problem error
	whole := func(key string, low, high float64) int {
		var value *float64
		if json.Unmarshal(fields[key], &value) != nil || value == nil || *value != math.Trunc(*value) || *value < low || *value > high {
			problem = cmp.Or(problem, fmt.Errorf("%s must be a whole number from %g to %g, and is %.40s", key, low, high, cmp.Or(string(fields[key]), "missing")))
			return 0
		}
		return int(*value)
	}
	j := joint{
		name: name, id: byte(whole("id", 0, sts.MaxID)), mirrored: whole("drive_mode", 0, 1) == 1,
		homingOffset: whole("homing_offset", -2047, 2047), low: whole("range_min", 0, sts.Ticks-1), high: whole("range_max", 0, sts.Ticks-1),
	}
	return j, cmp.Or(problem, j.checkRange())
}
