package gateway

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/hal"
	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/wire"
)

var simulated = hal.Drivers{
	Arms:    map[string]hal.ArmDriver{"sim": sim.ArmDriver{}},
	Cameras: map[string]hal.CameraDriver{"sim": sim.CameraDriver{}},
}

func TestMain(m *testing.M) {
	servo.Play(simulated)
	os.Exit(m.Run())
}

// scale is a toy kind of sensor, which gives the same weight at up to 1 kHz.
type scale struct {
	unplugged     atomic.Bool
	opens, closes atomic.Uint64
	described     sensor.Stats
}

var weight = []byte{0, 0, 0x80, 0x3f}

func (*scale) declare(*config.Robot) []catalog.Sensor {
	return []catalog.Sensor{{ID: "tray", RateHz: 1000, Channels: []catalog.SensorChannel{{Name: "tray", Modality: "x-toy.weight"}}}}
}

func (k *scale) sensors(*config.Robot, hal.Drivers, string, []hal.SceneArm) []*sensor.Sensor {
	s := &sensor.Sensor{Spec: sensor.Spec{
		Kind: "scale", ID: "tray", Noun: "weight", Type: "float32", Required: true, Open: k.open,
		Channel:    fanout.SourceConfig{Name: "tray", MaxPayloadBytes: len(weight), RateHz: 1000, StaleAfter: 200 * time.Millisecond},
		FrameBytes: len(weight), MaxReaders: 1, FramesPerReader: 1,
	}}
	s.Describe = func(*status.Document) { k.described = s.Stats() }
	return []*sensor.Sensor{s}
}

func (k *scale) open() (sensor.Device, error) {
	k.opens.Add(1)
	return sensor.Device{
		Read: func(_ context.Context, buffer []byte) (int, int64, error) {
			if time.Sleep(time.Millisecond); k.unplugged.Load() {
				return 0, 0, errors.New("unplugged")
			}
			return copy(buffer, weight), rt.Now(), nil
		},
		Render: func(buffer []byte) (int, error) { return copy(buffer, weight), nil },
		Close:  func() error { k.closes.Add(1); return nil },
	}, nil
}

type feeds chan bindings.Feed

func (f feeds) SendFeed(_ context.Context, feed bindings.Feed, _ func(*wire.Frame)) error {
	f <- feed
	return nil
}

func TestANewKindOfSensorIsOneLineInTheTable(t *testing.T) {
	for _, mode := range []wire.TimeModel{wire.Streaming, wire.Lockstep} {
		t.Run(string(mode), func(t *testing.T) {
			toy, before := &scale{}, sensorKinds
			sensorKinds = append(sensorKinds, sensor.Kind{Declare: toy.declare, Make: toy.sensors})
			defer func() { sensorKinds = before }()

			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			robot, err := config.Builtin(simulated)
			check(err)
			robot.Network, robot.Realtime = config.Network{Listen: "127.0.0.1:0"}, config.Realtime{}
			g, err := Start(ctx, Options{Robot: robot, Drivers: simulated, Mode: mode, Dir: statedir.Dir(testenv.StateDir(t))})
			check(err)
			defer func() {
				if err := g.Close(); err != nil || toy.closes.Load() != toy.opens.Load() {
					t.Errorf("closed %d times of %d: %v", toy.closes.Load(), toy.opens.Load(), err)
				}
			}()

			if !slices.Contains(g.catalog.Manifest.Embodiments[0].Channels, "tray") {
				t.Error("the manifest lacks its channel")
			}
			sent := make(feeds, 1)
			check(g.hub.Open(fanout.SessionConfig{ID: "a", Inline: sent, Log: g.audit.Begin("a", nil)}).Grant(fanout.Grant{ID: 1, Name: "tray"}))
			feed := <-sent
			defer feed.Close()
			awaitFrame := func(afterNS int64) {
				t.Helper()
				for frame := (wire.Frame{MonoTimeNS: -1}); frame.MonoTimeNS < afterNS; {
					if check(feed.Next(ctx, &frame)); !bytes.Equal(frame.Payload, weight) {
						t.Fatalf("got %v", frame.Payload)
					}
				}
			}
			if awaitFrame(0); mode == wire.Lockstep {
				return
			}

			world := worldWatch{tryPost: g.tryPost}
			await := func(what string, done func(held bool, stats sensor.Stats) bool) {
				t.Helper()
				for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
					if d := g.status(world.describe()); done(slices.Contains(d.World.Holds, "the required scale tray is stale"), toy.described) {
						return
					}
				}
				t.Fatalf("it never %s: %+v", what, toy.described)
			}
			toy.unplugged.Store(true)
			await("went stale, held the arms and retried", func(held bool, stats sensor.Stats) bool {
				return held && stats.Stale && stats.LastError == "unplugged" && stats.Failures >= 2 && toy.opens.Load() >= 2
			})
			toy.unplugged.Store(false)
			await("recovered", func(held bool, stats sensor.Stats) bool { return !held && !stats.Stale })
			awaitFrame(rt.Now())
		})
	}
}
