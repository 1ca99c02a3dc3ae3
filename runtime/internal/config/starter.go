package config

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

const starterText = `# Check this file with "awp-edge check FILE" and serve it with "awp-edge run FILE".
# docs/configuration.md lists every key.
{{set "name" .Name}}

[[arm]]
id = "arm_01"
# "sim" moves nothing real. A real driver's settings go in [arm.options].
driver = "sim"
{{set "urdf" .URDF}}
# The link that move_to_pose places, and whose box and speed are bounded.
{{set "tip" .Tip}}
# The order of every joint vector.
{{set "joints" .Joints}}
# Where "park" goes, and where a simulated arm starts.
{{set "rest" .Rest}}
# "track" follows a stream without lag. "settle" trails it, and never passes the latest setpoint.
stream_mode = "track"
# A policy that answers a state this soon has its setpoint written in the same tick.
answer_wait_us = 300

# These limits are cautious. Raise them once the arm has run well.
[arm.limits]
on_violation = "clamp"  # or "reject"
max_velocity_radps = {{.Revolute.MaxVelocity}}
max_acceleration_radps2 = {{.Revolute.MaxAcceleration}}
max_jerk_radps3 = {{.Revolute.MaxJerk}}
max_following_error_rad = {{.Revolute.MaxFollowingError}}
max_tool_speed_mps = {{.ToolSpeed}}
# Keep the tool off the table and the walls, in the frame of the URDF's root link:
# tool_box_min_m = [-1.0, -1.0, 0.02]
# tool_box_max_m = [1.0, 1.0, 1.5]
{{if .Gripper}}
[arm.gripper]
id = "gripper_01"
{{set "joints" .Gripper}}
# Swap these two if the gripper closes at its upper limit.
{{set "closed" .Closed}}
{{set "open" .Open}}
{{end}}
[[camera]]
id = "camera"
driver = "sim"
width = 640
height = 480
rate_hz = 30
`

// Starter writes a commented configuration that simulates the arm in a URDF file.
// An empty tip is guessed.
func Starter(urdfPath, tip string) (string, error) {
	absolute, err := filepath.Abs(urdfPath)
	if err != nil {
		return "", err
	}
	data, err := urdf.ReadFile(urdfPath)
	if err != nil {
		return "", err
	}
	model, err := urdf.Parse(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", urdfPath, err)
	}
	if tip == "" {
		tip = guessTip(model)
	}
	link := model.Link(tip)
	if link < 0 {
		return "", fmt.Errorf("%s has no link %q; its likeliest tool link is %q", urdfPath, tip, guessTip(model))
	}
	joints, gripper := model.Moving(link), guessGripper(model, link)
	if len(joints) == 0 {
		return "", fmt.Errorf("%s: no joint moves link %q", urdfPath, tip)
	}
	var text strings.Builder
	err = template.Must(template.New("").Funcs(template.FuncMap{"set": assignment}).Parse(starterText)).Execute(&text, map[string]any{
		"Name": model.Name, "URDF": absolute, "Tip": tip, "Joints": joints, "Gripper": gripper,
		"Rest":     ends(ranges(model, joints), defaultRest),
		"Closed":   ends(ranges(model, gripper), lowerEnd),
		"Open":     ends(ranges(model, gripper), upperEnd),
		"Revolute": cautious.revolute, "ToolSpeed": cautiousToolSpeed,
	})
	return text.String(), err
}

func assignment(key string, value any) (string, error) {
	line, err := toml.Marshal(map[string]any{key: value})
	return strings.TrimSpace(string(line)), err
}

func ranges(model *urdf.Model, names []string) []hal.Joint {
	joints := make([]hal.Joint, len(names))
	for i, name := range names {
		joints[i].Name = name
		joints[i].Min, joints[i].Max = model.Narrow(name, model.Joint(name).Lower, model.Joint(name).Upper)
	}
	return joints
}

// guessGripper names the bounded joints that ride on the arm's last joint.
func guessGripper(model *urdf.Model, tip int) []string {
	wrist := tip
	for wrist > 0 && model.Links[wrist].Joint.Type == urdf.Fixed {
		wrist = model.Links[wrist].Parent
	}
	var names []string
	for i, link := range model.Links {
		if link.Joint.Actuated() && !math.IsInf(link.Joint.Upper, 0) && slices.Contains(model.Path(i), wrist) {
			names = append(names, link.Joint.Name)
		}
	}
	return without(names, model.Moving(tip))
}
