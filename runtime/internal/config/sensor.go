package config

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/hal"
)

// Source is what cameras and sensors share.
type Source struct {
	// Required ones stop the arms when they go stale.
	Required   bool
	StaleAfter time.Duration
	// MaxReaders and FramesPerReader size the pool of lent buffers.
	MaxReaders, FramesPerReader int
	// Mount and Intrinsics are nil unless the file gives them.
	Mount      *Mount
	Intrinsics *Intrinsics
}

// Mount is a device's pose in a frame of the robot.
type Mount struct {
	Frame       string
	Position    [3]float64
	Orientation [4]float64 // x, y, z, w
}

// Intrinsics are a pinhole camera's, under the names that they have in the file and in a channel's schema.
type Intrinsics struct {
	Fx         float64   `json:"fx_px"`
	Fy         float64   `json:"fy_px"`
	Cx         float64   `json:"cx_px"`
	Cy         float64   `json:"cy_px"`
	Distortion []float64 `json:"distortion,omitempty"`
}

// Sensor gives typed arrays, on the channel that has its ID.
type Sensor struct {
	Source
	Driver string
	Device hal.SensorConfig // StateDir and Scene are set by the runtime
	Kind   SensorKind
}

// SensorKind is what a sensor's array means.
type SensorKind string

// All but PlainArray have a standard modality.
const (
	PlainArray SensorKind = "array"
	Depth      SensorKind = "depth"
	PointCloud SensorKind = "point_cloud"
	Audio      SensorKind = "audio"
)

const maxSampleBytes = 64 << 20

// Type is as in "float32[6]".
func (s *Sensor) Type() string { return fmt.Sprintf("%s%d", s.Device.DType, s.Device.Shape) }

func (l *loader) sensor(t *table, index int) Sensor {
	id := l.id(t, fmt.Sprintf("sensor_%02d", index+1))
	if slices.Contains(armChannels, id) {
		t.fail("id", "%q is the name of an arm's channel", id)
	}
	device := readDevice(t, l.drivers.Sensors, l.simulate)
	for _, key := range []string{"dtype", "shape", "rate_hz"} {
		if !t.has(key) {
			t.fail(key, "is missing: a sensor needs dtype, shape and rate_hz")
		}
	}
	before := len(t.mistakes)
	s := Sensor{Driver: device.name, Kind: SensorKind(t.choice("kind", string(PlainArray), string(Depth), string(PointCloud), string(Audio)))}
	s.Device = hal.SensorConfig{
		ID: id, DType: readDType(t), Shape: readShape(t), Ragged: s.Kind == PointCloud,
		RateHz: t.between("rate_hz", 100, 0.1, 10_000), Options: device.options, ConfigDir: l.dir,
	}
	sound := len(t.mistakes) == before && t.has("dtype") && t.has("shape")
	s.Source = readSource(t, s.Device.RateHz, 100, "samples")
	if s.Kind == Depth {
		s.Intrinsics = readIntrinsics(t)
	}
	if sound {
		s.checkKind(t)
	}
	if sound && device.found {
		device.blame(device.driver.Check(s.Device))
	}
	return s
}

func readDType(t *table) hal.DType {
	const want = `one of NumPy's "bool", "int8" to "int64", "uint8" to "uint64", and "float16" to "float64"`
	return get(t, "dtype", want, "uint8", func(value any) (hal.DType, bool) {
		name, _ := value.(string)
		return hal.DType(name), hal.DType(name).Bytes() > 0
	})
}

func readShape(t *table) []int {
	return get(t, "shape", "a list of one to four lengths, such as [6]", []int{1}, func(value any) ([]int, bool) {
		shape, ok := listOf(asWhole(1, maxSampleBytes))(value)
		return shape, ok && len(shape) >= 1 && len(shape) <= 4
	})
}

func (s *Sensor) checkKind(t *table) {
	dtype, shape := s.Device.DType, s.Device.Shape
	bytes := float64(dtype.Bytes())
	for _, length := range shape {
		bytes *= float64(length)
	}
	switch {
	case bytes > maxSampleBytes:
		t.fail("shape", "%s is larger than the limit of %d MiB", s.Type(), maxSampleBytes>>20)
	case s.Kind == Depth && (len(shape) != 2 || dtype != "uint16" && dtype != "float32"):
		t.fail("kind", "depth is uint16 or float32 with the shape [height, width], not %s", s.Type())
	case s.Kind == Audio && (len(shape) != 2 || dtype != "int16" && dtype != "int32" && dtype != "float32"):
		t.fail("kind", "audio is int16, int32 or float32 with the shape [samples, channels], not %s", s.Type())
	case s.Kind == PointCloud && (len(shape) != 2 || shape[1] != 3 || dtype != "float32"):
		t.fail("kind", "a point cloud is float32 with the shape [most points, 3], not %s", s.Type())
	case s.Kind == PointCloud && s.Mount == nil:
		t.fail("frame", `is missing: a point cloud needs the frame that it is mounted on, such as "base"`)
	}
}

func readSource(t *table, rateHz float64, staleAfterMS int, frames string) Source {
	period := time.Duration(float64(time.Second) / rateHz)
	s := Source{
		Required:        t.flag("required", false),
		StaleAfter:      t.milliseconds("stale_after_ms", max(staleAfterMS, int((3*period).Milliseconds())), 1, 600_000),
		MaxReaders:      t.whole("max_readers", 8, 1, 32),
		FramesPerReader: t.whole("frames_per_reader", 3, 1, 8),
		Mount:           readMount(t),
	}
	if s.StaleAfter <= period {
		t.fail("stale_after_ms", "must be longer than the %v between %s", period.Round(time.Millisecond), frames)
	}
	return s
}

func readMount(t *table) *Mount {
	m := &Mount{Frame: t.text("frame", ""), Orientation: [4]float64{3: 1}}
	copy(m.Position[:], t.numbers("position_m", 3))
	copy(m.Orientation[:], t.numbers("orientation_xyzw", 4))
	q := &m.Orientation
	norm := math.Hypot(math.Hypot(q[0], q[1]), math.Hypot(q[2], q[3]))
	if !(math.Abs(norm-1) <= 0.01) {
		t.fail("orientation_xyzw", "must be a unit quaternion, but its length is %.3g", norm)
	}
	for i := range q {
		q[i] /= norm
	}
	if m.Frame != "" {
		return m
	}
	if t.has("position_m") || t.has("orientation_xyzw") {
		t.fail("frame", `is missing: name the frame that the pose is in, such as "base"`)
	}
	return nil
}

func readIntrinsics(device *table) *Intrinsics {
	if !device.has("intrinsics") {
		return nil
	}
	t := device.table("intrinsics")
	pixels := func(key string, low float64) float64 {
		if !t.has(key) {
			t.fail(key, "is missing: intrinsics need fx_px, fy_px, cx_px and cy_px")
		}
		return t.between(key, 1, low, 1e6)
	}
	return &Intrinsics{pixels("fx_px", 1), pixels("fy_px", 1), pixels("cx_px", -1e6), pixels("cy_px", -1e6), t.numbers("distortion", 4, 5, 8)}
}
