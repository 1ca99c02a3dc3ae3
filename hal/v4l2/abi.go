package v4l2

import "unsafe"

// The kernel's structures, from linux/videodev2.h. They are the same on amd64 and arm64.
// A c tag names the field there, and a test compares each offset and constant with the header.

type capability struct {
	_            [84]byte
	Capabilities uint32 `c:"capabilities"`
	DeviceCaps   uint32 `c:"device_caps"`
	_            [3]uint32
}

type format struct {
	Type         uint32 `c:"type"`
	_            uint32
	Width        uint32 `c:"fmt.pix.width"`
	Height       uint32 `c:"fmt.pix.height"`
	PixelFormat  uint32 `c:"fmt.pix.pixelformat"`
	Field        uint32 `c:"fmt.pix.field"`
	BytesPerLine uint32 `c:"fmt.pix.bytesperline"`
	_            [5]uint32
	Quantization uint32 `c:"fmt.pix.quantization"`
	_            [39]uint32
}

type frameSize struct {
	Index       uint32 `c:"index"`
	PixelFormat uint32 `c:"pixel_format"`
	Type        uint32 `c:"type"`
	Width       uint32 `c:"discrete.width"`
	Height      uint32 `c:"discrete.height"`
	_           [6]uint32
}

type streamParameters struct {
	Type        uint32 `c:"type"`
	Capability  uint32 `c:"parm.capture.capability"`
	_           uint32
	Numerator   uint32 `c:"parm.capture.timeperframe.numerator"`
	Denominator uint32 `c:"parm.capture.timeperframe.denominator"`
	_           [46]uint32
}

type bufferRequest struct {
	Count  uint32 `c:"count"`
	Type   uint32 `c:"type"`
	Memory uint32 `c:"memory"`
	_      [2]uint32
}

type buffer struct {
	Index        uint32 `c:"index"`
	Type         uint32 `c:"type"`
	BytesUsed    uint32 `c:"bytesused"`
	Flags        uint32 `c:"flags"`
	_            [2]uint32
	Seconds      int64 `c:"timestamp.tv_sec"`
	Microseconds int64 `c:"timestamp.tv_usec"`
	_            [5]uint32
	Memory       uint32 `c:"memory"`
	Offset       uint32 `c:"m.offset"`
	_            uint32
	Length       uint32 `c:"length"`
	_            [3]uint32
}

const (
	in, out = 1 << 30, 2 << 30
	video   = 'V' << 8

	queryCapability = out | unsafe.Sizeof(capability{})<<16 | video
	setFormat       = in | out | unsafe.Sizeof(format{})<<16 | video | 5
	requestBuffers  = in | out | unsafe.Sizeof(bufferRequest{})<<16 | video | 8
	queryBuffer     = in | out | unsafe.Sizeof(buffer{})<<16 | video | 9
	queueBuffer     = in | out | unsafe.Sizeof(buffer{})<<16 | video | 15
	dequeueBuffer   = in | out | unsafe.Sizeof(buffer{})<<16 | video | 17
	streamOn        = in | unsafe.Sizeof(uint32(0))<<16 | video | 18
	setParameters   = in | out | unsafe.Sizeof(streamParameters{})<<16 | video | 22
	listFrameSizes  = in | out | unsafe.Sizeof(frameSize{})<<16 | video | 74
)

const (
	canCapture    = 0x1
	canStream     = 0x04000000
	hasDeviceCaps = 0x80000000
	canSetRate    = 0x1000

	typeCapture  = 1
	memoryMapped = 1
	progressive  = 1
	sizeDiscrete = 1
	fullRange    = 1

	flagError     = 0x40
	flagClockMask = 0xe000
	flagMonotonic = 0x2000

	pixelsMJPEG = 'M' | 'J'<<8 | 'P'<<16 | 'G'<<24
	pixelsYUYV  = 'Y' | 'U'<<8 | 'Y'<<16 | 'V'<<24
)
