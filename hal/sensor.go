package hal

import "context"

// DType is the type of an array's elements, as NumPy spells it. Elements are little-endian.
type DType string

var dtypeBytes = map[DType]int{
	"bool": 1, "int8": 1, "int16": 2, "int32": 4, "int64": 8, "uint8": 1, "uint16": 2, "uint32": 4, "uint64": 8,
	"float16": 2, "float32": 4, "float64": 8,
}

// Bytes is the size of one element, or zero for a type that no sensor can have.
func (d DType) Bytes() int { return dtypeBytes[d] }

// SensorConfig is what a driver is told about its sensor.
type SensorConfig struct {
	ID    string
	DType DType
	// Shape has one to four lengths. The array is row-major.
	Shape []int
	// Ragged lets a sample have from one to Shape[0] rows, as a point cloud does.
	Ragged bool
	RateHz float64
	// Options, ConfigDir and StateDir are as in ArmConfig, and Scene and OnDamaged as in CameraConfig.
	Options   Options
	ConfigDir string
	StateDir  string
	Scene     []SceneArm
	OnDamaged func(cause error)
}

// Bytes is the size of a sample that has all its rows.
func (c SensorConfig) Bytes() int {
	bytes := c.DType.Bytes()
	for _, length := range c.Shape {
		bytes *= length
	}
	return bytes
}

// Fits reports whether a sample may have that size.
func (c SensorConfig) Fits(bytes int) bool {
	full := c.Bytes()
	return bytes == full || c.Ragged && bytes > 0 && bytes < full && bytes%(full/c.Shape[0]) == 0
}

// SensorDriver makes sensors of one kind.
type SensorDriver interface {
	// Check refuses a type, shape or option that the device cannot serve. It touches no device.
	Check(SensorConfig) error
	// Open is called again after a Read has failed.
	Open(SensorConfig) (Sensor, error)
}

// Sample describes what Read wrote.
type Sample struct {
	Bytes int
	// CapturedNS is on CLOCK_MONOTONIC.
	CapturedNS int64
	// Skipped counts the samples since the last Read that were overwritten before they could be read.
	Skipped uint64
}

// Sensor is an open device, used from one goroutine. One that is a Renderer too can run in lockstep.
type Sensor interface {
	// Read waits for a new sample and writes it into buffer, which is the memory that
	// policies read. It never repeats a sample, and returns when ctx ends.
	Read(ctx context.Context, buffer []byte) (Sample, error)
	Close() error
}
