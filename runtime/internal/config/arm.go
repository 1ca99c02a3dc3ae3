package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/anatomy"
)

const builtinURDF = "builtin"

// servo reads what every device with a servo has.
func (l *loader) servo(t *table, fallbackID string) (Arm, device[hal.ArmDriver]) {
	id, device := l.id(t, fallbackID), readDevice(t, l.drivers.Arms, l.simulate)
	return Arm{
		Driver: device.name, Device: hal.ArmConfig{ID: id, Options: device.options, ConfigDir: l.dir},
		AnswerWait: time.Duration(t.whole("answer_wait_us", 0, 0, 50_000)) * time.Microsecond,
	}, device
}

// describe asks the driver, and fits the groups to what it takes. It reports whether the driver answered.
func describe(t *table, device device[hal.ArmDriver], arm *Arm) bool {
	if !device.found {
		return false
	}
	info, err := device.driver.Describe(arm.Device)
	arm.Info = info
	for i := range arm.Groups {
		limits := &arm.Groups[i].Limits
		if limits.Takes = cmp.Or(info.Takes, hal.Positions); limits.Takes&^hal.Velocities != 0 {
			limits.Takes &^= hal.Velocities
		}
		if limits.Damps && limits.Takes&hal.Impedances == 0 && err == nil {
			t.fail("stop", "%s cannot stop by damping, since driver %s takes no impedances", arm.Groups[i].ID, arm.Driver)
		}
	}
	device.blame(err)
	return err == nil
}

func (l *loader) arm(t *table, index int) Arm {
	before := len(t.mistakes)
	arm, device := l.servo(t, fmt.Sprintf("arm_%02d", index+1))
	kind := Kind(t.choice("kind", string(Manipulator), string(Body)))
	sound := len(t.mistakes)
	model := l.readURDF(t, &arm.Device)
	if model == nil {
		t.ignoreRest()
		return arm
	}
	if arm.Device.Tip = model.Links[0].Name; kind == Manipulator {
		arm.Device.Tip = t.text("tip", anatomy.Tip(model))
	}
	if model.Link(arm.Device.Tip) < 0 {
		t.fail("tip", "the URDF has no link %q; its likeliest tool link is %q", arm.Device.Tip, anatomy.Tip(model))
	}
	gripper := t.table("gripper")
	armJoints, gripperJoints := readJointNames(t, gripper, model, arm.Device.Tip)
	if len(t.mistakes) > sound {
		t.ignoreRest()
		gripper.ignoreRest()
		return arm
	}
	arm.Device.Grasping = readGrasping(t, model, arm.Device.Tip, armJoints, gripperJoints)
	all := t.table("limits")
	group := readGroup(t, Group{ID: arm.Device.ID, Kind: kind, Limits: readLimits(t, all, cautious, model, armJoints, &arm)})
	if arm.MaxActionRateHz, group.MovesTool = readActionRate(t), kind == Manipulator; group.MovesTool {
		group.Limits.MaxToolSpeed, group.Limits.ToolBox = all.limit("max_tool_speed_mps", cautiousToolSpeed), readBox(all)
		if group.Limits.RejectFast = all.flag("reject_fast_setpoints", false); group.Limits.RejectFast && !group.Limits.Reject {
			all.fail("reject_fast_setpoints", `it needs on_violation = "reject"`)
		}
	}
	arm.Groups, arm.Device.Rest = []Group{group}, readRest(t, model, &arm.Device, len(armJoints))
	if t.has("gripper") {
		limits := readLimits(t, gripper.table("limits"), readDefaults(all, cautious), model, gripperJoints, &arm)
		travel := arm.Device.Joints[len(armJoints):]
		group = readGroup(gripper, Group{
			ID: l.id(gripper, fmt.Sprintf("gripper_%02d", index+1)), Kind: Gripper, First: len(armJoints), Limits: limits, Track: group.Track,
			Closed: readPositions(gripper, model, "closed", travel, ends(travel, lowerEnd)),
			Open:   readPositions(gripper, model, "open", travel, ends(travel, upperEnd)),
		})
		arm.Groups, arm.Device.Rest = append(arm.Groups, group), append(arm.Device.Rest, group.Open...)
	}
	if len(t.mistakes) == before {
		checkRest(t, model, &arm)
	}
	if checks := t.table("collision"); len(t.mistakes) > 0 {
		checks.ignoreRest()
	} else if t.has("collision") {
		l.readCollision(t, model, &arm)
	}
	describe(t, device, &arm)
	return arm
}

// readGroup adds how a group follows streams and how it stops.
func readGroup(t *table, g Group) Group {
	if mode := t.choice("stream_mode", "settle", "track"); t.has("stream_mode") {
		g.Track = mode == "track"
	}
	g.Limits.Damps = t.choice("stop", "hold", "damping") == "damping"
	return g
}

func (l *loader) readURDF(t *table, device *hal.ArmConfig) *urdf.Model {
	path := t.text("urdf", "")
	var err error
	switch path {
	case "":
		err = errors.New(`must be the path of a URDF file, or "builtin"`)
	case builtinURDF:
		device.URDF = urdf.Builtin
	default:
		device.URDF, err = urdf.ReadFile(l.path(path))
	}
	if err != nil {
		t.fail("urdf", "%v", err)
		return nil
	}
	model, err := urdf.Parse(device.URDF)
	if err != nil {
		t.fail("urdf", "%s: %v", path, err)
	}
	return model
}

