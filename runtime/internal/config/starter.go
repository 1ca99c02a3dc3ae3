package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	"github.com/pelletier/go-toml/v2"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/anatomy"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

const starterText = `# Check this file with "awp-edge check FILE" and serve it with "awp-edge run FILE".
# docs/configuration.md lists every key.
{{range .Notes}}# {{.}}
{{end}}{{set "name" .Name}}

[[arm]]
id = "arm_01"
# "sim" moves nothing real. A real driver's settings go in [arm.options].
driver = "sim"
{{set "urdf" .URDF}}
{{if .Tip}}# The link that move_to_pose places, and whose box and speed are bounded.
{{set "tip" .Tip}}{{else}}kind = "body"{{end}}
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
{{if .Tip}}max_tool_speed_mps = {{.ToolSpeed}}
# Keep the tool off the table and the walls, in the frame of the URDF's root link:
# tool_box_min_m = [-1.0, -1.0, 0.02]
# tool_box_max_m = [1.0, 1.0, 1.5]
{{end}}{{if .Gripper}}
[arm.gripper]
id = "gripper_01"
{{set "joints" .Gripper}}
# Swap these two if the gripper moves the wrong way.
{{set "closed" .Closed}}
{{set "open" .Open}}

[arm.gripper.limits]
# How far the command goes into what the fingers hold, which sets their force. It starts at up to a tenth of the travel.
{{range $unit, $most := .Squeeze}}max_squeeze_{{$unit}} = {{printf "%.2g" $most}}
{{end}}{{end}}
[[camera]]
id = "camera"
driver = "sim"
width = 640
height = 480
rate_hz = 30
`

// Starter writes a commented configuration that simulates the arm in a URDF file.
// An empty tip is guessed. Comments that start with "Guessed" or "Left out" are for the user to check.
func Starter(urdfPath, tip string, drivers hal.Drivers) (string, error) {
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
	start := starter{Name: model.Name, URDF: absolute, Revolute: cautious.revolute, ToolSpeed: cautiousToolSpeed}
	if tip == "" && anatomy.IsBody(model) {
		start.Joints = model.Actuated()
		start.note("Guessed: a body with no tool, since it has legs or several limbs. For one of its arms, name the tool with --tip.")
	} else if err := start.findArm(model, tip); err != nil {
		return "", fmt.Errorf("%s: %w", urdfPath, err)
	}
	start.Rest = ends(ranges(model, start.Joints), defaultRest)
	if rest := without(model.Actuated(), slices.Concat(start.Joints, start.Gripper)); len(rest) > 0 {
		start.note("Left out, and taken to stand still: %s. Add them to joints, or give them an [[arm]] of their own.", quoted(rest))
	}
	if still := stillJoints(model); len(still) > 0 {
		start.note("Left out as fixed, since their limits leave no travel: %s.", quoted(still))
	}
	var text strings.Builder
	err = template.Must(template.New("").Funcs(template.FuncMap{"set": assignment}).Parse(starterText)).Execute(&text, start)
	return withCollision(text.String(), data, start.Tip == "", drivers), err
}

// starter fills starterText. A body has no Tip.
type starter struct {
	Name, URDF, Tip    string
	Notes              []string
	Joints, Gripper    []string
	Rest, Closed, Open []float64
	Squeeze            map[string]float64 // by unit
	Revolute           motion.JointLimits
	ToolSpeed          float64
}

func (s *starter) note(format string, args ...any) {
	s.Notes = append(s.Notes, fmt.Sprintf(format, args...))
}

func (s *starter) findArm(model *urdf.Model, tip string) error {
	if s.Tip = tip; tip == "" {
		s.Tip = anatomy.Tip(model)
		s.note("Guessed: the tool is link %q. Name another with --tip.", s.Tip)
	}
	link := model.Link(s.Tip)
	if link < 0 {
		return fmt.Errorf("it has no link %q; its likeliest tool link is %q", tip, anatomy.Tip(model))
	}
	if s.Joints = model.Moving(link); len(s.Joints) == 0 {
		if still := stillJoints(model); len(still) > 0 {
			return errors.New(noTravel(still))
		}
		return fmt.Errorf("no joint moves link %q", s.Tip)
	}
	if s.Gripper = anatomy.Gripper(model, link); len(s.Gripper) == 0 {
		return nil
	}
	s.note("Guessed: the gripper is %s. Check closed and open before it moves anything real.", quoted(s.Gripper))
	travel := ranges(model, s.Gripper)
	s.Closed, s.Open, s.Squeeze = ends(travel, lowerEnd), ends(travel, upperEnd), map[string]float64{}
	for i, upwards := range anatomy.ClosesUpwards(model, link, travel) {
		if upwards {
			s.Closed[i], s.Open[i] = s.Open[i], s.Closed[i]
		}
		unit, most := "rad", cautious.revolute.MaxFollowingError
		if model.Joint(travel[i].Name).Type == urdf.Prismatic {
			unit, most = "m", cautious.prismatic.MaxFollowingError
		}
		s.Squeeze[unit] = min(cmp.Or(s.Squeeze[unit], most), (travel[i].Max-travel[i].Min)/10)
	}
	return nil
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
