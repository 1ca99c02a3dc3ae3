package motion

const (
	// How long a new chunk takes to absorb its disagreement with the running motion.
	replaceSeconds = 0.2
	blendSeconds   = 0.5
	maxFades       = 20
)

// fades hold the disagreements between chunks. Each runs out on its own schedule, so that a later chunk delays none.
type fades struct {
	Running [maxFades]fade
	Count   int
}

type fade struct {
	Offset      vector
	Age, Length float64 // seconds
}

func (f *fade) weight() float64 {
	u := f.Age / f.Length
	return 1 - u*u*(3-2*u)
}

// add makes the distance from the group's goal to its rest point fade within length seconds.
func (f *fades) add(g *group, length float64, stillCounts bool) {
	f.keep(func(old *fade) bool { return old.Length-old.Age <= length && g.Succeeds == Follow && !g.FirstRules })
	f.apply(g, 0)
	if length <= 0 {
		return
	}
	// One that has only just begun takes the new one along.
	if f.Count < maxFades && (f.Count == 0 || f.Running[f.Count-1].Age > length/(maxFades-4)) {
		f.Running[f.Count] = fade{Length: length}
		f.Count++
	}
	newest := &f.Running[f.Count-1]
	for i, x := range g.Axes {
		if stillCounts || !x.still() {
			newest.Offset[i] += (g.rest[i] - g.goal[i]) / max(newest.weight(), 0.5)
		}
	}
}

// apply lets seconds pass, and adds what is left to the group's goal.
func (f *fades) apply(g *group, seconds float64) {
	f.keep(func(old *fade) bool { old.Age += seconds; return old.Age < old.Length })
	var offset, drift vector // drift is per tick
	for k := range f.Count {
		old := &f.Running[k]
		u := old.Age / old.Length
		weight, slope := old.weight(), 6*u*(u-1)*g.dt/old.Length
		if old.Length <= replaceSeconds { // so short a fade asks all that the limits give as it is
			slope = 0
		}
		for i := range g.Axes {
			offset[i], drift[i] = offset[i]+old.Offset[i]*weight, drift[i]+old.Offset[i]*slope
		}
	}
	for i, x := range g.Axes {
		// A goal is a rest point, so it runs ahead by what the drift adds to the braking distance, but not past the plan.
		if r := g.rates[i]; drift[i] != 0 && !g.FirstRules {
			lead := g.rest[i] - r.restPoint(axis{x.P, x.V - clamp(drift[i], -r.v, r.v), x.A})
			offset[i] = clamp(offset[i]+lead, min(offset[i], 0), max(offset[i], 0))
		}
		g.goal[i] += offset[i]
	}
}

func (f *fades) keep(wanted func(*fade) bool) {
	kept := 0
	for k := range f.Count {
		if wanted(&f.Running[k]) {
			if kept != k {
				f.Running[kept] = f.Running[k]
			}
			kept++
		}
	}
	f.Count = kept
}
