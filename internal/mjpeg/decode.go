package mjpeg

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image/color"
	"image/jpeg"
	"slices"
)

// Decoder keeps its buffers from one picture to the next.
type Decoder struct {
	frame
	planes [3][]byte
}

// frame is what one picture's segments have said so far.
type frame struct {
	width, height   int
	components      []component
	across, down    int // the most blocks that a component has in one unit
	tables          [2][4]huffman
	factors         [4][64]float32 // in the order of coding, scaled for inverseDCT
	restartInterval int
	isRGB           bool
}

type component struct {
	id, factors  byte
	across, down int
	stride       int
	plane        []byte // nil if the picture is only checked
	scanned      bool
	// During a scan:
	dc, ac    *huffman
	predicted int32
}

// Decode fills rgb with three bytes a pixel.
func (d *Decoder) Decode(rgb, picture []byte) error {
	o, err := readOutline(picture)
	switch {
	case err != nil:
		return err
	case 3*o.Width*o.Height != len(rgb): // which bounds what a corrupt header can ask for
		return fmt.Errorf("a picture of %d×%d does not fill %d bytes", o.Width, o.Height, len(rgb))
	case !o.sequential:
		return decodeRare(rgb, picture)
	}
	if err := d.read(o.trim(picture), true); err != nil {
		return err
	}
	d.paint(rgb)
	return nil
}

// decodeRare takes the kinds that no camera is known to send: progressive, or of four colours.
func decodeRare(rgb, picture []byte) error {
	decoded, err := jpeg.Decode(bytes.NewReader(picture))
	if err != nil {
		return err
	}
	width := decoded.Bounds().Dx()
	for i := range len(rgb) / 3 {
		c := color.RGBAModel.Convert(decoded.At(i%width, i/width)).(color.RGBA)
		rgb[3*i], rgb[3*i+1], rgb[3*i+2] = c.R, c.G, c.B
	}
	return nil
}

// read takes a picture whose outline is sequential. It leaves the samples in the planes if they are wanted.
func (d *Decoder) read(picture []byte, wanted bool) error {
	d.frame = frame{}
	_ = d.readTables(standardTables()[4:])
	_, err := walk(picture, func(s segment) error {
		switch body := s.body; {
		case s.marker == markerBaseline || s.marker == markerExtended:
			return d.readFrame(body, wanted)
		case s.marker == markerHuffman:
			return d.readTables(body)
		case s.marker == markerQuantization:
			return d.readFactors(body)
		case s.marker == markerScan:
			return d.readScan(body, &bits{data: picture, at: s.end})
		case s.marker == markerRestartInterval && len(body) == 2:
			d.restartInterval = int(binary.BigEndian.Uint16(body))
		case s.marker == markerAdobe && len(body) >= 12 && bytes.HasPrefix(body, []byte("Adobe")):
			d.isRGB = body[11] == 0
		}
		return nil
	})
	if err == nil && slices.ContainsFunc(d.components, func(c component) bool { return !c.scanned }) {
		return errCutShort
	}
	return err
}

func divideUp(a, b int) int { return (a + b - 1) / b }

func (d *Decoder) readFrame(body []byte, wanted bool) error {
	if len(body) != 6+3*int(body[5]) || len(d.components) > 0 {
		return invalid("bad frame header")
	}
	d.height, d.width = int(binary.BigEndian.Uint16(body[1:])), int(binary.BigEndian.Uint16(body[3:]))
	for entry := range slices.Chunk(body[6:], 3) {
		c := component{id: entry[0], across: int(entry[1] >> 4), down: int(entry[1] & 15), factors: entry[2]}
		if min(c.across, c.down) < 1 || max(c.across, c.down) > 4 || c.factors > 3 || len(d.components) == len(d.planes) {
			return invalid("bad component")
		}
		d.components, d.across, d.down = append(d.components, c), max(d.across, c.across), max(d.down, c.down)
	}
	if c := d.components; len(c) == 3 && c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B' {
		d.isRGB = true
	}
	for i := range d.components {
		c := &d.components[i]
		if c.stride = 8 * c.across * divideUp(d.width, 8*d.across); wanted {
			size := c.stride * 8 * c.down * divideUp(d.height, 8*d.down)
			d.planes[i] = slices.Grow(d.planes[i][:0], size)[:size]
			c.plane = d.planes[i]
		}
	}
	return nil
}

func (d *Decoder) readFactors(body []byte) error {
	for len(body) > 0 {
		size, number := 1+int(body[0]>>4), body[0]&15
		if size > 2 || number > 3 || len(body) < 1+64*size {
			return invalid("bad quantization table")
		}
		for i, place := range zigzag {
			factor := float32(body[1+i*size])
			if size == 2 {
				factor = 256*factor + float32(body[2+2*i])
			}
			d.factors[number][i] = factor * scales[place/8] * scales[place%8]
		}
		body = body[1+64*size:]
	}
	return nil
}

// scanned gives the components that a scan's header names, each with its tables.
func (d *Decoder) scanned(header []byte) (members []*component, err error) {
	if len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return nil, invalid("bad scan header")
	}
	for entry := range slices.Chunk(header[1:len(header)-3], 2) {
		// Some cameras give every component the same id.
		i := slices.IndexFunc(d.components, func(c component) bool { return c.id == entry[0] && !c.scanned })
		if i < 0 || entry[1]>>4 > 3 || entry[1]&15 > 3 {
			return nil, invalid("bad scan header")
		}
		c := &d.components[i]
		if d.factors[c.factors] == [64]float32{} {
			return nil, invalid("missing quantization table")
		}
		c.scanned, c.dc, c.ac = true, &d.tables[0][entry[1]>>4], &d.tables[1][entry[1]&15]
		members = append(members, c)
	}
	return members, nil
}

func (d *Decoder) readScan(header []byte, b *bits) error {
	members, err := d.scanned(header)
	if err != nil {
		return err
	}
	columns, rows := divideUp(d.width, 8*d.across), divideUp(d.height, 8*d.down)
	alone := len(members) == 1 // then a unit is one block
	if c := members[0]; alone {
		columns, rows = divideUp(d.width*c.across, 8*d.across), divideUp(d.height*c.down, 8*d.down)
	}
	for unit := range columns * rows {
		if every := d.restartInterval; every > 0 && unit > 0 && unit%every == 0 {
			if err := b.restart(unit/every - 1); err != nil {
				return err
			}
			for _, c := range members {
				c.predicted = 0
			}
		}
		column, row := unit%columns, unit/columns
		for _, c := range members {
			across, down := c.across, c.down
			if alone {
				across, down = 1, 1
			}
			for y := range down {
				for x := range across {
					d.readBlock(b, c, 8*((row*down+y)*c.stride+column*across+x))
				}
			}
		}
		if err := b.err(); err != nil {
			return err
		}
	}
	return nil
}

func (d *Decoder) readBlock(b *bits, c *component, offset int) {
	const sixteenZeros = 0xf0
	var block [64]float32
	factors := &d.factors[c.factors]
	_, step := b.next(c.dc)
	c.predicted += step
	block[0] = float32(c.predicted) * factors[0]
	for i := 1; i < 64; i++ {
		symbol, number := b.next(c.ac)
		if symbol&15 == 0 && symbol != sixteenZeros {
			break
		}
		if i += int(symbol >> 4); i > 63 {
			b.hasStrayCodes = b.hasStrayCodes || number != 0
			break
		}
		block[zigzag[i]&63] = float32(number) * factors[i]
	}
	if c.plane != nil {
		inverseDCT(c.plane[offset:], c.stride, &block)
	}
}
