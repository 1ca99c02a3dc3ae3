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
	MaxPairs     = 4096
)

// Spec says what is checked. It survives a round trip through encoding/gob.
type Spec struct {
	Bodies []Body
	// Pairs index Bodies. The first of each is a link.
	Pairs [][2]int
	// Margin is the distance at which the arm stops.
	Margin float64
	// Margins are those of the Pairs: less than Margin for links that are built too near to each other to keep it.
	Margins []float64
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

// Two links that never part by closeSet metres are checked only if they can meet, and their usual gap is above
// narrowest times what a radian of their joints can close. To prove each brake safe in less would slow the arm to a crawl.
const closeSet, narrowest = 0.03, 0.01

// touchTrials is how many poses a pair must touch in to be taken for one that always does.
const touchTrials = 300

// ChoosePairs fills Pairs and Margins. It leaves out those that are allowed, links that one joint or none sets apart,
// fingers among themselves, and pairs that touch or nearly do in every pose, which it returns.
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
	scene := NewScene(&Spec{Bodies: s.Bodies, Pairs: s.Pairs}, chain)
	radian := slices.Repeat([]float64{1}, len(chain.Joints()))
	s.Pairs, s.Margins = nil, nil
	for pair, gaps := range scene.tryPoses(chain, max(closeSet, 3*s.Margin)) {
		bodies, widest, usual := scene.Pairs[pair], gaps[len(gaps)-1], gaps[len(gaps)/2]
		own, _ := hinges(chain, s.Bodies[bodies[0]].Frame, 0)
		margin, keep := min(s.Margin, widest/3), true
		switch obstacle := s.Bodies[bodies[1]].Obstacle; {
		case obstacle && len(own) > 1: // even if it swallows the link, which is a mistake that must show
			margin = s.Margin
		case obstacle: // the first joint's link may graze the table
			keep = widest >= min(s.Margin, closeSet/3)
		case widest < closeSet:
			margin, keep = min(s.Margin, usual/3), gaps[0] < 0 && usual > narrowest*scene.Travel(pair, radian)
		}
		if keep {
			s.Pairs, s.Margins = append(s.Pairs, bodies), append(s.Margins, margin)
		} else {
			touching = append(touching, bodies)
		}
	}
	return touching
}

// tryPoses lists each pair's gaps in random poses, sorted. A pair's list ends once it has parted by enough.
func (s *Scene) tryPoses(chain *kinematics.Chain, enough float64) [][]float64 {
	random, gaps, positions := rand.New(rand.NewPCG(1, 1)), make([][]float64, len(s.Pairs)), make([]float64, len(chain.Joints()))
	for range touchTrials {
		for i, joint := range chain.Joints() {
			low, high := max(joint.Min, min(joint.Max, 0)-2*math.Pi), min(joint.Max, max(joint.Min, 0)+2*math.Pi)
			positions[i] = low + (high-low)*random.Float64()
		}
		s.Place(positions)
		for pair, list := range gaps {
			if len(list) == 0 || list[len(list)-1] < enough {
				gaps[pair] = append(list, s.Distance(pair, enough, nil))
			}
		}
	}
	for _, list := range gaps {
		slices.Sort(list)
	}
	return gaps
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
