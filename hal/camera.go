package hal

import (
	"context"
	"os"
)

// PixelFormat is how a camera's bytes are arranged.
type PixelFormat string

// The formats that a camera can deliver.
const (
	RGB8 PixelFormat = "rgb8"
	JPEG PixelFormat = "jpeg"
)

// CameraConfig is what a driver is told about its camera.
type CameraConfig struct {
	ID            string
	Width, Height int
	RateHz        float64
	// Options, ConfigDir and StateDir are as in ArmConfig.
	Options   Options
	ConfigDir string
	StateDir  string
	// Scene lists the arms, for a camera that draws them.
	Scene []SceneArm
	// OnDamaged, if set, is for a driver to call with each picture that it drops as damaged.
	// The runtime counts them, and names the cause if the camera goes stale.
	OnDamaged func(cause error)
}

// SceneArm is an arm as a simulated camera sees it.
type SceneArm struct {
	Config ArmConfig
	// Positions copies out the latest measured joint positions.
	Positions func(into []float64)
}

// CameraInfo is what the runtime needs to know before it opens a camera.
type CameraInfo struct {
	// Format is what Capture writes. The runtime derives the other format on demand.
	Format PixelFormat
	// MaxBytes is the size of the buffers that Capture is lent.
	MaxBytes int
}

// CameraDriver makes cameras of one kind.
type CameraDriver interface {
	// Describe checks the configuration and touches no device.
	Describe(CameraConfig) (CameraInfo, error)
	// Open is called again after a Capture has failed, as when a camera is replugged.
	Open(CameraConfig) (Camera, error)
}

// Image describes what Capture wrote.
type Image struct {
	Bytes      int
	CapturedNS int64
}

// Camera is an open device, used from one goroutine.
type Camera interface {
	// Capture waits for a new picture and writes it into buffer, which is the memory
	// that policies read. It never repeats a picture, and returns when ctx ends.
	Capture(ctx context.Context, buffer []byte) (Image, error)
	Close() error
}

// Renderer is a Camera or a Sensor that can run in lockstep: it draws the scene at once.
type Renderer interface {
	Render(buffer []byte) (bytes int, err error)
}

// Sharer is a CameraDriver that supplies the memory which policies read, so that another
// process can write pictures there. The runtime calls Share once, at start, in place of Open.
type Sharer interface {
	// Share reserves that many bytes, or fails the start. It needs no device yet.
	Share(config CameraConfig, bytes int) (SharedCamera, error)
}

// SharedCamera is a Sharer's open camera, used from one goroutine.
type SharedCamera interface {
	// Memory is the file to map, which only the runtime's user can open. It is valid until Close.
	Memory() *os.File
	// CaptureAt is Capture for the buffer at an offset in Memory. After a failure it is called
	// again with the same offset. Once it has succeeded, nothing more is written there.
	CaptureAt(ctx context.Context, offset int) (Image, error)
	Close() error
}

// Drivers names the drivers that a configuration may ask for.
type Drivers struct {
	Arms    map[string]ArmDriver
	Cameras map[string]CameraDriver
	Sensors map[string]SensorDriver
}
