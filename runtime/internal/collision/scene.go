package collision

import (
	"math"
	"slices"

	"github.com/awp-edge/awp-edge/internal/kinematics"
)

// Scene is a Spec in one pose at a time. It is used from one goroutine.
type Scene struct {
	*Spec
	// Work counts the exact measurements of one shape against another.
	Work   int
	links  []link // by frame
	bodies []placed
	// levers has, for each pair, the joints that move one of its bodies against the other.
	levers [][]lever
	// twins has the first pair with the same levers, as a link has against every obstacle.
	twins []int
}

type link struct {
	frame        // in frame base
	atZero frame // in its parent
	parent int
	kinematics.Hinge
	fixed, needed bool
}

// placed is a body in frame base. Its solids are moved there only when they are needed.
type placed struct {
	link          *link
	local, solids []solid
	current       bool
	// The sphere about centre, which is in the link's frame, holds them all. at is that centre in frame base.
	centre, at vec
	radius     float64
}

type lever struct {
	*link
	// side is 1 above the pair's first body, and -1 above its second. No point moves further than reach for a unit of the joint.
	side, reach float64
	joint       int
}

// NewScene makes a scene of a chain.
func NewScene(spec *Spec, chain *kinematics.Chain) *Scene {
	s, joints := &Scene{Spec: spec}, chain.Joints()
	for i, f := range chain.Frames() {
		pose := frameOf(chain.LocalPose(i, make([]float64, len(joints))))
		s.links = append(s.links, link{frame: pose, atZero: pose, parent: f.Parent, Hinge: chain.Hinge(i), fixed: f.Fixed})
	}
	for _, body := range spec.Bodies {
		p := placed{link: &s.links[body.Frame]}
		for i := range body.Shapes {
			p.local = append(p.local, solidOf(&body.Shapes[i]))
			p.centre = p.centre.plus(1/float64(len(body.Shapes)), p.local[i].origin)
		}
		for _, solid := range p.local {
			p.radius = max(p.radius, solid.origin.sub(p.centre).norm()+solid.bound)
		}
		p.solids, p.at, p.current = slices.Clone(p.local), p.centre, true
		s.bodies = append(s.bodies, p)
		for frame := body.Frame; frame > 0; frame = s.links[frame].parent {
			s.links[frame].needed = true
		}
	}
	firsts := map[[3]int]int{}
	for _, pair := range spec.Pairs {
		first, second := hinges(chain, spec.Bodies[pair[0]].Frame, spec.Bodies[pair[1]].Frame)
		s.levers = append(s.levers, append(s.leversOf(pair[0], len(first), 1, joints), s.leversOf(pair[1], len(second), -1, joints)...))
		key := [3]int{pair[0], len(first), pair[1]}
		if len(second) == 0 {
			key[2] = -1
		}
		if _, seen := firsts[key]; !seen {
			firsts[key] = len(s.twins)
		}
		s.twins = append(s.twins, firsts[key])
	}
	return s
}

// leversOf climbs so many joints from a body. What the joints below can swing lies in a sphere, which grows on the way.
func (s *Scene) leversOf(body, count int, side float64, joints []kinematics.Joint) (levers []lever) {
	centre, radius := s.bodies[body].centre, s.bodies[body].radius
	for l := s.bodies[body].link; len(levers) < count; centre, l = l.atZero.place(centre), &s.links[l.parent] {
		switch scale := math.Abs(l.Scale); {
		case l.fixed:
		case l.Prismatic:
			radius += scale * max(math.Abs(joints[l.Joint].Min), math.Abs(joints[l.Joint].Max))
			levers = append(levers, lever{l, side, scale, l.Joint})
		default:
			onAxis := vecOf(l.Axis).times(centre.dot(vecOf(l.Axis)))
			centre, radius = onAxis, radius+centre.sub(onAxis).norm()
			levers = append(levers, lever{l, side, scale * radius, l.Joint})
		}
	}
	return levers
}

// Place puts the robot in a pose.
func (s *Scene) Place(positions []float64) {
	for i := range s.links {
		if l := &s.links[i]; l.needed {
			if l.within(&s.links[l.parent].frame, &l.atZero); l.fixed {
				continue
			} else if way := l.Scale * positions[l.Joint]; l.Prismatic {
				l.origin = l.origin.plus(way, l.turn(vecOf(l.Axis)))
			} else {
				l.spin(vecOf(l.Axis), way)
			}
		}
	}
	for i := range s.bodies {
		if p := &s.bodies[i]; p.link.needed {
			p.at, p.current = p.link.place(p.centre), false
		}
	}
}

func (p *placed) place() []solid {
	for i := 0; !p.current && i < len(p.solids); i++ {
		if solid, local := &p.solids[i], &p.local[i]; solid.form == Capsule { // it has no use for x and y
			solid.origin, solid.z = p.link.place(local.origin), p.link.turn(local.z)
		} else {
			solid.within(&p.link.frame, &local.frame)
		}
	}
	p.current = true
	return p.solids
}

// Travel bounds how much a pair's distance can change while each joint goes at most so far.
func (s *Scene) Travel(pair int, ways []float64) (metres float64) {
	for i := range s.levers[pair] {
		l := &s.levers[pair][i]
		metres += l.reach * ways[l.joint]
	}
	return metres
}

// Travels sets into to the Travel of every pair.
func (s *Scene) Travels(ways, into []float64) {
	for pair, twin := range s.twins {
		if into[pair] = into[twin]; twin == pair {
			into[pair] = s.Travel(pair, ways)
		}
	}
}

// Distance is exact if it is below within, and otherwise at least that and never too large.
// It passes each gap below within to near, unless that is nil.
func (s *Scene) Distance(pair int, within float64, near func(Gap)) float64 {
	a, b := &s.bodies[s.Pairs[pair][0]], &s.bodies[s.Pairs[pair][1]]
	if apart := a.at.sub(b.at).norm() - a.radius - b.radius; apart >= within && len(b.solids) > 1 {
		return apart
	}
	least, others := math.Inf(1), b.place()
	for k := range others {
		// Inside a solid, from tells no depth.
		other := &others[k]
		if apart := other.from(a.at) - a.radius; apart >= within && apart > -a.radius {
			least = lesser(least, apart)
			continue
		}
		for i, own := 0, a.place(); i < len(own); i++ {
			apart := other.from(own[i].origin) - own[i].bound
			if apart < within || apart <= -own[i].bound {
				s.Work++
				gap := between(&own[i], other)
				if apart = gap.Metres; near == nil {
					within = lesser(within, apart) // only the least matters
				} else if apart < within {
					near(gap)
				}
			}
			least = lesser(least, apart)
		}
	}
	return least
}

// Gradient adds to into how a pair's gap grows with each joint.
func (s *Scene) Gradient(pair int, gap Gap, into []float64) {
	for _, l := range s.levers[pair] {
		velocity := l.turn(vecOf(l.Axis))
		if !l.Prismatic {
			velocity = velocity.cross(gap.point.sub(l.origin))
		}
		into[l.joint] += l.side * l.Scale * velocity.dot(gap.normal)
	}
}
