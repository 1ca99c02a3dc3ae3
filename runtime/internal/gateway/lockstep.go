package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/sensor"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

// flushTimeout is how long a tick waits for a session that does not take its frames.
const flushTimeout = 2 * time.Second

// lockstep makes the frames of each tick, on a goroutine of its own.
type lockstep struct {
	present  scene
	channels []tickChannel
	sensors  []*sensor.Sensor
}

type tickChannel struct {
	derived
	source *fanout.Source
}

// scene is the robot at one moment.
type scene struct {
	world.Moment
	arms []*armState
}

func (l *lockstep) read(arm int) *armState { return l.present.arms[arm] }

func (c *controlState) scene(moment world.Moment) scene {
	s := scene{Moment: moment}
	for arm := range c.servos {
		s.arms = append(s.arms, c.readState(arm))
	}
	return s
}

// observe sends the frames of a new moment, then tells the machine.
func (c *controlState) observe(moment world.Moment) { c.scenes <- c.scene(moment) }

func (g *Gateway) startLockstep(c *controlState) error {
	l, scenes := &lockstep{}, make(chan scene, 1)
	c.scenes = scenes
	l.begin(g.hub, c.scene(c.machine.Moment()))
	for _, channel := range g.derivedChannels() {
		l.channels = append(l.channels, tickChannel{channel, g.hub.AddSource(channel.SourceConfig)})
	}
	if err := g.startSensors((*sensor.Sensor).StartStepped, l.read); err != nil {
		return err
	}
	l.sensors = g.sensors
	g.background(func(ctx context.Context) { g.runLockstep(ctx, l, scenes) })
	return nil
}

func (g *Gateway) runLockstep(ctx context.Context, l *lockstep, scenes <-chan scene) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.hub.TickOwed():
			if err := l.publish(func() {}); err != nil {
				g.Log.Error().Err(err).Msg("a tick's frame was not published")
			}
		case next := <-scenes:
			flush := func() {
				limited, cancel := context.WithTimeout(ctx, flushTimeout)
				defer cancel()
				_ = g.hub.Flush(limited) // the hub tells a session that it has fallen behind
			}
			err := l.publish(flush)
			flush()
			l.begin(g.hub, next)
			err = errors.Join(err, l.publish(flush))
			g.post(func(c *controlState) { c.machine.Done(rt.Now(), err) })
		}
	}
}

func (l *lockstep) begin(hub *fanout.Hub, next scene) {
	l.present = next
	hub.BeginTick(fanout.Tick{Number: next.Tick, SimTimeNS: next.SimTimeNS, ClockNS: next.ClockNS})
}

// publish calls flush after each channel, so that every run sends a tick's frames in one order.
func (l *lockstep) publish(flush func()) (err error) {
	for _, channel := range l.channels {
		if channel.source.Wanted() {
			err = errors.Join(err, channel.source.PublishTick(channel.encode(l.read)))
			flush()
		}
	}
	for _, s := range l.sensors {
		err = errors.Join(err, s.PublishTick(flush))
	}
	return err
}
