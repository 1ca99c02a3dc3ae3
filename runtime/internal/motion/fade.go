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

// add makes the disagreement that there is now fade within length seconds.
func (f *fades) add(disagreement []float64, length float64) {
	f.keep(func(old *fade) bool { return old.Length-old.Age <= length })
	for k := range f.Count {
		old := &f.Running[k]
		for i := range disagreement {
			disagreement[i] -= old.weight() * old.Offset[i]
		}
	}
	if length <= 0 {
		return
	}
	// One that has only just begun takes the new one along.
	if f.Count < maxFades && (f.Count == 0 || f.Running[f.Count-1].Age > length/(maxFades-4)) {
		f.Running[f.Count] = fade{Length: length}
		f.Count++
	}
	newest := &f.Running[f.Count-1]
	for i, d := range disagreement {
		newest.Offset[i] += d / max(newest.weight(), 0.5)
	}
}

// apply lets seconds pass, and adds what is left to goal.
func (f *fades) apply(goal []float64, seconds float64) {
	f.keep(func(old *fade) bool { old.Age += seconds; return old.Age < old.Length })
	for k := range f.Count {
		weight := f.Running[k].weight()
		for i := range goal {
			goal[i] += f.Running[k].Offset[i] * weight
		}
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
