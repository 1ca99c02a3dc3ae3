package v4l2

import "errors"

var errCutShort = errors.New("cut short")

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
