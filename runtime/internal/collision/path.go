package collision

import "math"

// Obstruction is a pair that comes too near.
type Obstruction struct {
	Pair   int
	Metres float64
}

// pathSlack is how much nearer a pair that starts within the margin may come, and the finest step along a path.
const pathSlack = 0.002

// Path checks the straight lines through rows of positions. It allocates.
func (s *Scene) Path(rows [][]float64) (_ Obstruction, clear bool) {
	s.Place(rows[0])
	floors, spare := make([]float64, len(s.Pairs)), make([]float64, len(s.Pairs))
	for pair := range floors {
		start := min(s.Margins[pair], s.Distance(pair, s.Margin, nil))
		if floors[pair] = start - pathSlack; start > 0 { // what is clear stays so
			floors[pair] = max(floors[pair], start/2)
		}
	}
	positions, ways := make([]float64, len(rows[0])), make([]float64, len(rows[0]))
	for row := 1; row < len(rows); row++ {
		for share, step := 0.0, 0.0; share < 1; {
			share, step = min(share+step, 1), min(step, 1-share)
			for i, from := range rows[row-1] {
				positions[i], ways[i] = from+share*(rows[row][i]-from), math.Abs(rows[row][i]-from)
			}
			s.Place(positions)
			next := 1.0
			for pair, floor := range floors {
				travel := s.Travel(pair, ways)
				if spare[pair] -= step * travel; spare[pair] < 5*pathSlack {
					metres := s.Distance(pair, floor+0.1, nil)
					if spare[pair] = metres - floor; metres < floor {
						return Obstruction{pair, metres}, false
					}
				}
				next = min(next, max(spare[pair], pathSlack)/travel)
			}
			step = max(next, minPathShare)
		}
	}
	return Obstruction{}, true
}

// minPathShare bounds the work on a line of absurd length, which the servo still guards.
const minPathShare = 1e-4
