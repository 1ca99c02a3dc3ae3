package v4l2

import (
	"bytes"
	"image"
	"image/draw"
	"image/jpeg"
	"slices"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// The fake camera's one size, and the padding after each row of YUYV.
const (
	FakeWidth, FakeHeight = 64, 48
	fakePadding           = 16
)

// Fake is a USB camera behind the kernel's interface. It is exported for the test of the whole stack.
type Fake struct {
	t testing.TB
	// manual cameras take a picture only when told to.
	manual   bool
	metadata bool
	refuse   map[uintptr]error

	mu        sync.Mutex
	unplugged bool
	opened    bool
	streaming bool
	pixels    uint32
	memory    [][]byte
	mapped    int
	empty     []uint32
	filled    []buffer
}

func NewFake(t testing.TB) *Fake {
	f := &Fake{t: t}
	t.Cleanup(func() {
		if f.opened || f.mapped != 0 {
			t.Errorf("the device is left open (%v) or with %d mappings", f.opened, f.mapped)
		}
	})
	return f
}

func (f *Fake) Driver() hal.CameraDriver {
	return Driver{open: func(string) (node, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		if f.unplugged {
			return nil, unix.ENOENT
		}
		f.opened = true
		return f, nil
	}}
}

func (f *Fake) SetUnplugged(unplugged bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unplugged, f.streaming = unplugged, false
}

func (f *Fake) ioctl(request uintptr, argument unsafe.Pointer) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.unplugged {
		return unix.ENODEV
	} else if err := f.refuse[request]; err != nil {
		return err
	}
	switch request {
	case queryCapability:
		able := capability{Capabilities: hasDeviceCaps | canCapture | canStream, DeviceCaps: canCapture | canStream}
		if f.metadata {
			able.DeviceCaps = canStream
		}
		*(*capability)(argument) = able
	case setFormat:
		picture := (*format)(argument)
		picture.Width, picture.Height, picture.BytesPerLine, f.pixels = FakeWidth, FakeHeight, 2*FakeWidth+fakePadding, picture.PixelFormat
	case listFrameSizes:
		size := (*frameSize)(argument)
		if size.Index > 0 {
			return unix.EINVAL
		}
		size.Type, size.Width, size.Height = sizeDiscrete, FakeWidth, FakeHeight
	case setParameters:
		*(*streamParameters)(argument) = streamParameters{Capability: canSetRate, Numerator: 1001, Denominator: 30000}
	case requestBuffers:
		(*bufferRequest)(argument).Count, f.memory = 3, [][]byte{make([]byte, 8192), make([]byte, 8192), make([]byte, 8192)}
	case streamOn:
		f.streaming = true
	default:
		return f.exchange(request, (*buffer)(argument))
	}
	return nil
}

func (f *Fake) exchange(request uintptr, b *buffer) error {
	switch {
	case b.Type != typeCapture || b.Memory != memoryMapped || int(b.Index) >= len(f.memory):
		return unix.EINVAL
	case request == queryBuffer:
		b.Offset, b.Length = b.Index<<16, uint32(len(f.memory[b.Index]))
	case request == queueBuffer && !slices.Contains(f.empty, b.Index):
		clear(f.memory[b.Index]) // it is the camera's again
		f.empty = append(f.empty, b.Index)
	case request != dequeueBuffer || !f.streaming:
		return unix.EINVAL
	case len(f.filled) == 0:
		return unix.EAGAIN
	default:
		*b, f.filled = f.filled[0], f.filled[1:]
	}
	return nil
}

func (f *Fake) mmap(offset, length uint32) ([]byte, error) {
	f.mapped++
	return f.memory[offset>>16][:length], nil
}

func (f *Fake) munmap([]byte) error {
	f.mapped--
	return nil
}

func (f *Fake) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.opened, f.streaming, f.empty, f.filled = false, false, nil, nil
	return nil
}

func (f *Fake) wait(time.Duration) {
	time.Sleep(5 * time.Millisecond)
	if f.manual {
		return
	}
	if f.pixels == pixelsYUYV {
		f.shoot(bytes.Repeat([]byte{81, 90, 81, 240}, (2*FakeWidth+fakePadding)*FakeHeight/4), flagMonotonic, rt.Now())
	} else {
		f.shoot(withoutTables(f.t, SamplePicture(f.t)), flagMonotonic, rt.Now())
	}
}

func (f *Fake) shoot(picture []byte, flags uint32, atNS int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.streaming {
		return
	} else if len(f.empty) == 0 {
		f.t.Error("the driver has kept every buffer")
		return
	}
	b := buffer{Index: f.empty[0], Flags: flags, Seconds: atNS / 1e9, Microseconds: atNS % 1e9 / 1e3}
	b.BytesUsed = uint32(copy(f.memory[b.Index], picture))
	f.empty, f.filled = f.empty[1:], append(f.filled, b)
}

// SamplePicture is a whole JPEG file of what the fake camera sees.
func SamplePicture(t testing.TB) []byte {
	scene := image.NewRGBA(image.Rect(0, 0, FakeWidth, FakeHeight))
	for i := range scene.Pix {
		scene.Pix[i] = byte(i * (1 + i%4) / 7)
	}
	var file bytes.Buffer
	if err := jpeg.Encode(&file, scene, nil); err != nil {
		t.Error(err)
	}
	return file.Bytes()
}

// withoutTables is the picture as webcams send it: an AVI1 segment, no Huffman tables, and padding.
func withoutTables(t testing.TB, picture []byte) []byte {
	tables, scan := bytes.Index(picture, []byte{0xff, 0xc4}), bytes.Index(picture, []byte{0xff, 0xda})
	bare := slices.Concat(picture[:2], []byte("\xff\xe0\x00\x0cAVI1\xff\xc4\xff\xda\xff\xd9"), picture[2:tables], picture[scan:], make([]byte, 9))
	if _, err := jpeg.Decode(bytes.NewReader(bare)); err == nil {
		t.Error("the picture decodes without tables")
	}
	return bare
}

// DecodeRGB gives a JPEG file's pixels.
func DecodeRGB(t testing.TB, file []byte) (rgb []byte) {
	decoded, err := jpeg.Decode(bytes.NewReader(file))
	if err != nil {
		t.Fatal(err)
	}
	canvas := image.NewRGBA(decoded.Bounds())
	draw.Draw(canvas, canvas.Rect, decoded, image.Point{}, draw.Src)
	for pixel := range slices.Chunk(canvas.Pix, 4) {
		rgb = append(rgb, pixel[:3]...)
	}
	return rgb
}
