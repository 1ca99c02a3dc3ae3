package urdf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// edge is a joint before its links have been looked up.
type edge struct {
	Joint
	parent, child string
	floats        bool
}

// jointReader reads the parts of one <joint> or <link>, and keeps the first error.
type jointReader struct {
	*element
	err error
}

func (r *jointReader) fail(at *element, format string, args ...any) {
	if r.err == nil {
		r.err = errorAt(at.line, "%s %q: %s", r.Name.Local, r.text("name"), fmt.Sprintf(format, args...))
	}
}

// part is the child with this tag, or an element with no name and no attributes.
func (r *jointReader) part(tag string) *element {
	found := &element{line: r.line}
	for _, child := range r.children {
		if child.Name.Local == tag {
			if found.Name.Local != "" {
				r.fail(child, "it has more than one <%s>", tag)
			}
			found = child
		}
	}
	return found
}

// numbers fills into from an attribute, and leaves it alone if there is none.
func (r *jointReader) numbers(from *element, attribute string, into ...*float64) {
	text, present := from.attribute(attribute)
	if !present {
		return
	}
	fail := func(problem string) { r.fail(from, "<%s %s=%.80q>: %s", from.Name.Local, attribute, text, problem) }
	fields := strings.Fields(strings.ReplaceAll(text, "−", "-"))
	switch {
	case strings.Contains(text, "${") || strings.Contains(text, "$("):
		fail(expandXacro)
	case strings.Contains(text, ","):
		fail("a comma is not allowed: write decimals with a point, and spaces between numbers")
	case len(fields) != len(into):
		fail(fmt.Sprintf("expected %d numbers, found %d", len(into), len(fields)))
	default:
		for i, field := range fields {
			value, err := strconv.ParseFloat(field, 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				fail(fmt.Sprintf("%.40q is not a finite number", field))
			}
			*into[i] = value
		}
	}
}

func (r *jointReader) vector(from *element, attribute string, into *[3]float64) {
	r.numbers(from, attribute, &into[0], &into[1], &into[2])
}

func readEdge(e *element) (edge, error) {
	r := &jointReader{element: e}
	joint := edge{
		Joint:  Joint{Name: e.text("name"), Type: JointType(e.text("type")), line: e.line},
		parent: r.part("parent").text("link"),
		child:  r.part("child").text("link"),
	}
	if joint.parent == "" || joint.child == "" {
		r.fail(e, `it needs both <parent link="…"/> and <child link="…"/>`)
	}
	r.vector(r.part("origin"), "xyz", &joint.XYZ)
	r.vector(r.part("origin"), "rpy", &joint.RPY)
	if _, present := r.part("origin").attribute("quat_xyzw"); present {
		r.fail(r.part("origin"), "quat_xyzw is not supported: give the rotation as rpy")
	}
	switch joint.Type {
	case Fixed:
	case "floating": // frame base moves with the body
		joint.Type, joint.floats = Fixed, true
	case Revolute, Continuous, Prismatic:
		r.readAxis(&joint.Joint)
		r.readMimic(&joint.Joint)
		r.readLimit(&joint.Joint)
	default:
		r.fail(e, "type %q is not supported: use revolute, continuous, prismatic or fixed", joint.Type)
	}
	return joint, r.err
}

func (r *jointReader) readAxis(joint *Joint) {
	axis := [3]float64{1, 0, 0}
	r.vector(r.part("axis"), "xyz", &axis)
	length := math.Hypot(axis[0], math.Hypot(axis[1], axis[2]))
	if length < 1e-9 {
		r.fail(r.part("axis"), "its axis has no direction")
	}
	joint.Axis = [3]float64{axis[0] / length, axis[1] / length, axis[2] / length}
}

func (r *jointReader) readMimic(joint *Joint) {
	if mimic := r.part("mimic"); mimic.Name.Local != "" {
		joint.Mimic = &Mimic{Joint: mimic.text("joint"), Multiplier: 1}
		r.numbers(mimic, "multiplier", &joint.Mimic.Multiplier)
		r.numbers(mimic, "offset", &joint.Mimic.Offset)
	}
}

func (r *jointReader) readLimit(joint *Joint) {
	limit := r.part("limit")
	r.numbers(limit, "velocity", &joint.Velocity)
	if effort, err := strconv.ParseFloat(limit.text("effort"), 64); err == nil && effort > 0 && !math.IsInf(effort, 0) {
		joint.Effort = effort // most arms never need it, so a bad one is none
	}
	joint.Velocity = max(joint.Velocity, 0) // exporters write -1 for "none"
	joint.softLower, joint.softUpper = math.Inf(-1), math.Inf(1)
	if joint.Type == Continuous {
		joint.Lower, joint.Upper = math.Inf(-1), math.Inf(1)
		return
	}
	if limit.Name.Local == "" && joint.Mimic == nil {
		r.fail(limit, `a %s joint needs <limit lower="…" upper="…"/>`, joint.Type)
	}
	r.numbers(limit, "lower", &joint.Lower)
	r.numbers(limit, "upper", &joint.Upper)
	r.numbers(r.part("safety_controller"), "soft_lower_limit", &joint.softLower)
	r.numbers(r.part("safety_controller"), "soft_upper_limit", &joint.softUpper)
	if joint.Lower > joint.Upper {
		r.fail(limit, "its lower limit %g is above its upper limit %g", joint.Lower, joint.Upper)
	}
}
