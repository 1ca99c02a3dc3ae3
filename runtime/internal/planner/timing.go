package planner

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

// A plan uses these shares of the limits. The rest is room for the servo's limiter,
// which must be able to brake at any moment, to follow it closely.
const (
	speedShare        = 0.8
	accelerationShare = 0.5
	jerkShare         = 0.3
	shortestSeconds   = 0.05
)

// duration is the least time in which the path keeps to its shares of the limits.
func (p *Planner) duration(way path, toolSpeed float64) float64 {
	at := func(step int) []float64 { return way[max(step, 0)] }
	interval, before := shortestSeconds/steps, p.chain.Tool(way[0]).Position
	for step := 1; step <= steps; step++ {
		tool := p.chain.Tool(way[step]).Position
		interval, before = max(interval, tool.Sub(before).Norm()/(speedShare*toolSpeed)), tool
		for j, limit := range p.limits.Joints {
			a, b, c, d := at(step)[j], at(step - 1)[j], at(step - 2)[j], at(step - 3)[j]
			interval = max(interval,
				math.Abs(a-b)/(speedShare*limit.MaxVelocity),
				math.Sqrt(math.Abs(a-2*b+c)/(accelerationShare*limit.MaxAcceleration)),
				math.Cbrt(math.Abs(a-3*b+3*c-d)/(jerkShare*limit.MaxJerk)))
		}
	}
	return interval * steps
}

func (p *Planner) timed(way path, target kinematics.Pose, toolSpeed float64, straight bool) Plan {
	plan := Plan{Straight: straight, OrientationMiss: p.chain.Tool(way[steps]).Rotation.TurnTo(target.Rotation).Norm()}
	duration := p.duration(way, toolSpeed)
	for step := 1; step <= steps; step++ {
		plan.Times = append(plan.Times, duration*float64(step)/steps)
		plan.Positions = append(plan.Positions, way[step]...)
	}
	return plan
}
