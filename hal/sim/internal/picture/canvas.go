package picture

import (
	"math"
	"slices"
	"sync"
)

// paint is a lit ball of one colour. A point on a rod takes the colour of the point
// on the ball that faces the same way.
type paint [paintSize][paintSize]struct {
	rgb    [3]byte
	height byte // towards the viewer, in 255ths of the radius
}

const paintSize = 96

var shellPaint, darkPaint, accentPaint = new(paint), new(paint), new(paint)

// mixPaints waits for the first picture, since most processes never draw one.
var mixPaints = sync.OnceFunc(func() {
	shellPaint.light(vec{228, 231, 236})
	darkPaint.light(vec{62, 68, 80})
	accentPaint.light(vec{255, 132, 40})
})

func (p *paint) light(colour vec) {
	lamp, glint := vec{-0.45, -0.65, 0.61}, vec{-0.25, -0.36, 0.9}
	for row := range p {
		for column := range p[row] {
			x, y := (float64(column)+0.5)*2/paintSize-1, (float64(row)+0.5)*2/paintSize-1
			normal := vec{x, y, math.Sqrt(max(0, 1-x*x-y*y))}
			lit := colour.Scale(0.3 + 0.14*normal[2] + 0.58*max(0, normal.Dot(lamp)))
			shine := 70 * math.Pow(max(0, normal.Dot(glint)), 40)
			for channel := range lit {
				p[row][column].rgb[channel] = byte(min(255, lit[channel]+shine))
			}
			p[row][column].height = byte(255 * normal[2])
		}
	}
}

// canvas draws rods that are measured in pixels.
type canvas struct {
	width, height    int
	pixels, backdrop []byte
	// nearness is 0 for the backdrop, and larger for nearer surfaces.
	nearness []float32
	// dirty holds the columns of each row that differ from the backdrop.
	dirty []span
}

type span struct{ start, end int }

func newCanvas(width, height int, backdrop []byte) *canvas {
	mixPaints()
	return &canvas{width, height, slices.Clone(backdrop), backdrop, make([]float32, width*height), make([]span, height)}
}

func (c *canvas) wipe() {
	for y, s := range c.dirty {
		start, end := y*c.width+s.start, y*c.width+s.end
		copy(c.pixels[3*start:3*end], c.backdrop[3*start:3*end])
		clear(c.nearness[start:end])
	}
	clear(c.dirty)
}

// columns bounds the pixels of row y that the rod may cover, and marks them dirty.
func (c *canvas) columns(r *rod, y int) span {
	first, last := 0.0, 1.0
	if rise := r.to[1] - r.from[1]; math.Abs(rise) > 1 {
		first = unit((float64(y) - r.radius - r.from[1]) / rise)
		last = unit((float64(y) + r.radius - r.from[1]) / rise)
	}
	run := r.to[0] - r.from[0]
	s := clip(r.from[0]+first*run, r.from[0]+last*run, r.radius, c.width)
	if d := &c.dirty[y]; d.end == 0 {
		*d = s
	} else {
		*d = span{min(d.start, s.start), max(d.end, s.end)}
	}
	return s
}

// clip covers a and b with a margin, within [0, size).
func clip(a, b, margin float64, size int) span {
	start := min(max(int(min(a, b)-margin), 0), size)
	return span{start, min(max(int(max(a, b)+margin)+1, start), size)}
}

// unit clamps to [0, 1]. The built-in min and max are slower, for the sake of NaN.
func unit(v float64) float64 {
	if v > 1 {
		return 1
	}
	if v > 0 {
		return v
	}
	return 0
}

// spine is a rod's centre line.
type spine struct{ x, y, run, rise, perLength2 float64 }

func spineOf(r *rod) spine {
	run, rise := r.to[0]-r.from[0], r.to[1]-r.from[1]
	return spine{r.from[0], r.from[1], run, rise, 1 / (run*run + rise*rise + 1e-9)}
}

// nearest is how far along the spine a pixel lies, and its offset from there.
func (s *spine) nearest(x, y float64) (along, dx, dy float64) {
	dx, dy = x-s.x, y-s.y
	along = unit((dx*s.run + dy*s.rise) * s.perLength2)
	return along, dx - along*s.run, dy - along*s.rise
}

// shadow darkens the backdrop. Where shadows overlap, the darker wins.
func (c *canvas) shadow(r rod) {
	s, perRadius2 := spineOf(&r), 1/(r.radius*r.radius)
	rows := clip(r.from[1], r.to[1], r.radius, c.height)
	for y := rows.start; y < rows.end; y++ {
		columns := c.columns(&r, y)
		for x := columns.start; x < columns.end; x++ {
			_, dx, dy := s.nearest(float64(x), float64(y))
			if depth := 1 - (dx*dx+dy*dy)*perRadius2; depth > 0 {
				at, light := 3*(y*c.width+x), 256-uint32(80*unit(1.5*depth))
				pixel, floor := (*[3]byte)(c.pixels[at:]), (*[3]byte)(c.backdrop[at:])
				if blue := byte(uint32(floor[2]) * light >> 8); blue < pixel[2] {
					*pixel = [3]byte{byte(uint32(floor[0]) * light >> 8), byte(uint32(floor[1]) * light >> 8), blue}
				}
			}
		}
	}
}

func (c *canvas) solid(r rod) {
	const horizon = 1 << 17 // deeper than any rod
	s, radius2, toPaint := spineOf(&r), r.radius*r.radius, (paintSize/2-0.01)/r.radius
	rim2 := radius2 - 2*r.radius // from here outwards, about one pixel, the edge fades
	rows := clip(r.from[1], r.to[1], r.radius, c.height)
	for y := rows.start; y < rows.end; y++ {
		columns := c.columns(&r, y)
		for x := columns.start; x < columns.end; x++ {
			along, dx, dy := s.nearest(float64(x), float64(y))
			distance2 := dx*dx + dy*dy
			if !(distance2 < radius2) {
				continue
			}
			at, surface := y*c.width+x, &r.paint[int(paintSize/2+dy*toPaint)][int(paintSize/2+dx*toPaint)]
			nearness := float32(horizon - r.from[2] - along*(r.to[2]-r.from[2]) + float64(surface.height)*r.radius*(1.0/255))
			if nearness <= c.nearness[at] {
				continue
			}
			pixel := (*[3]byte)(c.pixels[3*at:])
			if distance2 < rim2 {
				*pixel, c.nearness[at] = surface.rgb, nearness
				continue
			}
			cover := (radius2 - distance2) / (2 * r.radius)
			for channel, under := range pixel {
				pixel[channel] = byte(float64(under) + cover*(float64(surface.rgb[channel])-float64(under)))
			}
		}
	}
}
