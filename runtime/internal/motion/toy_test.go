package motion

import (
	"math"
	"slices"
	"testing"
	"time"
)

// nudgeLaw takes steps relative to where the group would come to rest.
type nudgeLaw struct {
	g    *group
	Goal vector
}

func (n *nudgeLaw) accept(Order, int64) Cause { n.Goal = n.g.state.Applied; return 0 }
func (n *nudgeLaw) step(int64)                { n.g.goal = n.Goal }
func (n *nudgeLaw) outcome() Cause            { return 0 }

func (n *nudgeLaw) offer(steps []float64) Verdict {
	for i, step := range steps {
		n.Goal[i] += step
	}
	return Taken
}

// apartGuard keeps the last group's joint below the first group's.
type apartGuard struct{ upper, lower *group }

func (a apartGuard) steer()     { a.lower.goal[0] = min(a.lower.goal[0], a.upper.rest[0]) }
func (a apartGuard) veto() bool { return false }

// with adds a line to a table for the length of a test.
func with[T any](t *testing.T, table *[]T, line T) int {
	before := *table
	*table = append(slices.Clone(before), line)
	t.Cleanup(func() { *table = before })
	return len(before)
}

func threeGroups() Config {
	one := jointsOnly(1000).arm().Joints[:1]
	return Config{Groups: slices.Repeat([]Checker{{Limits: Limits{Joints: one}}}, 3), Period: time.Millisecond}
}

func TestALawIsOneFileAndOneLine(t *testing.T) {
	nudge := Control(with(t, &laws, func(g *group) law { return &nudgeLaw{g: g} }))
	r := newRig(t, threeGroups(), []float64{1, 0, 0})
	r.order(Order{Kind: Stream, Control: nudge, WatchdogNS: 1e9})
	r.offer([]float64{0.2})
	r.offer([]float64{0.1})
	r.ends(Watchdog)
	r.isAt([]float64{1.3, 0, 0})
}

func TestAGuardIsOneFileAndOneLine(t *testing.T) {
	with(t, &guards, func(c *Controller) []guard { return []guard{apartGuard{c.groups[0], c.groups[2]}} })
	r := newRig(t, threeGroups(), []float64{1, 0, 0})
	for group := range Group(2) {
		r.order(Order{Kind: Move, Group: 1 + group, Positions: []float64{2}})
	}
	if r.run(3); math.Abs(r.at(0)[1]-2)+math.Abs(r.at(0)[2]-1) > 1e-9 {
		t.Errorf("the groups are at %v", r.at(0))
	}
}
