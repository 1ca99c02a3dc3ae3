package motion

import (
	"math"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/runtime/internal/collision"
)

const (
	// The guard steers by a pair's margin, and vetoes by this share of it.
	vetoShare = 0.25
	// A pair that starts nearer than that may come this much nearer still, in metres, on its way out.
	insideSlack = 0.002
	// A brake that cannot be shown safe with so many poses, or so much work, is too long for so narrow a place.
	maxBrakePoses, maxBrakeWork = 12, 150
	// A pair is measured this much further than is needed, in metres, so that the answer lasts.
	foresight = 0.02
	maxWalls  = 12
)

// clearanceGuard keeps the links off each other and off the obstacles. It bounds how far each pair's
// distance can change along the brakes, and so measures only the pairs and the poses that it must.
type clearanceGuard struct {
	*collision.Scene
	groups  []*group
	pairs   []clearance
	travels []float64 // scratch space, by pair
	// The device's joints: the command when the pairs were last brought up to date, and scratch space.
	commanded, positions, ways, speeds, step []float64
	brakes                                   []brake
	near                                     []int
	walls                                    []wall
	addWall                                  func(collision.Gap)
	pair                                     int // whose walls are being added
}

// clearance is what is known of one pair.
type clearance struct {
	// least is a lower bound of the distance at the command, and exact if it has been measured in this tick.
	least float64
	exact bool
	// margin is the distance that the arm stops at, and floor the one that no command goes below.
	margin, floor float64
	// safeUntil is the tick of a brake up to which it is known to stay above that.
	safeUntil float64
}

// wall is a gap, as a plane among the joints.
type wall struct {
	pair     int
	metres   float64
	gradient vector
}

func newClearanceGuards(c *Controller) []guard {
	if c.scene == nil {
		return nil
	}
	n, pairs := len(c.command.Position), len(c.scene.Pairs)
	joints := func() []float64 { return make([]float64, n) }
	k := &clearanceGuard{
		Scene: c.scene, groups: c.groups, pairs: make([]clearance, pairs), travels: make([]float64, pairs), near: make([]int, 0, pairs), walls: make([]wall, 0, maxWalls),
		commanded: joints(), positions: joints(), ways: joints(), speeds: joints(), step: joints(), brakes: make([]brake, n),
	}
	for pair := range k.pairs {
		k.pairs[pair] = clearance{least: math.Inf(-1), margin: k.Margins[pair], floor: vetoShare * k.Margins[pair]}
	}
	k.addWall = k.keepWall
	return []guard{k}
}

func (k *clearanceGuard) idle() bool {
	for _, g := range k.groups {
		if g.seeking || g.Yield == impeded {
			return false
		}
	}
	return true
}

func (k *clearanceGuard) yields() bool {
	for _, g := range k.groups {
		if g.Yield == impeded {
			return true
		}
	}
	return false
}

// survey lists the pairs that could come within reach metres while the joints go their ways from the command.
func (k *clearanceGuard) survey(reach func(*clearance) float64) {
	k.near = k.near[:0]
	placed := false
	k.Travels(k.ways, k.travels)
	for pair := range k.pairs {
		p := &k.pairs[pair]
		within := reach(p) + k.travels[pair]
		if p.least < within && !p.exact {
			if !placed {
				placed = true
				k.Place(k.commanded)
			}
			within := max(within, p.margin) + foresight
			p.least = k.Distance(pair, within, nil)
			p.exact = p.least < within
			k.adapt(p)
		}
		if p.least < within {
			k.near = append(k.near, pair)
		}
	}
}

// adapt lowers the floor of a pair that something else has put below it, and raises it as the pair comes out.
func (k *clearanceGuard) adapt(p *clearance) {
	switch {
	case k.yields(): // or each new stream would go deeper
	case p.least >= p.floor-insideSlack/8: // a floor above the arm would forbid every way out
		p.floor = min(p.floor, p.least-1e-9)
	case p.least > 0: // what is clear stays so
		p.floor = max(p.least-insideSlack, p.least/2)
	default:
		p.floor = p.least - insideSlack
	}
	p.floor = clamp(p.least-insideSlack, p.floor, vetoShare*p.margin)
}

