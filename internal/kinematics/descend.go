package kinematics

import (
	"math"

	"gonum.org/v1/gonum/mat"
)

// descent moves joints towards a pose by damped least squares (Levenberg-Marquardt).
type descent struct {
	*Chain
	target Pose
	// weight is the metres that one radian of orientation error counts for.
	weight          float64
	linear, angular [][3]float64
	trial           []float64
	jacobian        *mat.Dense
	normal          mat.SymDense
	factors         mat.Cholesky
	pull, change    mat.VecDense
}

const (
	maxDescentSteps = 80
	// converged is a squared error: 0.1 nm keeps solver noise out of a path's jerk.
	converged = 1e-20
)

func (c *Chain) newDescent(target Pose, joints int) *descent {
	return &descent{
		Chain: c, target: target, trial: make([]float64, joints),
		linear: make([][3]float64, joints), angular: make([][3]float64, joints),
		jacobian: mat.NewDense(6, max(1, len(c.moving)), nil),
	}
}

func (d *descent) residual(positions []float64) (r [6]float64, cost float64) {
	tool := d.Tool(positions)
	shift, turn := d.target.Position.Sub(tool.Position), tool.Rotation.TurnTo(d.target.Rotation).Scale(d.weight)
	return [6]float64{shift[0], shift[1], shift[2], turn[0], turn[1], turn[2]}, shift.Dot(shift) + turn.Dot(turn)
}

// run changes positions to the nearest local minimum of the error within the joints' limits.
func (d *descent) run(positions []float64, weight float64) {
	d.weight = weight
	for _, j := range d.moving {
		positions[j] = d.clamp(j, positions[j])
	}
	r, cost := d.residual(positions)
	caution := 1.0
	for step := 0; step < maxDescentSteps && cost > converged && caution < 1e6 && len(d.moving) > 0; step++ {
		// Damping in proportion to the error keeps far steps short and near ones exact.
		if !d.propose(positions, r[:], caution*(cost+1e-12)) {
			return
		}
		trialR, trialCost := d.residual(d.trial)
		if !(trialCost < cost) {
			caution *= 8
			continue
		}
		copy(positions, d.trial)
		if trialCost > 0.9999*cost {
			return
		}
		r, cost, caution = trialR, trialCost, max(caution/3, 1e-3)
	}
}

// propose sets trial. A joint that presses against its limit leaves the work to the others.
func (d *descent) propose(positions, residual []float64, damping float64) bool {
	d.Jacobian(positions, d.linear, d.angular)
	for column, j := range d.moving {
		for axis := range 3 {
			d.jacobian.Set(axis, column, d.linear[j][axis])
			d.jacobian.Set(3+axis, column, d.weight*d.angular[j][axis])
		}
	}
	for pressing := true; pressing; {
		d.normal.SymOuterK(1, d.jacobian)
		for i := range 6 {
			d.normal.SetSym(i, i, d.normal.At(i, i)+damping)
		}
		if !d.factors.Factorize(&d.normal) || d.factors.SolveVecTo(&d.pull, mat.NewVecDense(6, residual)) != nil {
			return false
		}
		d.change.MulVec(d.jacobian.T(), &d.pull)
		copy(d.trial, positions)
		pressing = false
		for column, j := range d.moving {
			free := positions[j] + d.change.AtVec(column)
			if d.trial[j] = d.clamp(j, free); d.trial[j] == positions[j] && free != positions[j] {
				d.jacobian.SetCol(column, make([]float64, 6))
				pressing = true
			}
		}
	}
	return true
}

func (c *Chain) clamp(joint int, position float64) float64 {
	return math.Min(math.Max(position, c.joints[joint].Min), c.joints[joint].Max)
}

// miss is the tool's distance and angle from the target.
func (d *descent) miss(positions []float64) (metres, radians float64) {
	tool := d.Tool(positions)
	return d.target.Position.Sub(tool.Position).Norm(), tool.Rotation.TurnTo(d.target.Rotation).Norm()
}
