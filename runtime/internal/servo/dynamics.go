package servo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
)

// logDynamics says what the device lets its joints do, and where the configuration asks for more.
func logDynamics(log zerolog.Logger, arm *config.Arm, dynamics []hal.Dynamics) {
	var own, excess []string
	var all []motion.JointLimits
	for _, g := range arm.Groups {
		all = append(all, g.Limits.Joints...)
	}
	for i, d := range dynamics[:min(len(dynamics), len(arm.Device.Joints))] {
		joint, limits, unit := arm.Device.Joints[i], all[i], "rad"
		if joint.Prismatic {
			unit = "m"
		}
		trail := limits.MaxVelocity * d.DelayS
		if d.MaxAcceleration > 0 {
			trail += limits.MaxVelocity * limits.MaxVelocity / (2 * d.MaxAcceleration)
			own = append(own, fmt.Sprintf("%s %.3g %s/s² (%s)", joint.Name, d.MaxAcceleration, unit, d.Cause))
		}
		if d.MaxAcceleration > 0 && limits.MaxAcceleration > d.MaxAcceleration {
			excess = append(excess, fmt.Sprintf("%s cannot reach max_acceleration_%sps2 = %g", joint.Name, unit, limits.MaxAcceleration))
		} else if trail > limits.MaxFollowingError && limits.MaxFollowingError > 0 && !slices.Contains(arm.Device.Grasping, joint.Name) {
			excess = append(excess, fmt.Sprintf("%s trails by %.2g %s at max_velocity_%[3]sps, beyond max_following_error_%[3]s", joint.Name, trail, unit))
		}
	}
	if len(own) > 0 {
		log.Info().Msg("the device limits acceleration: " + strings.Join(own, ", "))
	}
	if len(excess) > 0 {
		log.Warn().Msg("the limits ask more than the device gives, so fast moves may end in a breach: " + strings.Join(excess, "; "))
	}
}
