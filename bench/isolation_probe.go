package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"github.com/awp-edge/awp-edge/hal/sim"
	"github.com/awp-edge/awp-edge/internal/estop"
	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/urdf"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// probePriority is below the servo's and the control thread's.
	probePriority = 60
	pingsPerStop  = 6
)

// mover sets the arm going, and cancels that.
type mover interface {
	start(goal []float64) error
	cancel() (sentNS int64, err error)
	// awaitEnd returns once the gateway has ended a motion that was e-stopped.
	awaitEnd() error
}

// ownMover submits moves on the probe's connection.
type ownMover struct {
	*blockingLink
	moves int
}

func (m *ownMover) action() wire.ActionRef { return wire.ActionRef{ActionID: fmt.Sprint(m.moves)} }

func (m *ownMover) start(goal []float64) error {
	m.moves++
	params, _ := json.Marshal(map[string]any{"q_rad": goal, "speed_scale": 1})
	return m.call(wire.MethodSubmit, wire.Submit{ActionID: m.action().ActionID, Type: "move_joints", Params: params}, nil)
}

func (m *ownMover) cancel() (sentNS int64, err error) {
	err = m.call(wire.MethodCancel, m.action(), nil)
	return m.sentNS, err
}

func (m *ownMover) awaitEnd() (err error) {
	for status := (wire.ActionStatus{}); err == nil && !status.State.Terminal(); pauseUpTo(loopPeriod / 2) {
		err = m.call(wire.MethodActionStatus, m.action(), &status)
	}
	return err
}

// stopProbe is the client that moves the arm and stops it, and watches the driver's writes.
type stopProbe struct {
	*blockingLink
	panel       *sim.Panel
	estopSocket string
	bindings    []string // that the world offers, inline among them
	refused     []rt.Refusal
	// dueNS is one of the servo's deadlines, from which all others follow.
	dueNS int64
	mover mover

	// cursor and last are the next write and the one before it.
	cursor uint64
	last   sim.Write
	// lateness takes each write's, while a measurement runs.
	lateness func(ns int64)
}

// openStopProbe takes the arm, unless another has it and moves it.
func openStopProbe(ctx context.Context, world *isolatedWorld, other mover) (*stopProbe, error) {
	instance, err := world.dir.ReadInstance()
	if err != nil {
		return nil, err
	}
	token, err := world.dir.ReadToken(world.dir.OperatorToken()) // it releases the e-stop too
	if err != nil {
		return nil, err
	}
	p := &stopProbe{estopSocket: world.dir.EStopSocket(0), refused: rt.Go(rt.Thread{Priority: probePriority}, func() {}).Refused}
	if p.blockingLink, err = dialLink(ctx, instance.URL, token); err != nil {
		return nil, err
	}
	open := wire.SessionOpen{Mode: wire.Streaming}
	if p.mover = other; other == nil {
		p.mover, open.Embodiment = &ownMover{blockingLink: p.blockingLink}, "arm_01"
	}
	var ready wire.SessionReady
	var text bytes.Buffer
	var status struct {
		Arms [1]struct {
			DueNS int64 `json:"due_ns"`
		}
	}
	err = errors.Join(
		p.call(wire.MethodInitialize, wire.AgentManifest{
			ProtocolVersions: []string{wire.ProtocolVersion}, Agent: wire.Identity{Name: "bench", Version: "1", Vendor: "awp-edge"},
			ConsumesModalities: []string{"proprio/json", "image/raw", packed.StateModality, packed.SetpointModality},
		}, nil),
		p.call(wire.MethodSessionOpen, open, &ready),
		get(world.dir, "/status", &text), json.Unmarshal(text.Bytes(), &status))
	if err == nil {
		p.panel, err = sim.OpenPanel(world.dir.Operator(), "arm_01")
	}
	if err != nil {
		_ = p.conn.CloseNow()
		return nil, err
	}
	p.dueNS = status.Arms[0].DueNS
	for _, endpoint := range ready.StreamEndpoints {
		p.bindings = append(p.bindings, endpoint.Binding)
	}
	return p, nil
}

func (p *stopProbe) close() { _, _ = p.conn.CloseNow(), p.panel.Close() }

// subscribed runs work while the channels come inline.
func (p *stopProbe) subscribed(channels []string, work func() error) error {
	var subscribe wire.Subscribe
	for _, name := range channels {
		subscribe.Channels = append(subscribe.Channels, wire.Subscription{Channel: name})
	}
	if err := p.call(wire.MethodSubscribe, subscribe, nil); err != nil {
		return err
	}
	for { // until the first picture
		if message, err := p.receive(); err != nil {
			return err
		} else if message.JSONRPC == "" {
			return errors.Join(work(), p.call(wire.MethodUnsubscribe, wire.Unsubscribe{Channels: channels}, nil))
		}
	}
}