// steer bends the step from the rest point to the goal along whatever is in its way.
func (k *clearanceGuard) steer() {
	if k.idle() {
		return
	}
	for _, g := range k.groups {
		for i, x := range g.Axes {
			k.ways[g.first+i], k.commanded[g.first+i] = math.Abs(x.P-k.commanded[g.first+i]), x.P
		}
	}
	k.Travels(k.ways, k.travels)
	for pair, travel := range k.travels {
		k.pairs[pair].least, k.pairs[pair].exact = k.pairs[pair].least-travel, false
	}
	k.findWalls()
	if len(k.walls) == 0 {
		return
	}
	for pass, bent := 0, true; pass < 4 && bent; pass++ {
		bent = false
		for i := range k.walls {
			bent = k.slide(&k.walls[i]) || bent
		}
	}
	for _, g := range k.groups {
		for i := 0; g.seeking && i < len(g.Axes); i++ {
			g.goal[i] = g.rest[i] + k.step[g.first+i]
		}
	}
}

// findWalls shortens each group's step to what one tick can do, and lists the gaps at the rest point that it could close.
func (k *clearanceGuard) findWalls() {
	for _, g := range k.groups {
		excess := 1.0
		for i := range g.Axes {
			excess = max(excess, math.Abs(g.goal[i]-g.rest[i])/(restPointLead*g.rates[i].v))
		}
		for i, x := range g.Axes {
			j := g.first + i
			if k.positions[j], k.step[j], k.speeds[j] = g.rest[i], 0, 0; g.seeking {
				k.step[j], k.speeds[j] = (g.goal[i]-g.rest[i])/excess, min(math.Abs(g.goal[i]-g.rest[i]), restPointLead*g.rates[i].v)
			}
			k.ways[j] = math.Abs(g.rest[i]-x.P) + k.speeds[j]
		}
	}
	k.walls = k.walls[:0]
	if k.survey(func(p *clearance) float64 { return p.margin }); len(k.near) > 0 {
		k.Place(k.positions)
	}
	for _, k.pair = range k.near {
		k.Distance(k.pair, k.Margins[k.pair]+k.Travel(k.pair, k.speeds), k.addWall)
	}
}

// keepWall keeps the nearest ones.
func (k *clearanceGuard) keepWall(gap collision.Gap) {
	at := len(k.walls)
	if at < maxWalls {
		k.walls = k.walls[:at+1]
	} else {
		at = 0
		for i := range k.walls {
			if k.walls[i].metres > k.walls[at].metres {
				at = i
			}
		}
		if k.walls[at].metres < gap.Metres {
			return
		}
	}
	k.walls[at] = wall{pair: k.pair, metres: gap.Metres}
	k.Gradient(k.pair, gap, k.walls[at].gradient[:])
}

// slide removes from the step the least motion that keeps a gap at the margin. Only the groups that close it give way.
func (k *clearanceGuard) slide(w *wall) (bent bool) {
	change, reach := 0.0, 0.0
	var shares vector
	for _, g := range k.groups {
		own := 0.0
		for j := g.first; j < g.first+len(g.Axes); j++ {
			own += w.gradient[j] * k.step[j]
		}
		for i := 0; own < 0 && i < len(g.Axes); i++ {
			if l, j := &g.Joints[i], g.first+i; w.gradient[j] > 0 && g.rest[i] < l.Max || w.gradient[j] < 0 && g.rest[i] > l.Min {
				shares[j] = w.gradient[j] * g.rates[i].v * g.rates[i].v
				reach += shares[j] * w.gradient[j]
			}
		}
		change += own
	}
	correction := min(k.Margins[w.pair]-w.metres, -pullBack*change) - change
	if change >= 0 || correction <= 1e-9 || reach == 0 {
		return false
	}
	for _, g := range k.groups {
		for i := range g.Axes {
			if j := g.first + i; shares[j] != 0 {
				limit := restPointLead * g.rates[i].v
				k.step[j] = clamp(k.step[j]+correction*shares[j]/reach, -limit, limit)
				k.hold(g, w.pair, w.metres)
			}
		}
	}
	return true
}

func (k *clearanceGuard) hold(g *group, pair int, metres float64) {
	g.restrain(Violation{Clearance, int32(pair), metres, k.Margins[pair]})
	g.state.Near = packed.Near{Pair: int32(pair) + 1, Metres: metres}
}

