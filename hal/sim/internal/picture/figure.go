package picture

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
	"github.com/awp-edge/awp-edge/internal/urdf"
)

// rod is a cylinder with round ends.
type rod struct {
	from, to vec
	radius   float64
	paint    *paint
}

// figure is an arm's likeness, made from its joints alone.
type figure struct {
	model *urdf.Model
	chain *kinematics.Chain
	stand vec
	// reach is the length of the arm, stretched out.
	reach float64
	// along is each link's distance from the base along the arm.
	along []float64
	jaws  []bool // the links that move but do not carry the tool

	measure          func(into []float64)
	positions, drawn []float64
	poses            []kinematics.Pose
}

func newFigure(arm hal.SceneArm) (*figure, error) {
	model, err := urdf.Parse(arm.Config.URDF)
	if err != nil {
		return nil, err
	}
	chain, err := kinematics.New(model, arm.Config.Tip, arm.Config.Joints)
	if err != nil {
		return nil, err
	}
	links := len(model.Links)
	f := &figure{
		model: model, chain: chain, reach: 0.1, along: make([]float64, links), jaws: make([]bool, links),
		measure: arm.Positions, positions: slices.Clone(arm.Config.Rest), drawn: slices.Clone(arm.Config.Rest),
		poses: make([]kinematics.Pose, links),
	}
	toTool := model.Path(chain.Tip())
	for i := 1; i < links; i++ {
		link := &model.Links[i]
		f.along[i] = f.along[link.Parent] + vec(link.Joint.XYZ).Norm()
		if link.Joint.Type == urdf.Prismatic {
			f.along[i] += max(math.Abs(link.Joint.Lower), math.Abs(link.Joint.Upper))
		}
		f.jaws[i] = link.Joint.Type != urdf.Fixed && !slices.Contains(toTool, i)
		f.reach = max(f.reach, f.along[i])
	}
	return f, nil
}

// update reads the arm's positions, and reports whether they have changed.
func (f *figure) update() bool {
	f.measure(f.positions)
	moved := !slices.Equal(f.positions, f.drawn)
	copy(f.drawn, f.positions)
	return moved
}

func (f *figure) appendRods(rods []rod) []rod {
	f.chain.LinkPoses(f.positions, f.poses)
	add := func(from, to vec, radius float64, p *paint) {
		rods = append(rods, rod{from.Add(f.stand), to.Add(f.stand), radius, p})
	}
	add(vec{}, vec{}, 0.065*f.reach, darkPaint)
	tip := f.chain.Tip()
	tool := f.poses[tip].Position
	for i := 1; i < len(f.poses); i++ {
		link := &f.model.Links[i]
		here, parent := f.poses[i].Position, f.poses[link.Parent].Position
		radius := f.reach * (0.044 - 0.02*f.along[link.Parent]/f.reach)
		switch {
		case f.jaws[i]:
			// A finger runs the way that the hand points, up to the tool.
			ahead := tool.Sub(parent)
			add(parent, here, 0.6*radius, darkPaint)
			add(here, here.Add(ahead.Scale(1-here.Sub(parent).Dot(ahead)/(ahead.Dot(ahead)+1e-9))), 0.35*radius, shellPaint)
		case i == tip && link.Joint.Type == urdf.Fixed && slices.Contains(f.jaws, true):
		case link.Joint.Type == urdf.Fixed || link.Joint.Type == urdf.Prismatic:
			add(parent, here, 0.85*radius, shellPaint)
		default:
			add(parent, here, radius, shellPaint)
			axis := f.poses[i].Rotation.Apply(link.Joint.Axis)
			if bone := here.Sub(parent); math.Abs(axis.Dot(bone)) > 0.9*bone.Norm() {
				add(here, here, 1.15*radius, darkPaint) // a collar, for a joint that turns about its link
			} else {
				add(here.Sub(axis.Scale(0.15*radius)), here.Add(axis.Scale(0.15*radius)), 1.3*radius, accentPaint)
			}
		}
	}
	return rods
}
