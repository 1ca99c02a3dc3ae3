package picture

import "math"

// view is a pinhole camera.
type view struct {
	width, height             int
	eye, right, down, forward vec
	distance                  float64 // to what it looks at
	focal                     float64 // in pixels
}

// newView frames a region of the given size in metres, whose foot is the origin.
func newView(width, height int, azimuth, elevation, across, tall float64) view {
	sinA, cosA := math.Sincos(azimuth)
	sinE, cosE := math.Sincos(elevation)
	v := view{width: width, height: height, distance: 2.2 * max(across, tall)}
	v.forward, v.right = vec{-cosA * cosE, -sinA * cosE, -sinE}, vec{-sinA, cosA, 0}
	v.down = v.forward.Cross(v.right)
	v.eye = vec{0, 0, 0.38 * tall}.Sub(v.forward.Scale(v.distance))
	v.focal = v.distance * min(float64(width)/across, float64(height)/tall)
	return v
}

// project turns a rod in metres into one in pixels. Its third coordinate is depth.
func (v *view) project(r rod) rod {
	point := func(p vec) (vec, float64) {
		p = p.Sub(v.eye)
		depth := max(p.Dot(v.forward), v.distance/10)
		scale := v.focal / depth
		return vec{
			float64(v.width)/2 + p.Dot(v.right)*scale,
			float64(v.height)/2 + p.Dot(v.down)*scale,
			depth * v.focal / v.distance,
		}, scale
	}
	from, fromScale := point(r.from)
	to, toScale := point(r.to)
	return rod{from, to, r.radius * (fromScale + toScale) / 2, r.paint}
}

var (
	wallColour  = vec{30, 36, 48}
	floorColour = vec{98, 108, 126}
	gridColour  = vec{138, 150, 170}
)

func mix(a, b vec, share float64) vec { return a.Add(b.Sub(a).Scale(share)) }

// backdrop draws a ruled floor that fades into the dark around the arms.
func (v *view) backdrop(reach float64) []byte {
	pixels := make([]byte, 0, 3*v.width*v.height)
	cell := math.Pow(10, math.Round(math.Log10(reach/8)))
	for y := range v.height {
		row := v.forward.Add(v.down.Scale((float64(y) - float64(v.height)/2) / v.focal))
		// The camera does not roll, so a whole row meets the floor at one depth.
		depth := -v.eye[2] / row[2]
		for x := range v.width {
			colour := wallColour
			if row[2] < 0 {
				p := v.eye.Add(row.Add(v.right.Scale((float64(x) - float64(v.width)/2) / v.focal)).Scale(depth))
				toLine := min(math.Abs(p[0]-cell*math.Round(p[0]/cell)), math.Abs(p[1]-cell*math.Round(p[1]/cell)))
				line := max(0, 1-toLine/(cell/50+2*depth/v.focal))
				fade := 1 / (1 + p.Dot(p)/(v.distance*v.distance/8))
				colour = mix(wallColour, mix(floorColour, gridColour, line*fade), fade*fade)
			}
			pixels = append(pixels, byte(colour[0]), byte(colour[1]), byte(colour[2]))
		}
	}
	return pixels
}
