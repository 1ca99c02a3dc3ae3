package sim

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// SensorDriver makes sensors that fill their array by repeating a list: the option
// `value`, or else the arms' joint positions, which an integer type gets in thousandths.
type SensorDriver struct{}

func readSensorValue(config hal.SensorConfig) ([]float64, error) {
	var options struct {
		Value []float64 `toml:"value"`
	}
	err := config.Options.Decode(&options)
	if config.Bytes() < 1 || !(config.RateHz > 0) {
		err = errors.Join(err, errors.New("the array's size and the rate must be above zero"))
	}
	return options.Value, err
}

// Check implements hal.SensorDriver.
func (SensorDriver) Check(config hal.SensorConfig) error {
	_, err := readSensorValue(config)
	return err
}

// Open implements hal.SensorDriver. The sensor is a hal.Renderer.
func (SensorDriver) Open(config hal.SensorConfig) (hal.Sensor, error) {
	value, err := readSensorValue(config)
	if err != nil {
		return nil, err
	}
	s := &sensor{config: config, values: value, scale: 1}
	if len(value) == 0 {
		joints := 0
		for _, arm := range config.Scene {
			joints += len(arm.Config.Joints)
		}
		s.scene, s.values, s.scale = config.Scene, make([]float64, max(1, joints)), 1000
	}
	if s.shutter, err = openShutter(config.StateDir, config.ID, config.RateHz); err != nil {
		return nil, err
	}
	return s, nil
}

type sensor struct {
	*shutter
	config hal.SensorConfig
	scene  []hal.SceneArm
	values []float64
	scale  float64 // for integers
}

func (s *sensor) Read(ctx context.Context, buffer []byte) (hal.Sample, error) {
	if err := s.wait(ctx); err != nil {
		return hal.Sample{}, err
	}
	capturedNS := rt.Now()
	bytes, err := s.Render(buffer)
	return hal.Sample{Bytes: bytes, CapturedNS: capturedNS}, err
}

func (s *sensor) Render(buffer []byte) (int, error) {
	bytes := s.config.Bytes()
	if len(buffer) < bytes {
		return 0, io.ErrShortBuffer
	}
	rest := s.values
	for _, arm := range s.scene {
		arm.Positions(rest[:len(arm.Config.Joints)])
		rest = rest[len(arm.Config.Joints):]
	}
	filled, size := 0, s.config.DType.Bytes()
	for _, value := range s.values {
		var element [8]byte
		binary.LittleEndian.PutUint64(element[:], s.bits(value))
		filled += copy(buffer[filled:bytes], element[:size])
	}
	for filled < bytes {
		filled += copy(buffer[filled:bytes], buffer[:filled])
	}
	return bytes, nil
}

func (s *sensor) bits(value float64) uint64 {
	switch s.config.DType {
	case "float64":
		return math.Float64bits(value)
	case "float32":
		return uint64(math.Float32bits(float32(value)))
	case "float16": // scaled so that a float32's exponent has a float16's bias, then cut short
		sign, magnitude := math.Float64bits(value)>>63, math.Float32bits(float32(math.Abs(value)*0x1p-112))
		return sign<<15 | uint64(min(magnitude>>13, 0x7c00))
	case "bool":
		if value > 0 {
			return 1
		}
		return 0
	}
	return uint64(int64(math.Round(value * s.scale)))
}

// shutter paces a camera or a sensor, and obeys its panel.
type shutter struct {
	board  *mapping
	ticker *time.Ticker
}

func openShutter(stateDir, id string, rateHz float64) (*shutter, error) {
	m, err := openBoard(stateDir, id)
	if err != nil {
		return nil, err
	}
	if m.hang(); m.faulted.Load() {
		return nil, errors.Join(errFaulted, m.close())
	}
	return &shutter{m, time.NewTicker(time.Duration(float64(time.Second) / rateHz))}, nil
}

func (s *shutter) wait(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
		case <-s.ticker.C:
		}
		switch s.board.hang(); {
		case ctx.Err() != nil:
			return ctx.Err()
		case s.board.faulted.Load():
			return errFaulted
		case !s.board.frozen.Load():
			return nil
		}
	}
}

func (s *shutter) Close() error {
	s.board.hang()
	s.ticker.Stop()
	return s.board.close()
}