// measure records the four latencies under a condition's name.
func (p *stopProbe) measure(condition string, duration time.Duration, into *round) error {
	recorder := func(name string) func(ns int64) {
		latencies := into.histogram(name + "/" + condition)
		return func(ns int64) { record(latencies, ns) }
	}
	control, cancel, estop := recorder("control"), recorder("cancel"), recorder("estop")
	p.lateness = recorder("servo")
	steps := []func() error{
		func() error { return p.timePings(control) }, func() error { return p.timeCancel(cancel) },
		func() error { return p.timePings(control) }, func() error { return p.timeEStop(estop) },
	}
	// This process's collector would delay the client.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	done := make(chan error)
	rt.Go(rt.Thread{Name: "awp-probe", Priority: probePriority}, func() {
		p.cursor, p.last = p.panel.Written(), sim.Write{}
		var err error
		for n, end := 0, time.Now().Add(duration); err == nil && (n < len(steps) || time.Now().Before(end)); n++ {
			err = steps[n%len(steps)]()
		}
		done <- err
	})
	return <-done
}

// pauseUpTo sleeps for a random time, so that nothing keeps step with the servo.
func pauseUpTo(limit time.Duration) {
	_ = unix.Nanosleep(new(unix.NsecToTimespec(rand.Int64N(int64(limit)))), nil)
}

func (p *stopProbe) timePings(took func(ns int64)) error {
	for range pingsPerStop {
		pauseUpTo(loopPeriod)
		if err := p.call(wire.MethodPing, wire.Ping{}, nil); err != nil {
			return err
		}
		took(p.heardNS - p.sentNS)
	}
	return nil
}

func (p *stopProbe) timeCancel(took func(ns int64)) error {
	if err := p.cruise(); err != nil {
		return err
	}
	sentNS, err := p.mover.cancel()
	if err != nil {
		return err
	}
	return p.timeBraking(sentNS, took)
}

func (p *stopProbe) timeEStop(took func(ns int64)) error {
	if err := p.cruise(); err != nil {
		return err
	}
	sentNS := rt.Now()
	request, err := estop.Send(p.estopSocket)
	if err != nil {
		return err
	}
	defer request.Close()
	if err := p.timeBraking(sentNS, took); err != nil {
		return err
	}
	// A release counts only once the gateway has heard of the e-stop.
	return errors.Join(p.mover.awaitEnd(), p.call(wire.MethodEStopRelease, struct{}{}, nil))
}

// cruise starts a motion, and returns at a random moment once the arm is at full speed.
func (p *stopProbe) cruise() error {
	if err := p.mover.start(append([]float64{-math.Copysign(1, p.panel.Position()[0])}, urdf.BuiltinRest[1:7]...)); err != nil {
		return err
	}
	_, err := p.await(func(speed float64) bool { return speed > 0.99*cruiseRadps })
	pauseUpTo(loopPeriod)
	return err
}

// timeBraking returns when the arm stands.
func (p *stopProbe) timeBraking(sentNS int64, took func(ns int64)) error {
	braking, err := p.await(func(speed float64) bool { return speed < 0.99*cruiseRadps })
	if err != nil {
		return err
	}
	if braking.ArrivedNS < sentNS {
		return errors.New("the arm braked before it was told to")
	}
	took(braking.ArrivedNS - sentNS)
	_, err = p.await(func(speed float64) bool { return speed == 0 })
	return err
}

// dueAfter is when a tick is due: at the first deadline after the last one began.
func dueAfter(lastNS, anyDeadlineNS int64) int64 {
	return lastNS - (lastNS-anyDeadlineNS)%int64(loopPeriod) + int64(loopPeriod)
}

// await returns the next write whose speed satisfies a condition.
func (p *stopProbe) await(holds func(speed float64) bool) (sim.Write, error) {
	for deadline := time.Now().Add(probePatience); time.Now().Before(deadline); pauseUpTo(loopPeriod) {
		writes, next := p.panel.Writes(p.cursor)
		if uint64(len(writes)) != next-p.cursor {
			return sim.Write{}, errors.New("the client has fallen too far behind the servo")
		}
		for _, write := range writes {
			if p.last.TimeNS != 0 {
				p.lateness(write.TimeNS - dueAfter(p.last.TimeNS, p.dueNS))
			}
			if p.cursor, p.last = p.cursor+1, write; holds(math.Abs(write.Velocity[0])) {
				return write, nil
			}
		}
	}
	return sim.Write{}, errors.New("the arm does not move as it was told to")
}