// readJointNames gives the arm every actuated joint that the gripper does not take,
// unless the file lists them.
func readJointNames(t, gripper *table, model *urdf.Model, tip string) (armJoints, gripperJoints []string) {
	actuated, moving := model.Actuated(), model.Moving(model.Link(tip))
	read := func(from *table, fallback []string) []string {
		names := from.texts("joints", fallback)
		for _, name := range names {
			if slices.Contains(stillJoints(model), name) {
				from.fail("joints", "%s", noTravel([]string{name}))
			} else if !slices.Contains(actuated, name) {
				from.fail("joints", "%q is not an actuated joint of the URDF, which has %s", name, strings.Join(actuated, ", "))
			}
		}
		if still := stillJoints(model); len(names) == 0 && len(still) > 0 {
			from.fail("joints", "%s", noTravel(still))
		} else if len(names) == 0 {
			from.fail("joints", "there must be at least one actuated joint")
		}
		return names
	}
	if t.has("gripper") {
		gripperJoints = read(gripper, without(actuated, moving))
	}
	armJoints = read(t, without(actuated, gripperJoints))
	if count := len(armJoints) + len(gripperJoints); count > packed.MaxJoints {
		t.fail("joints", "an arm and its gripper have at most %d joints, not %d: list the ones to drive", packed.MaxJoints, count)
	}
	for _, name := range gripperJoints {
		if slices.Contains(armJoints, name) {
			gripper.fail("joints", "%q is also one of the arm's joints", name)
		} else if slices.Contains(moving, name) {
			gripper.fail("joints", "%q moves the tool link %q: choose a tip that the gripper does not move", name, tip)
		}
	}
	if missing := without(without(moving, armJoints), gripperJoints); len(missing) > 0 {
		t.fail("joints", "must include every joint that moves the tool link %q; it lacks %s", tip, strings.Join(missing, ", "))
	}
	return armJoints, gripperJoints
}

func stillJoints(model *urdf.Model) (names []string) {
	for _, link := range model.Links {
		if link.Joint.Still() {
			names = append(names, link.Joint.Name)
		}
	}
	return names
}

func noTravel(names []string) string {
	return fmt.Sprintf("the URDF gives no travel to %s: set lower and upper in each <limit> there, or make the joint continuous", quoted(names))
}

func quoted(names []string) string { return strings.Trim(fmt.Sprintf("%q", names), "[]") }

// readGrasping takes the gripper's and the hand's joints, unless the file lists others.
func readGrasping(t *table, model *urdf.Model, tip string, armJoints, gripperJoints []string) []string {
	driven := slices.Concat(armJoints, gripperJoints)
	hand := gripperJoints
	if tip != model.Links[0].Name {
		hand = without(driven, without(armJoints, anatomy.Gripper(model, model.Link(tip))))
	}
	names := t.texts("grasping", hand)
	for _, name := range without(names, driven) {
		t.fail("grasping", "%q is not a joint of the arm or its gripper, which have %s", name, strings.Join(driven, ", "))
	}
	return names
}

func without(names, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(unwanted, name) })
}

func lowerEnd(joint hal.Joint) float64 { return joint.Min }
func upperEnd(joint hal.Joint) float64 { return joint.Max }

func ends(joints []hal.Joint, end func(hal.Joint) float64) []float64 {
	positions := make([]float64, len(joints))
	for i, joint := range joints {
		positions[i] = end(joint)
	}
	return positions
}

// readPositions reads a position for each of joints, within their limits. One that only a soft limit
// or a mimic joint forbids moves to the end of the range.
func readPositions(t *table, model *urdf.Model, key string, joints []hal.Joint, fallback []float64) []float64 {
	positions := t.numbers(key, len(joints))
	if positions == nil {
		positions = fallback
	}
	for i, joint := range joints {
		if hard := model.Joint(joint.Name); positions[i] >= hard.Lower && positions[i] <= hard.Upper {
			low, high := model.Narrow(joint.Name, hard.Lower, hard.Upper)
			positions[i] = min(max(positions[i], low), high)
		}
		if math.IsInf(positions[i], 0) {
			t.fail(key, "must be given, since joint %q has no end of travel", joint.Name)
		} else if positions[i] < joint.Min || positions[i] > joint.Max {
			t.fail(key, "%g is outside the range of joint %q, %g to %g", positions[i], joint.Name, joint.Min, joint.Max)
		}
	}
	return positions
}

func readRest(t *table, model *urdf.Model, device *hal.ArmConfig, count int) []float64 {
	joints := device.Joints[:count]
	fallback := ends(joints, defaultRest)
	if bytes.Equal(device.URDF, urdf.Builtin) {
		fallback = ends(joints, func(j hal.Joint) float64 {
			return min(max(urdf.BuiltinRest[slices.Index(model.Actuated(), j.Name)], j.Min), j.Max)
		})
	}
	return readPositions(t, model, "rest", joints, fallback)
}

// defaultRest is zero, or mid-range for a joint that cannot pass through zero.
func defaultRest(joint hal.Joint) float64 {
	if joint.Min < 0 && joint.Max > 0 {
		return 0
	}
	return (joint.Min + joint.Max) / 2
}

func checkRest(t *table, model *urdf.Model, arm *Arm) {
	chain, err := kinematics.New(model, arm.Device.Tip, arm.Device.Joints)
	if err != nil {
		t.fail("tip", "%v", err)
		return
	}
	tool, box := chain.Tool(arm.Device.Rest).Position, arm.Groups[0].Limits.ToolBox
	for axis := 0; box != nil && axis < 3; axis++ {
		if tool[axis] < box.Min[axis] || tool[axis] > box.Max[axis] {
			t.fail("rest", "the rest pose puts the tool at %.3f m, outside the tool's box in [arm.limits]", tool)
			return
		}
	}
}
