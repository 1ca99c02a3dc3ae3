// Package mjpeg reads the JPEG that cameras send. Unlike image/jpeg it takes any sampling, and pictures
// that lack Huffman tables or an end marker. Unlike libjpeg it makes up no part that is missing.
package mjpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"sync"
)

const (
	markerBaseline, markerExtended, markerProgressive = 0xc0, 0xc1, 0xc2
	markerHuffman, markerQuantization                 = 0xc4, 0xdb
	markerFirstRestart, markerLastRestart             = 0xd0, 0xd7
	markerStart, markerEnd, markerScan                = 0xd8, 0xd9, 0xda
	markerRestartInterval, markerAdobe                = 0xdd, 0xee
)

var errCutShort = errors.New("the picture is cut short")

func invalid(what string) error { return jpeg.FormatError(what) }

// segment is a marker and its body, which lie at picture[start:end].
type segment struct {
	marker     byte
	body       []byte
	start, end int
}

// findMarker passes over coded data, fill and stray bytes. It gives the marker's offset, or len(picture).
func findMarker(picture []byte, at int) int {
	for {
		i := bytes.IndexByte(picture[at:], 0xff)
		if at += i; i < 0 || at+1 == len(picture) {
			return len(picture)
		}
		if next := picture[at+1]; next != 0 && next != 0xff {
			return at
		}
		at++
	}
}

// walk visits each segment, and gives the offset after the end marker, or 0 if there is none.
func walk(picture []byte, visit func(segment) error) (end int, err error) {
	if !bytes.HasPrefix(picture, []byte{0xff, markerStart}) {
		return 0, invalid("missing SOI marker")
	}
	for at := 2; ; {
		if at = findMarker(picture, at); at == len(picture) {
			return 0, nil
		}
		s := segment{marker: picture[at+1], start: at}
		switch at += 2; {
		case s.marker == markerEnd:
			return at, nil
		case s.marker == markerStart:
			return 0, errCutShort // and the next has begun
		case s.marker >= markerFirstRestart && s.marker <= markerLastRestart:
			continue
		case at+2 > len(picture):
			return 0, errCutShort
		}
		if s.end = at + max(2, int(binary.BigEndian.Uint16(picture[at:]))); s.end > len(picture) {
			return 0, errCutShort
		}
		s.body, at = picture[at+2:s.end], s.end
		if err := visit(s); err != nil {
			return 0, err
		}
	}
}

// Outline is what a picture's markers say.
type Outline struct {
	Width, Height int

	hasTables bool
	// sequential is set for the pictures that this package decodes by itself.
	sequential bool
	scan, end  int
}

func readOutline(picture []byte) (o Outline, err error) {
	o.end, err = walk(picture, func(s segment) error {
		switch s.marker {
		case markerBaseline, markerExtended, markerProgressive:
			if len(s.body) < 6 || o.Width != 0 {
				return invalid("bad frame header")
			}
			o.Height, o.Width = int(binary.BigEndian.Uint16(s.body[1:])), int(binary.BigEndian.Uint16(s.body[3:]))
			o.sequential = s.marker != markerProgressive && s.body[0] == 8 && (s.body[5] == 1 || s.body[5] == 3)
		case markerHuffman:
			o.hasTables = o.hasTables || o.scan == 0
		case markerScan:
			if o.Width == 0 || o.Height == 0 {
				return jpeg.UnsupportedError("no frame of a stated size with Huffman coding")
			}
			if o.scan == 0 {
				o.scan = s.start
			}
		}
		return nil
	})
	if err == nil && o.scan == 0 {
		err = errCutShort
	}
	return o, err
}

// Inspect finds what is wrong with a picture's markers. It reads the coded data only if no end marker vouches for it.
func Inspect(picture []byte) (Outline, error) {
	o, err := readOutline(picture)
	switch {
	case err != nil || o.end != 0:
	case o.sequential:
		err = new(Decoder).read(o.trim(picture), false)
	default:
		err = errCutShort
	}
	return o, err
}

// trim cuts off padding. Zeros are valid codes, so they must not pass for the rest of a picture that was cut short.
func (o Outline) trim(picture []byte) []byte {
	const mostFinalZeros = 4
	if o.end != 0 {
		return picture[:o.end]
	}
	return picture[:min(len(picture), len(bytes.TrimRight(picture, "\x00"))+mostFinalZeros)]
}

// standardTables is the Huffman segment that MJPEG implies: that of the JPEG standard's
// annex K, which is also what image/jpeg writes.
var standardTables = sync.OnceValue(func() (tables []byte) {
	var sample bytes.Buffer
	_ = jpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil)
	_, _ = walk(sample.Bytes(), func(s segment) error {
		if s.marker == markerHuffman {
			tables = sample.Bytes()[s.start:s.end]
		}
		return nil
	})
	return tables
})

// Complete copies a picture without its padding, and adds the Huffman tables and the end marker
// if it lacks them. Nothing is encoded anew.
func Complete(into, picture []byte) (int, error) {
	o, err := Inspect(picture)
	if err != nil {
		return 0, err
	}
	picture = o.trim(picture)
	var tables, end []byte
	if !o.hasTables {
		tables = standardTables()
	}
	if o.end == 0 {
		end = []byte{0xff, markerEnd}
	}
	if len(picture)+len(tables)+len(end) > len(into) {
		return 0, errors.New("larger than an uncompressed picture")
	}
	return len(append(append(append(append(into[:0], picture[:o.scan]...), tables...), picture[o.scan:]...), end...)), nil
}
