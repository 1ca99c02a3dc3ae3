package actions

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// Control is a kind of command, as agents name it.
type Control struct {
	motion.Control `json:"-"`
	Name           string `json:"name"`
	// Fields are the lists of a JSON setpoint. A packed one has the same, one after the other.
	Fields []Field `json:"fields"`
	// needs completes the refusal of an embodiment that lacks it.
	needs string
}

// Field is a list of numbers.
type Field struct {
	Name     string `json:"name"`
	Length   int    `json:"length,omitempty"` // 0 for one per joint
	Optional bool   `json:"optional,omitempty"`
}

var controls = []Control{
	{motion.Position, "position", []Field{{Name: "q_target_rad"}, {Name: "dq_target_radps", Optional: true}}, "a driver that takes positions or impedances"},
	{motion.Velocity, "velocity", []Field{{Name: "dq_target_radps"}}, "joints, and not a base's wheels"},
	{motion.Pose, "pose", []Field{{Name: "p_m", Length: 3}, {Name: "q", Length: 4}}, "a tool, and a driver that takes positions or impedances"},
	{motion.Twist, "twist", []Field{{Name: "v_mps", Length: 3}, {Name: "w_radps", Length: 3}}, "a base, or a tool and a driver that takes positions or impedances"},
	{motion.Impede, "impedance", []Field{{Name: "q_target_rad"}, {Name: "dq_target_radps"}, {Name: "stiffness"}, {Name: "damping"}, {Name: "effort"}}, "a driver that takes impedances"},
}

// Controls are the kinds of command that a group obeys.
func Controls(checker *motion.Checker) []Control {
	return slices.DeleteFunc(slices.Clone(controls), func(c Control) bool { return !checker.Obeys(c.Control) })
}

func namesOf(some []Control) (names []string) {
	for _, control := range some {
		names = append(names, control.Name)
	}
	return names
}

func decodeJSONSetpoint(kind motion.Control, joints int, payload []byte) (values []float64, err error) {
	var setpoint map[string]json.RawMessage
	if err := json.Unmarshal(payload, &setpoint); err != nil {
		return nil, err
	}
	for _, field := range controls[kind].Fields {
		if field.Optional && setpoint[field.Name] == nil {
			continue
		}
		if field.Length == 0 {
			field.Length = joints
		}
		// A null would otherwise read as zero, which is a value like any other.
		var list []*float64
		if json.Unmarshal(setpoint[field.Name], &list) != nil || len(list) != field.Length || slices.Contains(list, nil) {
			return nil, fmt.Errorf("%s must be a list of %d numbers", field.Name, field.Length)
		}
		for _, value := range list {
			values = append(values, *value)
		}
	}
	return values, nil
}
