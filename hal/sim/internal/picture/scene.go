// Package picture draws arms in software, as shaded rods on a floor. It needs no
// meshes, and its cost follows the pixels that the arms cover.
package picture

import (
	"cmp"
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/internal/kinematics"
)

type vec = kinematics.Vec3

// Scene is a fixed view of some arms, which stand in a row.
type Scene struct {
	figures []*figure
	view    view
	canvas  *canvas
	drawn   bool
	rods    []rod
}

// NewScene looks at a camera's arms from a direction in frame base.
func NewScene(config hal.CameraConfig, azimuthDeg, elevationDeg float64) (*Scene, error) {
	s := &Scene{}
	reach := 0.1
	for _, arm := range config.Scene {
		f, err := newFigure(arm)
		if err != nil {
			return nil, err
		}
		s.figures, reach = append(s.figures, f), max(reach, f.reach)
	}
	azimuth, elevation := azimuthDeg*math.Pi/180, elevationDeg*math.Pi/180
	spacing := vec{-math.Sin(azimuth), math.Cos(azimuth), 0}.Scale(0.8 * reach)
	for i, f := range s.figures {
		f.stand = spacing.Scale(float64(i) - float64(len(s.figures)-1)/2)
	}
	width := reach * (0.6 + 0.8*float64(max(1, len(s.figures))))
	s.view = newView(config.Width, config.Height, azimuth, elevation, width, 1.15*reach)
	s.canvas = newCanvas(config.Width, config.Height, s.view.backdrop(reach))
	return s, nil
}

// Draw returns the scene as it stands now, in RGB rows that are valid until the next call.
func (s *Scene) Draw() []byte {
	moved := !s.drawn
	for _, f := range s.figures {
		moved = f.update() || moved
	}
	if !moved {
		return s.canvas.pixels
	}
	s.drawn = true
	s.canvas.wipe()
	s.rods = s.rods[:0]
	for _, f := range s.figures {
		s.rods = f.appendRods(s.rods)
	}
	for i := range s.rods {
		r := &s.rods[i]
		s.canvas.shadow(s.view.project(rod{from: onFloor(r.from), to: onFloor(r.to), radius: r.radius}))
		*r = s.view.project(*r)
	}
	// Far rods go first, so that the soft edges of near ones blend over them.
	slices.SortStableFunc(s.rods, func(a, b rod) int { return cmp.Compare(b.from[2]+b.to[2], a.from[2]+a.to[2]) })
	for _, r := range s.rods {
		s.canvas.solid(r)
	}
	return s.canvas.pixels
}

// onFloor is where a point's shadow falls.
func onFloor(p vec) vec { return vec{p[0] + 0.12*p[2], p[1] + 0.3*p[2], 0} }