// veto keeps the accelerations only if every group could still brake afterwards. A group that yields
// has none to cut, so its action ends if its measured motion could not be braked in time.
func (k *clearanceGuard) veto() (altered bool) {
	for attempt, share := range [...]float64{vetoShares[0], 1, 0} {
		if k.idle() {
			break
		}
		pair, metres, ok := k.canBrake()
		if ok {
			return altered
		}
		altered = true
		for _, g := range k.groups {
			if g.Yield == impeded && metres < vetoShare*k.Margins[pair] {
				k.hold(g, pair, metres)
				g.tripped = true
			} else if g.seeking {
				k.hold(g, pair, metres)
				if attempt == 1 {
					g.straighten(vetoShares[0])
				} else {
					g.cut(share)
				}
			}
		}
	}
	return false
}

// canBrake names the pair at fault. Its distance is above its floor if the poses ran out first.
func (k *clearanceGuard) canBrake() (pair int, metres float64, ok bool) {
	for _, g := range k.groups {
		for i, x := range g.Axes {
			b := &k.brakes[g.first+i]
			b.plan(g.rates[i], x.next(g.acceleration[i]))
			k.ways[g.first+i] = math.Abs(x.V+g.acceleration[i]) + b.wayFrom(0)
		}
	}
	k.survey(func(p *clearance) float64 { return p.floor })
	for pair := 0; k.yields() && pair < len(k.pairs); pair++ { // a lowered floor is not for a spring
		if p := &k.pairs[pair]; p.exact && p.least < vetoShare*p.margin {
			return pair, p.least, false
		}
	}
	// Tick -1 is the command, whose distances are known.
	for j := range k.brakes {
		k.speeds[j] = k.brakes[j].speedFrom(0)
	}
	for _, pair := range k.near {
		p := &k.pairs[pair]
		p.safeUntil = (p.least-p.floor)/k.Travel(pair, k.speeds) - 1
	}
	for tick, poses, worked := -1.0, 0, k.Work; len(k.near) > 0; poses++ {
		pair = k.near[0]
		for _, other := range k.near {
			if k.pairs[other].safeUntil < k.pairs[pair].safeUntil {
				pair = other
			}
		}
		if poses == maxBrakePoses || poses > 1 && k.Work-worked > maxBrakeWork {
			if k.yields() { // it cannot be slowed, so it must know where its brake would end
				if pair, metres, ok := k.look(1e9); !ok {
					return pair, metres, false
				}
			}
			return pair, k.pairs[pair].least, false
		}
		if until := k.pairs[pair].safeUntil; until > tick+1 {
			tick = math.Floor(min(until, 1e9))
		}
		tick++
		if pair, metres, ok = k.look(tick); !ok {
			return pair, metres, false
		}
	}
	return 0, 0, true
}

// look measures the near pairs at one tick of the brakes, and drops those that are safe to their end.
func (k *clearanceGuard) look(tick float64) (pair int, metres float64, ok bool) {
	for j := range k.brakes {
		b := &k.brakes[j]
		k.positions[j], _ = b.at(tick)
		k.ways[j], k.speeds[j] = b.wayFrom(tick), b.speedFrom(tick)
	}
	k.Place(k.positions)
	kept := k.near[:0]
	for _, pair := range k.near {
		p, left := &k.pairs[pair], k.Travel(pair, k.ways)
		metres := k.Distance(pair, p.floor+left, nil)
		if metres < p.floor {
			return pair, metres, false
		}
		if metres < p.floor+left {
			p.safeUntil, kept = tick+(metres-p.floor)/k.Travel(pair, k.speeds), append(kept, pair)
		}
	}
	k.near = kept
	return 0, 0, true
}

// straighten shortens the way to the goal until every joint keeps up. Joints at their limits of jerk leave it sideways.
func (g *group) straighten(share float64) {
	g.seek()
	kept := 1.0
	for i, x := range g.Axes {
		if way := g.goal[i] - g.rest[i]; math.Abs(way) > arrived {
			if part := (g.rates[i].restPoint(x.next(g.acceleration[i])) - g.rest[i]) / way; part > 1e-9 {
				kept = min(kept, part)
			}
		}
	}
	for i := range g.Axes {
		g.goal[i] = g.rest[i] + share*kept*(g.goal[i]-g.rest[i])
	}
	g.seek()
}
