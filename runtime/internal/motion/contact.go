package motion

import "math"

const (
	// A joint that has not gained on its command for standSeconds is blocked. Until then it may only be late.
	standSeconds = 0.2
	// A stop waits at most this long to learn which of the two it is.
	settleSeconds = 1.0
	// Motion of less than this share of a joint's tolerance is noise.
	grainShare = 0.05
	// So is motion to and fro within this share, under strain.
	yieldShare = 0.25
	// At most this share of the following error's limit is taken for sag, unless nothing is pressed.
	sagShare = 0.5
)

// contact is what one joint's readings tell of its load. The distance from the joint to its command is
// sag, which holds the joint up and must stay, plus strain, which presses on something and must go.
type contact struct {
	Told  float64 // the command at the last reading
	Stood float64 // the reading, without its noise
	Sag   float64 // as of the last standstill; always 0 for a joint that grasps
	// Unfollowed is how far the command has gone on without the joint. It is at most the strain.
	Unfollowed float64
	// Yielded is how far a strained joint has fallen back. To regain that is no gain, since noise does both.
	Yielded float64
	// Readings in a row with strain, and without a gain on the command.
	Strained, Standing int
	// Sag is measured when Weighing has counted down to 0. Unloaded vouches that nothing is pressed then.
	Weighing int
	Unloaded bool
}

func (l *JointLimits) grasps() bool { return l.MaxSqueeze > 0 }

// slack is the strain that needs no attention.
func (l *JointLimits) slack() float64 {
	if l.grasps() {
		return min(l.Tolerance, l.MaxSqueeze/2)
	}
	return l.Tolerance
}

// feel takes a fresh reading.
func (g *group) feel() {
	commanded := !g.still()
	for i := range g.Contacts {
		c, l := &g.Contacts[i], &g.Joints[i]
		command, position, grain := g.Axes[i].P, g.state.Position[i], grainShare*l.slack()
		strain := command - position - c.Sag
		side := math.Copysign(1, strain)
		moved := position - c.Stood
		if math.Abs(moved) < grain {
			moved = 0
		}
		if c.Strained == 0 {
			c.Yielded = 0
		}
		gain := max(0, side*moved-c.Yielded)
		c.Yielded = clamp(c.Yielded-side*moved, 0, yieldShare*l.slack())
		c.Unfollowed = clamp(c.Unfollowed+max(0, side*(command-c.Told))-2*gain, 0, math.Abs(strain))
		if c.Strained++; grain == 0 || c.following(l) && math.Abs(strain) <= l.slack() {
			c.Strained = 0
		}
		if c.Standing++; gain > grain || command != c.Told && c.Strained == 0 {
			c.Standing = 0
		}
		c.Told, c.Stood = command, c.Stood+moved

		if commanded || moved != 0 {
			c.Weighing, c.Unloaded = g.standTicks, c.Unloaded && c.Weighing > 0 && !g.active()
		} else if c.Weighing > 0 {
			c.weigh(l, command-position)
		}
	}
}

func (c *contact) following(l *JointLimits) bool { return c.Unfollowed <= 2*grainShare*l.slack() }

// weigh takes the offset of a joint at a standstill for its sag, unless something may be holding it there.
func (c *contact) weigh(l *JointLimits, offset float64) {
	if c.Weighing--; c.Weighing > 0 || l.grasps() {
		return
	}
	relieved := math.Abs(offset) < math.Abs(c.Sag) && c.following(l)
	limit := max(sagShare*l.MaxFollowingError, math.Abs(c.Sag))
	if c.Unloaded { // or else a heavy joint would sink again at every stop
		limit = l.MaxFollowingError
	}
	if (c.Unloaded || c.Strained == 0 || relieved) && math.Abs(offset) <= limit {
		c.Sag = offset
	}
}

func (g *group) strained() bool {
	for i := range g.Contacts {
		if g.Contacts[i].Strained > 0 {
			return true
		}
	}
	return false
}

func (g *group) standing(joint int) bool { return g.Contacts[joint].Standing >= g.standTicks }

func (g *group) blocked(joint int) bool {
	return g.Contacts[joint].Strained >= minBreachTicks && g.standing(joint)
}

func (g *group) stillGrasps(joint int, position float64) bool {
	l := &g.Joints[joint]
	return l.grasps() && g.blocked(joint) && math.Abs(position-g.Contacts[joint].Stood) < grainShare*l.slack()
}

// squeezed is the nearest that a grasping joint's command may come to a position.
func (g *group) squeezed(joint int, position float64) float64 {
	stood, squeeze := g.Contacts[joint].Stood, g.Joints[joint].MaxSqueeze
	return clamp(position, stood-squeeze, stood+squeeze)
}

// limitSqueeze bounds the goal of each grasping joint that something holds back. A free one
// is left alone, so that a gentle squeeze does not make a slow gripper.
func (g *group) limitSqueeze() {
	for i := range g.Joints {
		l := &g.Joints[i]
		if l.grasps() && (g.Contacts[i].Unfollowed > l.MaxSqueeze/2 || g.blocked(i) ||
			math.Abs(g.Axes[i].P-g.state.Position[i]) > l.MaxFollowingError) {
			g.goal[i] = g.squeezed(i, g.goal[i])
		}
	}
}

// seat takes the strain off blocked joints, once the group has braked. Only their commands
// move, and only towards them, so the robot stands still meanwhile.
type seat struct {
	// Due is set until the group has braked and it is clear which joints are blocked.
	Due    bool
	Waited int // readings since it braked
	// Gliding is set while the command goes to Goal.
	Gliding bool
	Goal    vector
}

func (s *seat) busy() bool { return s.Due || s.Gliding }

// plan begins the glide, if one is due and needed.
func (s *seat) plan(g *group) {
	if !s.Due || !g.still() {
		return
	}
	for i := range g.Contacts {
		if g.Contacts[i].Strained > 0 && !g.blocked(i) && s.Waited < g.ticks(settleSeconds) {
			return
		}
	}
	*s = seat{}
	for i, x := range g.Axes {
		switch c := &g.Contacts[i]; {
		case c.Strained == 0:
			s.Goal[i] = x.P
		case g.Joints[i].grasps():
			s.Goal[i] = g.squeezed(i, x.P)
		default:
			s.Goal[i], c.Weighing, c.Unloaded = g.state.Position[i]+c.Sag, g.standTicks, true
		}
		s.Gliding = s.Gliding || math.Abs(s.Goal[i]-x.P) > onTarget
	}
}

// follow counts a tick, and ends a glide that has all but stopped, on its goal or against an envelope.
func (s *seat) follow(g *group) {
	if s.Due && g.still() {
		s.Waited++
	}
	for i, x := range g.Axes {
		if r := g.rates[i]; math.Abs(x.V) > 1e-3*min(r.v, r.j) || math.Abs(x.A) > 1e-3*min(r.v, r.j) {
			return
		}
	}
	s.Gliding = false
}
