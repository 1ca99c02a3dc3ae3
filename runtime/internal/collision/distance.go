package collision

import "math"

const (
	// precision is by how much a distance may be too small. It is never too large.
	precision     = 5e-5
	maxIterations = 24
)

// Gap is the distance from one shape to another, which is negative if they overlap. It grows as the first,
// at point, moves along normal.
type Gap struct {
	Metres        float64
	point, normal vec
}

func between(a, b *solid) (gap Gap) {
	switch {
	case b.form == Plane:
		gap.normal = b.z
		gap.point = a.support(gap.normal.times(-1))
		gap.Metres = b.from(gap.point)
	case a.form == Capsule && b.form == Capsule:
		gap = betweenSegments(a, b)
	default:
		gap = betweenCores(a, b)
	}
	if gap.Metres <= 0 && b.form != Plane {
		gap = overlap(a, b)
	}
	gap.Metres -= a.skin + b.skin
	return gap
}

func betweenSegments(a, b *solid) Gap {
	u, v, offset := a.z, b.z, a.origin.sub(b.origin)
	uv, uo, vo := u.dot(v), u.dot(offset), v.dot(offset)
	s := limited((uv*vo-uo)/max(1-uv*uv, 1e-12), a.half.z)
	t := limited(vo+uv*s, b.half.z)
	s = limited(uv*t-uo, a.half.z)
	apart := offset.add(u.times(s)).sub(v.times(t))
	metres := apart.norm()
	return Gap{metres, a.origin.add(u.times(s)), apart.times(1 / metres)}
}

// corner is a point of the first shape, and its offset from a point of the second.
type corner struct{ point, offset vec }

func (c corner) towards(other corner, share float64) corner {
	return corner{c.point.add(other.point.sub(c.point).times(share)), c.offset.add(other.offset.sub(c.offset).times(share))}
}

// betweenCores is the algorithm of Gilbert, Johnson and Keerthi. Its result is the width of a slab that is empty.
func betweenCores(a, b *solid) Gap {
	var simplex [3]corner
	nearest, count, gap := corner{a.origin, a.origin.sub(b.nearest(a.origin))}, 0, Gap{}
	for range maxIterations {
		upper := nearest.offset.norm()
		if upper < precision {
			break
		}
		normal := nearest.offset.times(1 / upper)
		next := corner{point: a.support(normal.times(-1))}
		next.offset = next.point.sub(b.support(normal))
		if lower := next.offset.dot(normal); lower > gap.Metres {
			gap = Gap{lower, nearest.point, normal}
		}
		if upper-gap.Metres < precision {
			break
		}
		before := upper
		if nearest, count = reduce(&simplex, count, next); count > 1 && nearest.offset.norm() >= before {
			break // the origin is inside
		}
	}
	return gap
}

// reduce adds a corner to the simplex, and keeps those of the face or edge that is nearest to the origin.
func reduce(simplex *[3]corner, count int, next corner) (nearest corner, kept int) {
	old := *simplex
	nearest, kept, simplex[0] = next, 1, next
	least := next.offset.dot(next.offset)
	consider := func(candidate corner, corners int, second, third *corner) {
		if square := candidate.offset.dot(candidate.offset); square < least {
			least, nearest, kept, simplex[1], simplex[2] = square, candidate, corners, *second, *third
		}
	}
	for i := range count {
		u := old[i].offset.sub(next.offset)
		uu, un := u.dot(u), -u.dot(next.offset)
		if un > 0 && un < uu {
			consider(next.towards(old[i], un/uu), 2, &old[i], &old[i])
		}
		for k := range i {
			v := old[k].offset.sub(next.offset)
			vv, uv, vn := v.dot(v), u.dot(v), -v.dot(next.offset)
			if s, t, area := un*vv-vn*uv, vn*uu-un*uv, uu*vv-uv*uv; s > 0 && t > 0 && s+t < area {
				consider(next.towards(old[i].towards(old[k], t/(s+t)), (s+t)/area), 3, &old[i], &old[k])
			}
		}
	}
	return nearest, kept
}

// overlap finds the best of a few ways out for cores that meet: along either's axes, or away from each other.
func overlap(a, b *solid) Gap {
	gap, apart := Gap{Metres: math.Inf(-1)}, a.origin.sub(b.origin)
	axes := [9]vec{b.z, a.z, apart, apart.plus(-apart.dot(b.z), b.z), a.z.cross(b.z)}
	if a.form == Box {
		axes[5], axes[6] = a.x, a.y
	}
	if b.form == Box {
		axes[7], axes[8] = b.x, b.y
	}
	for _, axis := range axes {
		if size := axis.norm(); size > 1e-9 {
			normal := axis.times(math.Copysign(1/size, axis.dot(apart)))
			point := a.support(normal.times(-1))
			if metres := point.sub(b.support(normal)).dot(normal); metres > gap.Metres {
				gap = Gap{metres, point, normal}
			}
		}
	}
	return gap
}
