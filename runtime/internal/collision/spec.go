package collision

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

// These keep a tick short.
const (
	MaxShapes    = 512 // of all links together
	MaxObstacles = 64
)

// Spec says what is checked. It survives a round trip through encoding/gob.
type Spec struct {
	Bodies []Body
	// Pairs index Bodies. The first of each is a link.
	Pairs [][2]int
	// Margin is the distance at which the arm stops.
	Margin float64
}

// Body is a link, with shapes in its frame, or an obstacle, with one shape in frame base.
type Body struct {
	Name string
	// Frame indexes the chain's Frames. It is 0 for an obstacle.
	Frame    int
	Obstacle bool
	Shapes   []Shape
}

// Names are those of a pair.
func (s *Spec) Names(pair int) [2]string {
	return [2]string{s.Bodies[s.Pairs[pair][0]].Name, s.Bodies[s.Pairs[pair][1]].Name}
}

// Describe says to a user how near a pair is.
func (s *Spec) Describe(pair int, metres float64) string {
	names := s.Names(pair)
	if metres < 0 {
		return fmt.Sprintf("%s is %.1f mm inside %s", names[0], -1e3*metres, names[1])
	}
	return fmt.Sprintf("%s is %.1f mm from %s", names[0], 1e3*metres, names[1])
}

// touchTrials is how many poses a pair must touch in to be taken for one that always does.
const touchTrials = 300

// ChoosePairs fills Pairs. It leaves out those that are allowed, links that one joint or none sets apart,
// fingers among themselves, and pairs that are within the margin in every pose, which it returns.
func (s *Spec) ChoosePairs(chain *kinematics.Chain, grasps func(joint int) bool, allowed func(a, b *Body) bool) (touching [][2]int) {
	s.Pairs = nil
	for b := range s.Bodies {
		for a := range s.Bodies {
			first, second := &s.Bodies[a], &s.Bodies[b]
			if first.Obstacle || !second.Obstacle && a <= b || allowed(first, second) {
				continue
			}
			own, other := hinges(chain, first.Frame, second.Frame)
			finger := func(frames []int) bool {
				return len(frames) > 0 && !slices.ContainsFunc(frames, func(frame int) bool { return !grasps(chain.Hinge(frame).Joint) })
			}
			if apart := len(own) + len(other); apart > 1 && (!finger(own) || !finger(other)) || apart == 1 && second.Obstacle {
				s.Pairs = append(s.Pairs, [2]int{a, b})
			}
		}
	}
	scene, random, parted := NewScene(s, chain), rand.New(rand.NewPCG(1, 1)), make([]bool, len(s.Pairs))
	positions := make([]float64, len(chain.Joints()))
	for range touchTrials {
		for i, joint := range chain.Joints() {
			low, high := max(joint.Min, min(joint.Max, 0)-2*math.Pi), min(joint.Max, max(joint.Min, 0)+2*math.Pi)
			positions[i] = low + (high-low)*random.Float64()
		}
		scene.Place(positions)
		for pair := range s.Pairs {
			parted[pair] = parted[pair] || scene.Distance(pair, s.Margin, nil) >= s.Margin
		}
	}
	all := s.Pairs
	s.Pairs = nil
	for pair, bodies := range all {
		if parted[pair] {
			s.Pairs = append(s.Pairs, bodies)
		} else {
			touching = append(touching, bodies)
		}
	}
	return touching
}

// hinges lists the moving frames above each of two frames, up to where their paths meet.
func hinges(chain *kinematics.Chain, a, b int) (aboveA, aboveB []int) {
	frames := chain.Frames()
	for a != b {
		deeper, list := &a, &aboveA
		if b > a { // a frame comes after its parent
			deeper, list = &b, &aboveB
		}
		if !frames[*deeper].Fixed {
			*list = append(*list, *deeper)
		}
		*deeper = frames[*deeper].Parent
	}
	return aboveA, aboveB
}
