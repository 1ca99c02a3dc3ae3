package config

import (
	"cmp"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// defaults are the limits of a group's joints, unless one has its own.
type defaults struct {
	revolute, prismatic motion.JointLimits
	reject              bool
}

// cautious is slow and soft enough for a first run on an unknown arm.
var cautious = defaults{
	revolute: motion.JointLimits{
		MaxVelocity: 1, MaxAcceleration: 5, MaxJerk: 100, MaxFollowingError: 0.3,
		Impedance: motion.Impedance{MaxStiffness: 100, MaxDamping: 10, MaxEffort: 10, MaxEffortRate: 1000, HoldStiffness: 50, HoldDamping: 2},
	},
	prismatic: motion.JointLimits{
		MaxVelocity: 0.1, MaxAcceleration: 1, MaxJerk: 20, MaxFollowingError: 0.05,
		Impedance: motion.Impedance{MaxStiffness: 2000, MaxDamping: 200, MaxEffort: 20, MaxEffortRate: 2000, HoldStiffness: 1000, HoldDamping: 40},
	},
}

// The names of a joint's effort, and of its units.
var efforts = map[string]struct{ name, unit string }{"rad": {"torque", "nm"}, "m": {"force", "n"}}

const (
	cautiousToolSpeed = 0.5
	// A joint's tolerance is this share of its following error's limit unless the file sets it, and at most 0.1 rad or m.
	toleranceShare, widestDefaultTolerance = 1.0 / 3, 0.1
)

// readRates reads the keys for joints measured in unit, "rad" or "m".
func readRates(t *table, unit string, fallback motion.JointLimits) motion.JointLimits {
	effort := efforts[unit]
	stiffness, damping, most := "stiffness_"+effort.unit+"_per_"+unit, "damping_"+effort.unit+"s_per_"+unit, "max_"+effort.name+"_"
	return motion.JointLimits{
		MaxVelocity:       t.limit("max_velocity_"+unit+"ps", fallback.MaxVelocity),
		MaxAcceleration:   t.limit("max_acceleration_"+unit+"ps2", fallback.MaxAcceleration),
		MaxJerk:           t.limit("max_jerk_"+unit+"ps3", fallback.MaxJerk),
		MaxFollowingError: t.limit("max_following_error_"+unit, fallback.MaxFollowingError),
		Tolerance:         t.limit("tolerance_"+unit, fallback.Tolerance),
		MaxSqueeze:        t.limit("max_squeeze_"+unit, fallback.MaxSqueeze),
		Impedance: motion.Impedance{
			MaxStiffness:  t.limit("max_"+stiffness, fallback.MaxStiffness),
			MaxDamping:    t.limit("max_"+damping, fallback.MaxDamping),
			MaxEffort:     t.limit(most+effort.unit, fallback.MaxEffort),
			MaxEffortRate: t.limit(most+"rate_"+effort.unit+"ps", fallback.MaxEffortRate),
			HoldStiffness: t.limit("hold_"+stiffness, fallback.HoldStiffness),
			HoldDamping:   t.limit("hold_"+damping, fallback.HoldDamping),
		},
	}
}

func readDefaults(t *table, fallback defaults) defaults {
	if choice := t.choice("on_violation", "clamp", "reject"); t.has("on_violation") {
		fallback.reject = choice == "reject"
	}
	return defaults{readRates(t, "rad", fallback.revolute), readRates(t, "m", fallback.prismatic), fallback.reject}
}

func readActionRate(t *table) float64 {
	return t.table("limits").between("max_action_rate_hz", 100, 0.1, 10000)
}

// readLimits reads a group's table of limits and each [arm.joint.NAME], and adds the joints to the device.
func readLimits(t, all *table, fallback defaults, model *urdf.Model, names []string, arm *Arm) motion.Limits {
	each, common := t.table("joint"), readDefaults(all, fallback)
	whole := motion.Limits{Reject: common.reject}
	for _, name := range names {
		described := model.Joint(name)
		unit, shared := "rad", common.revolute
		if described.Type == urdf.Prismatic {
			unit, shared = "m", common.prismatic
		}
		own := each.table(name)
		limits := readJoint(own, described, unit, shared)
		limits.Min, limits.Max = model.Narrow(name, limits.Min, limits.Max)
		limits.Tolerance = cmp.Or(limits.Tolerance, min(toleranceShare*limits.MaxFollowingError, widestDefaultTolerance))
		if limits.MaxSqueeze = cmp.Or(limits.MaxSqueeze, limits.MaxFollowingError); !slices.Contains(arm.Device.Grasping, name) {
			if limits.MaxSqueeze = 0; own.has("max_squeeze_" + unit) {
				own.fail("max_squeeze_"+unit, "this joint does not grasp: add it to the arm's key grasping")
			}
		}
		limits.MaxEffort = min(limits.MaxEffort, cmp.Or(described.Effort, limits.MaxEffort))
		limits.HoldStiffness, limits.HoldDamping = min(limits.HoldStiffness, limits.MaxStiffness), min(limits.HoldDamping, limits.MaxDamping)
		limits.Wraps = unit == "rad" && max(-described.Lower, described.Upper) > math.Pi
		whole.Joints = append(whole.Joints, limits)
		arm.Device.Joints = append(arm.Device.Joints, hal.Joint{Name: name, Prismatic: unit == "m", Min: limits.Min, Max: limits.Max})
	}
	return whole
}

// readJoint lets the file narrow what the URDF allows, and never widen it.
func readJoint(t *table, described *urdf.Joint, unit string, shared motion.JointLimits) motion.JointLimits {
	fastest := described.Velocity
	if fastest == 0 {
		fastest = math.Inf(1)
	}
	shared.MaxVelocity = min(shared.MaxVelocity, fastest)
	low, high := t.number("min_"+unit, described.Lower), t.number("max_"+unit, described.Upper)
	limits := readRates(t, unit, shared)
	limits.Min, limits.Max = low, high
	if limits.MaxVelocity > fastest {
		t.fail("max_velocity_"+unit+"ps", "%g is above the URDF's limit of %g", limits.MaxVelocity, fastest)
	}
	if low < described.Lower {
		t.fail("min_"+unit, "%g is below the URDF's limit of %g", low, described.Lower)
	}
	if high > described.Upper {
		t.fail("max_"+unit, "%g is above the URDF's limit of %g", high, described.Upper)
	}
	if low >= high {
		t.fail("min_"+unit, "the range from %g to %g leaves the joint no travel", low, high)
	} else if math.IsInf(low, 0) != math.IsInf(high, 0) {
		t.fail("min_"+unit, "a continuous joint takes both min_rad and max_rad, or neither")
	}
	return limits
}

func readBox(t *table) *motion.Box {
	const lowKey, highKey = "tool_box_min_m", "tool_box_max_m"
	low, high := t.numbers(lowKey, 3), t.numbers(highKey, 3)
	if keys := []string{lowKey, highKey}; t.has(lowKey) != t.has(highKey) {
		t.fail(keys[slices.IndexFunc(keys, t.has)], "the tool's box needs both %s and %s", lowKey, highKey)
	}
	if low == nil || high == nil {
		return nil
	}
	for axis := range 3 {
		if low[axis] >= high[axis] {
			t.fail(highKey, "%c is %g, which is not above the minimum of %g", "xyz"[axis], high[axis], low[axis])
		}
	}
	return &motion.Box{Min: [3]float64(low), Max: [3]float64(high)}
}
