package haltest

import (
	"bytes"
	"context"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/rt"
)

// SensorRig is a driver with a device to open.
type SensorRig struct {
	Driver hal.SensorDriver
	Config hal.SensorConfig
}

// Sensor checks a driver against the contract of hal.Sensor, and of hal.Renderer if it
// implements that. newRig makes a fresh device for each check.
func Sensor(t *testing.T, newRig func(*testing.T) SensorRig) {
	t.Run("RefusesUnknownOptions", func(t *testing.T) {
		rig := newRig(t)
		rig.Config.Options = unknownOption + rig.Config.Options
		if rig.Driver.Check(rig.Config) == nil {
			t.Error("Check ignores an unknown option")
		}
	})
	t.Run("ReadsNewSamplesAndReopens", func(t *testing.T) {
		rig := newRig(t)
		withSensor(t, rig, readsNewSamples)
		withSensor(t, rig, readsNewSamples)
		withSensor(t, rig, rendersSamplesRepeatably)
	})
	t.Run("ReturnsWhenCancelled", func(t *testing.T) { withSensor(t, newRig(t), stopsReadingWhenCancelled) })
}

func withSensor(t *testing.T, rig SensorRig, check func(*testing.T, hal.Sensor, hal.SensorConfig)) {
	must(t, "Check", rig.Driver.Check(rig.Config))
	sensor, err := rig.Driver.Open(rig.Config)
	must(t, "Open", err)
	defer func() { must(t, "Close", sensor.Close()) }()
	check(t, sensor, rig.Config)
}

func readsNewSamples(t *testing.T, sensor hal.Sensor, config hal.SensorConfig) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	buffer, lastNS := make([]byte, config.Bytes()), rt.Now()-int64(patience)
	for range 3 {
		sample, err := sensor.Read(ctx, buffer)
		must(t, "Read", err)
		if !config.Fits(sample.Bytes) {
			t.Fatalf("%d bytes are no %s%d", sample.Bytes, config.DType, config.Shape)
		}
		if nowNS := rt.Now(); sample.CapturedNS <= lastNS || sample.CapturedNS > nowNS {
			t.Fatalf("CapturedNS is %d, not between %d and %d on the monotonic clock", sample.CapturedNS, lastNS, nowNS)
		}
		lastNS = sample.CapturedNS
	}
}

// stopsReadingWhenCancelled lets a sensor first deliver the samples that it has ready.
func stopsReadingWhenCancelled(t *testing.T, sensor hal.Sensor, config hal.SensorConfig) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	buffer := make([]byte, config.Bytes())
	for start := time.Now(); time.Since(start) < patience; {
		if _, err := sensor.Read(ctx, buffer); err != nil {
			return
		}
	}
	t.Error("Read ignores its context")
}

func rendersSamplesRepeatably(t *testing.T, sensor hal.Sensor, config hal.SensorConfig) {
	renderer, ok := sensor.(hal.Renderer)
	if !ok {
		return
	}
	var samples [2][]byte
	for i := range samples {
		buffer := bytes.Repeat([]byte{byte(i)}, config.Bytes())
		n, err := renderer.Render(buffer)
		must(t, "Render", err)
		if !config.Fits(n) {
			t.Fatalf("%d bytes are no %s%d", n, config.DType, config.Shape)
		}
		samples[i] = buffer[:n]
	}
	if !bytes.Equal(samples[0], samples[1]) {
		t.Error("one scene gave two different samples")
	}
}
