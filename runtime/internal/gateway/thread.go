package gateway

import (
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/runtime/internal/executor"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
	"github.com/awp-edge/awp-edge/wire"
)

// controlState is what the control thread owns. Start fills it in and hands it to the thread.
// It and the Gateway have no pointer to each other, so other goroutines reach it only by post.
type controlState struct {
	machine  *world.Machine
	executor *executor.Executor
	// servos has a handle for each arm. In lockstep they are the steppers.
	servos   []servo.Handle
	steppers []*servo.Stepper
	conns    peers
	open     map[string]*session
	estop    estopWatch
	seed     uint64
	// thawedNS is when the thread last came back from being stuck.
	thawedNS int64

	// The rest is shared, and none of it makes the thread wait.
	robot     *config.Robot
	log       zerolog.Logger // for the journal's events only
	journal   *journal
	pulse     *pulse
	readState stateReader
	processes []servoProcess // none in lockstep
	// estopChanges holds the newest that the disk lacks. It is nil in lockstep.
	estopChanges chan estopChange
	// scenes has room for one, since the machine starts no advance before the last is done.
	scenes chan<- scene
}

// post runs work on the control thread, as control.Thread's Post or TryPost does.
type post func(work func(*controlState)) bool

func (c *controlState) via(run func(func()) bool) post {
	return func(work func(*controlState)) bool { return run(func() { work(c) }) }
}

// pulse holds when the control thread must next renew the lease.
type pulse struct{ dueNS atomic.Int64 }

func (p *pulse) alive() bool { return rt.Now()-p.dueNS.Load() < int64(controlPatience) }

// effects is the machine's view of the gateway.
type effects struct {
	world.Peers
	world.Sessions
	world.Robot
	world.Simulation
}

func (g *Gateway) buildMachine(c *controlState) (err error) {
	g.thread, err = control.New(control.Options{Priority: g.Robot.Realtime.ControlPriority, MaxMessageBytes: world.MaxMessageBytes})
	if err != nil {
		return err
	}
	g.post, g.tryPost = c.via(g.thread.Post), c.via(g.thread.TryPost)
	options := executor.Options{
		Now: rt.Now, Dir: g.Dir, Post: g.thread.Post, Lockstep: g.Mode == wire.Lockstep,
		WorldNow: c.worldNow, ServoTime: c.servoTime, EStopChanged: c.estopChanged,
		StreamStarved: func(embodiment, why string) {
			g.journal.add(g.Log.Warn().Str("embodiment", embodiment), "a stream was stopped: "+why)
		},
	}
	if g.Past != nil {
		options.FirstEpoch = epochAfterAnyRun
	}
	c.executor = executor.New(g.catalog, c.servos, options)
	g.onClose(c.executor.Close)
	safety := g.Robot.Safety
	c.machine, err = world.New(&g.catalog.Manifest, world.Settings{
		Heartbeat: safety.Heartbeat, ReconnectWindow: safety.ReconnectWindow, RequireBasis: safety.RequireBasis,
		ClockHeadStart: time.Second, Tick: lockstepTick, Random: rand.Text,
	}, effects{c.conns, &sessions{c, g.catalog, g.audit, g.hub}, robot{c.executor, c}, simulation{c, g.catalog, g.Drivers.Arms, g.post}})
	c.estop.Machine = c.machine
	c.executor.Attach(&c.estop)
	return err
}

func (g *Gateway) startControl(c *controlState) error {
	for arm, handle := range c.servos {
		if err := g.thread.Watch(handle.FD(), func(int64) { c.executor.Drain(arm) }); err != nil {
			return err
		}
		// Hardware's e-stop must be known before the first message is.
		g.post(func(c *controlState) { c.executor.Drain(arm) })
	}
	g.pulse.dueNS.Store(rt.Now())
	stopped := make(chan struct{})
	g.grant = g.thread.Start(&handler{controlState: c, markStopped: sync.OnceFunc(func() { close(stopped) })})
	g.onClose(func() {
		g.endSessions()
		select {
		case <-stopped:
		case <-time.After(shutdownTimeout):
			g.Log.Warn().Msg("the sessions did not end in time")
		}
		g.thread.Stop()
	})
	return nil
}

func (g *Gateway) endSessions() { g.post(func(c *controlState) { c.machine.Shutdown(rt.Now()) }) }
