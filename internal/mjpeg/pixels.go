package mjpeg

import "math"

// zigzag has each coefficient's place in its block, in the order of coding.
var zigzag = func() (places [64]uint8) {
	next := places[:0]
	for diagonal := range 15 {
		for i := range diagonal + 1 {
			row, column := i, diagonal-i
			if diagonal%2 == 0 {
				row, column = column, row
			}
			if row < 8 && column < 8 {
				next = append(next, uint8(8*row+column))
			}
		}
	}
	return places
}()

// scales is the part of the transform of Arai, Agui and Nakajima that goes into the quantization's factors.
var scales = func() (s [8]float32) {
	for k := range s {
		s[k] = float32(math.Cos(float64(k)*math.Pi/16) / 2)
	}
	s[0] = s[4]
	return s
}()

// transform takes each column of from to a row of to, so that twice is the whole inverse transform.
func transform(to, from *[64]float32) {
	const twoCos2, twoCos6 = 1.847759065, 0.765366865 // of sixteenths of π
	for i := range 8 {
		f0, f1, f2, f3, f4, f5, f6, f7 := from[i], from[8+i], from[16+i], from[24+i], from[32+i], from[40+i], from[48+i], from[56+i]
		outer := f2 + f6
		inner := (f2-f6)*math.Sqrt2 - outer
		even0, even1, even2, even3 := f0+f4+outer, f0-f4+inner, f0-f4-inner, f0+f4-outer
		odd0 := f1 + f7 + (f5 + f3)
		odd1 := (f1-f7)*twoCos2 - (f5-f3)*twoCos6 - odd0
		odd2 := (f1+f7-(f5+f3))*math.Sqrt2 - odd1
		odd3 := (f1-f7)*twoCos6 + (f5-f3)*twoCos2 - odd2
		row := (*[8]float32)(to[8*i:])
		row[0], row[1], row[2], row[3] = even0+odd0, even1+odd1, even2+odd2, even3+odd3
		row[7], row[6], row[5], row[4] = even0-odd0, even1-odd1, even2-odd2, even3-odd3
	}
}

func inverseDCT(samples []byte, stride int, block *[64]float32) {
	var half [64]float32
	block[0] += 128.5 // the middle level, and rounding
	transform(&half, block)
	transform(block, &half)
	for y := range 8 {
		to, from := (*[8]byte)(samples[y*stride:]), (*[8]float32)(block[8*y:])
		for x := range to {
			to[x] = level(int32(from[x]))
		}
	}
}

func level(value int32) byte {
	if uint32(value) > 255 {
		return byte(^value >> 31)
	}
	return byte(value)
}

// paint gives each pixel the samples that cover it.
func (d *Decoder) paint(rgb []byte) {
	var lines, widened [3][]byte
	var columns [3][]int32
	for i, c := range d.components {
		if c.across < d.across {
			widened[i], columns[i] = make([]byte, d.width), make([]int32, d.width)
			for x := range columns[i] {
				columns[i][x] = int32(x * c.across / d.across)
			}
		}
	}
	for y := range d.height {
		for i := range d.components {
			c := &d.components[i]
			lines[i] = c.plane[y*c.down/d.down*c.stride:]
			if line, wide := lines[i], widened[i]; wide != nil {
				for x, column := range columns[i] {
					wide[x] = line[column]
				}
				lines[i] = wide
			}
		}
		switch row := rgb[3*d.width*y:][:3*d.width]; {
		case len(d.components) == 1:
			interleave(row, lines[0], lines[0], lines[0])
		case d.isRGB:
			interleave(row, lines[0], lines[1], lines[2])
		default:
			convert(row, lines[0][:d.width], lines[1], lines[2])
		}
	}
}

func interleave(rgb, red, green, blue []byte) {
	for x := range len(rgb) / 3 {
		rgb[3*x], rgb[3*x+1], rgb[3*x+2] = red[x], green[x], blue[x]
	}
}

// convert uses JFIF's factors, in units of 1/65536.
func convert(rgb, luma, blue, red []byte) {
	blue, red = blue[:len(luma)], red[:len(luma)]
	for x := range luma {
		y, u, v := int32(luma[x])<<16+1<<15, int32(blue[x])-128, int32(red[x])-128
		to := (*[3]byte)(rgb[3*x:])
		to[0], to[1], to[2] = level((y+91881*v)>>16), level((y-22553*u-46802*v)>>16), level((y+116130*u)>>16)
	}
}
