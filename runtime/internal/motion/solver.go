package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/packed"
)

const (
	twistValues = 6
	// leastDamping is in square metres, like the rest of the damping.
	leastDamping = 1e-4
	// A joint this near the end of its range, in radians or as a share of the range if that is less, leaves the work to the others.
	limitZone, limitZoneShare = 0.15, 0.1
)

// twist is a small motion of the tool in frame base: a shift, then a turn.
type twist [twistValues]float64

func twistOf(shift, turn kinematics.Vec3) twist {
	return twist{shift[0], shift[1], shift[2], turn[0], turn[1], turn[2]}
}

func (t twist) shift() kinematics.Vec3 { return kinematics.Vec3(t[:3]) }
func (t twist) turn() kinematics.Vec3  { return kinematics.Vec3(t[3:]) }

func (t twist) scaled(by float64) twist { return twistOf(t.shift().Scale(by), t.turn().Scale(by)) }

func (t twist) from(pose kinematics.Pose) kinematics.Pose {
	return kinematics.Pose{Position: pose.Position.Add(t.shift()), Rotation: kinematics.FromVector(t.turn()).Mul(pose.Rotation)}
}

// solver finds the joint motion for a twist by damped least squares. It holds only scratch space.
type solver struct {
	joints          int
	linear, angular [packed.MaxJoints][3]float64
	// lever is the metres that a radian counts for. It is short for an arm that cannot have both.
	lever float64
	// A joint moves in proportion to its freedom, from 0 to 1.
	freedom vector
	factor  [twistValues]twist // Cholesky's lower triangle, with the diagonal inverted
}

// linearise returns the tool's pose at q.
func (s *solver) linearise(tool Tool, q []float64) kinematics.Pose {
	s.joints = len(q)
	pose, moving := tool.Jacobian(q, s.linear[:len(q)], s.angular[:len(q)]), 0
	for i := range q {
		if s.freedom[i] = 0; s.column(i) != (twist{}) || s.angular[i] != [3]float64{} {
			s.freedom[i], moving = 1, moving+1
		}
	}
	if s.lever = 0.3; moving < twistValues {
		s.lever = 0.02
	}
	return pose
}

func (s *solver) column(joint int) twist {
	l, a := &s.linear[joint], &s.angular[joint]
	return twist{l[0], l[1], l[2], s.lever * a[0], s.lever * a[1], s.lever * a[2]}
}

// factorise prepares for errors of about size metres. Damping in proportion to that is what keeps a stretched arm from shaking.
func (s *solver) factorise(size float64) {
	f := &s.factor
	*f = [twistValues]twist{}
	for i := range s.joints {
		c := s.column(i)
		for row := range c {
			for k, weighted := 0, s.freedom[i]*c[row]; k <= row; k++ {
				f[row][k] += weighted * c[k]
			}
		}
	}
	for row := range f {
		for k := 0; k <= row; k++ {
			sum := f[row][k]
			for m := range k {
				sum -= f[row][m] * f[k][m]
			}
			if k < row {
				f[row][k] = sum * f[k][k]
			} else {
				f[row][k] = 1 / math.Sqrt(sum+leastDamping+size/2)
			}
		}
	}
}

// solve adds to motion, whose own effect counts, what makes the tool move by wanted.
func (s *solver) solve(wanted twist, motion *vector) {
	x, f := twistOf(wanted.shift(), wanted.turn().Scale(s.lever)), &s.factor
	for i := range s.joints {
		for row, c := range s.column(i) {
			x[row] -= c * motion[i]
		}
	}
	for row := range x {
		for k := range row {
			x[row] -= f[row][k] * x[k]
		}
		x[row] *= f[row][row]
	}
	for row := len(x) - 1; row >= 0; row-- {
		for k := row + 1; k < len(x); k++ {
			x[row] -= f[k][row] * x[k]
		}
		x[row] *= f[row][row]
	}
	for i := range s.joints {
		for row, c := range s.column(i) {
			motion[i] += s.freedom[i] * c * x[row]
		}
	}
}

// hinder takes freedom from the joints that motion leads towards a near end of their range, and reports whether there are any.
func (s *solver) hinder(joints []JointLimits, q, motion *vector) (hindered bool) {
	for i := range joints {
		l := &joints[i]
		room, zone := l.Max-q[i], min(limitZone, limitZoneShare*(l.Max-l.Min))
		if motion[i] < 0 {
			room = q[i] - l.Min
		}
		if share := max(room, 0) / zone; share < 1 && s.freedom[i] > 0 {
			s.freedom[i], hindered = share*share, true
		}
	}
	return hindered
}

// gain is the share of a shift of the tool that motion achieves.
func (s *solver) gain(motion *vector, shift kinematics.Vec3) (share float64) {
	for i := range s.joints {
		share += motion[i] * shift.Dot(s.linear[i])
	}
	return share / shift.Dot(shift)
}
