package config

import (
	"fmt"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// planarURDF lets a mobile base be an arm whose root is the origin of its odometry.
const planarURDF = `<robot name="base">
<link name="odometry"/><link name="odometry_x"/><link name="odometry_y"/><link name="chassis"/>
<joint name="x" type="prismatic"><parent link="odometry"/><child link="odometry_x"/><axis xyz="1 0 0"/><limit lower="-1e6" upper="1e6"/></joint>
<joint name="y" type="prismatic"><parent link="odometry_x"/><child link="odometry_y"/><axis xyz="0 1 0"/><limit lower="-1e6" upper="1e6"/></joint>
<joint name="yaw" type="continuous"><parent link="odometry_y"/><child link="chassis"/><axis xyz="0 0 1"/></joint>
</robot>`

func (l *loader) base(t *table, index int) Arm {
	arm, device := l.servo(t, fmt.Sprintf("base_%02d", index+1))
	arm.Device.URDF, arm.Device.Tip, arm.Device.Rest, arm.Device.Base = []byte(planarURDF), "chassis", make([]float64, 3), true
	model, _ := urdf.Parse(arm.Device.URDF) // a constant
	limits := readLimits(t, t.table("limits"), cautious, model, model.Actuated(), &arm)
	arm.MaxActionRateHz = readActionRate(t)
	if limits.Drives = []int{0, -1, 5}; t.flag("sideways", false) {
		limits.Drives[1] = 1
	}
	arm.Groups = []Group{{ID: arm.Device.ID, Kind: Base, Limits: limits}}
	if describe(t, device, &arm) && arm.Info.Takes != hal.Velocities {
		t.fail("driver", "%s must take velocities, and nothing else, to drive a base", arm.Driver)
	}
	return arm
}
