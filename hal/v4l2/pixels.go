package v4l2

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"sync"
)

const markerHuffman, markerScan = 0xc4, 0xda

var (
	startOfImage, endOfImage = []byte{0xff, 0xd8}, []byte{0xff, 0xd9}

	errCutShort = errors.New("cut short")
)

// standardTables is the Huffman segment that MJPEG implies: that of the JPEG standard's
// annex K, which is also what image/jpeg writes.
var standardTables = sync.OnceValue(func() []byte {
	var sample bytes.Buffer
	_ = jpeg.Encode(&sample, image.NewRGBA(image.Rect(0, 0, 1, 1)), nil)
	tables, scan := findSegments(sample.Bytes())
	return sample.Bytes()[tables:scan]
})

// findSegments gives the offsets of the first Huffman tables and of the scan, or 0 for one that is missing.
func findSegments(picture []byte) (tables, scan int) {
	for at := len(startOfImage); at+4 <= len(picture) && picture[at] == 0xff; {
		switch marker := picture[at+1]; {
		case marker == 0xff: // padding
			at++
			continue
		case marker == markerScan:
			return tables, at
		case marker == markerHuffman && tables == 0:
			tables = at
		}
		at += 2 + int(binary.BigEndian.Uint16(picture[at+2:]))
	}
	return tables, 0
}

// completeJPEG copies a camera's picture up to its end marker, and adds the Huffman tables
// if it has none. Nothing is encoded anew.
func completeJPEG(into, picture []byte) (int, error) {
	if !bytes.HasPrefix(picture, startOfImage) {
		return 0, errors.New("not JPEG")
	}
	tables, scan := findSegments(picture)
	end := bytes.Index(picture[scan:], endOfImage)
	if scan == 0 || end < 0 {
		return 0, errCutShort
	}
	picture = picture[:scan+end+len(endOfImage)]
	var missing []byte
	if tables == 0 {
		missing = standardTables()
	}
	if len(picture)+len(missing) > len(into) {
		return 0, errors.New("larger than an uncompressed picture")
	}
	return len(append(append(append(into[:0], picture[:scan]...), missing...), picture[scan:]...)), nil
}

// convertYUYV makes RGB by BT.601. Luma runs from 16 to 235 unless the camera says otherwise.
func convertYUYV(rgb, yuyv []byte, f *format) (int, error) {
	width, height := int(f.Width), int(f.Height)
	stride := max(int(f.BytesPerLine), 2*width)
	if len(yuyv) < stride*(height-1)+2*width {
		return 0, errCutShort
	}
	// The factors are in units of 1/65536.
	var black, luma, redV, greenU, greenV, blueU int32 = 16, 76309, 104597, 25675, 53279, 132201
	if f.Quantization == fullRange {
		black, luma, redV, greenU, greenV, blueU = 0, 65536, 91881, 22553, 46802, 116130
	}
	for row := range height {
		from, to := yuyv[row*stride:][:2*width], rgb[row*3*width:][:3*width]
		for ; len(from) >= 4 && len(to) >= 6; from, to = from[4:], to[6:] {
			u, v := int32(from[1])-128, int32(from[3])-128
			red, green, blue := redV*v, -greenU*u-greenV*v, blueU*u
			left, right := luma*(int32(from[0])-black), luma*(int32(from[2])-black)
			to[0], to[1], to[2] = level(left+red), level(left+green), level(left+blue)
			to[3], to[4], to[5] = level(right+red), level(right+green), level(right+blue)
		}
	}
	return 3 * width * height, nil
}

func level(fixed int32) byte { return byte(min(max((fixed+1<<15)>>16, 0), 255)) }
