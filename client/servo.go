package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/wire"
)

// StreamMode is how an arm follows setpoints.
type StreamMode string

// The modes of a stream.
const (
	Settle StreamMode = "settle" // trails the setpoints, and never passes the latest
	Track  StreamMode = "track"  // follows without lag, and may pass a setpoint at which the stream ends abruptly
)

// ServoOptions say how an arm follows a stream.
type ServoOptions struct {
	// Mode defaults to the arm's stream_mode.
	Mode StreamMode
	// Control defaults to positions. In a group that takes poses or twists, a gripper's share is its position.
	Control Control
	// Reliable queues the setpoints, and the servo applies one in each tick. The action fails rather than skip one.
	Reliable bool
}

// Servo streams setpoints to an arm. One goroutine sends at a time.
// In lockstep the same one ticks: each Tick submits the newest setpoint, which becomes the Action.
type Servo struct {
	*Stream
	control Control
	names   []string // of a vector's values
	outlets []outlet
	payload []byte
	spread  [5][]float64 // an impedance's lists, with a value for each joint
	// stops is the session's count when a lockstep servo began.
	stops uint64
}

// outlet takes one embodiment's share of each vector.
type outlet struct {
	*part
	control    Control
	first, end int
	request    Request
	stream     *Stream // nil in lockstep
	values     []float64
}

// Servo starts to stream positions. It returns when the arm follows them.
func (a *Arm) Servo(ctx context.Context) (*Servo, error) { return a.ServoWith(ctx, ServoOptions{}) }

// ServoWith is Servo with options.
func (a *Arm) ServoWith(ctx context.Context, options ServoOptions) (*Servo, error) {
	s, v := a.Joints.session, &Servo{control: cmp.Or(options.Control, PositionControl)}
	var requests []Request
	for _, p := range a.parts {
		o := outlet{part: p, control: v.control, first: len(v.names)}
		if len(a.parts) > 1 && p.schema.Closed != nil && oneOf(v.control, PoseControl, TwistControl) {
			o.control = PositionControl
		}
		v.names = append(v.names, a.qualified(p, p.valueNames(o.control))...)
		params := a.params(map[string]any{"control": o.control})
		if options.Mode != "" {
			params["mode"] = options.Mode
		}
		actionType, err := s.streamingType(&o, options.Reliable, params)
		if err != nil {
			return nil, err
		}
		o.end, o.request = len(v.names), Request{Type: actionType, Embodiment: p.ID, Params: params}
		o.values = make([]float64, 0, len(v.spread)*(o.end-o.first))
		v.outlets, requests = append(v.outlets, o), append(requests, o.request)
	}
	if s.lockstep {
		v.Stream = &Stream{Action: &Action{session: s, parts: []*Action{}, done: make(chan struct{})}, command: new(commandChannel)}
		v.stops = s.stops.Load()
		return v, nil
	}
	streams, err := s.streams(ctx, requests)
	if err != nil {
		return nil, err
	}
	for i, stream := range streams {
		v.outlets[i].stream = stream
	}
	v.Stream, v.payload = streams[0], make([]byte, 0, packed.MaxSetpointBytes(len(a.JointNames)))
	return v, nil
}

// streamingType finds the action type that takes an outlet's setpoints.
func (s *Session) streamingType(o *outlet, reliable bool, params map[string]any) (string, error) {
	if s.lockstep && !reliable {
		return o.actionType("setpoint"), o.takes(o.control)
	}
	for _, name := range o.ActionTypes {
		action, _ := s.findActionType(name)
		declared, _ := findChannel(s.manifest.CommandChannels, action.CommandChannel)
		if declared.Modality != packed.SetpointModality || reliable != (declared.LossClass == wire.Reliable) {
			continue
		}
		if reliable {
			params["first_seq"] = s.lastSeq(action.CommandChannel) + 1
		}
		return name, nil
	}
	return "", fmt.Errorf("%s takes no packed setpoints in %s mode", o.ID, s.manifest.TimeModels[0])
}

// Send sends one vector of the stream's Control. Once the action has ended, the error says why.
func (v *Servo) Send(vector []float64) error {
	if v.control == ImpedanceControl {
		return v.misfit("Send")
	}
	if err := checkVector("setpoint", vector, v.names); err != nil {
		return err
	}
	return v.send(vector)
}

// SendWithVelocity is Send for positions, with the velocities there, which only Track uses.
func (v *Servo) SendWithVelocity(positions, velocities []float64) error {
	if v.control != PositionControl {
		return v.misfit("SendWithVelocity")
	}
	if err := cmp.Or(checkVector("setpoint", positions, v.names), checkVector("velocity", velocities, v.names)); err != nil {
		return err
	}
	return v.send(positions, velocities)
}

// SendImpedance is Send for ImpedanceControl.
func (v *Servo) SendImpedance(m Impedance) error {
	if v.control != ImpedanceControl {
		return v.misfit("SendImpedance")
	}
	zero := []float64{0}
	if m.Velocity == nil {
		m.Velocity = zero
	}
	if m.Effort == nil {
		m.Effort = zero
	}
	for i, list := range [...][]float64{m.Position, m.Velocity, m.Stiffness, m.Damping, m.Effort} {
		v.spread[i] = append(v.spread[i][:0], list...)
		for len(list) == 1 && len(v.spread[i]) < len(v.names) {
			v.spread[i] = append(v.spread[i], list[0])
		}
		if err := checkVector([...]string{"position", "velocity", "stiffness", "damping", "effort"}[i], v.spread[i], v.names); err != nil {
			return err
		}
	}
	return v.send(v.spread[:]...)
}

func (v *Servo) misfit(method string) error {
	return fmt.Errorf("%s is not for a stream of %s commands", method, v.control)
}

// send judges every share before any leaves.
func (v *Servo) send(lists ...[]float64) error {
	for i := range v.outlets {
		o := &v.outlets[i]
		o.values = o.values[:0]
		for _, list := range lists {
			o.values = append(o.values, list[o.first:o.end]...)
		}
		if err := o.check(o.control, o.values); err != nil {
			return err
		}
	}
	if v.session.lockstep {
		return v.holdForTick()
	}
	for i := range v.outlets {
		if err := v.outlets[i].stream.Send(packed.AppendFloats(v.payload, v.outlets[i].values)); err != nil {
			return err
		}
	}
	return nil
}

func (v *Servo) endedInLockstep() error {
	if v.stops != v.session.stops.Load() {
		return ErrStopped
	}
	return v.ended()
}

// holdForTick has the next tick submit the setpoint, as an action that replaces the one before.
func (v *Servo) holdForTick() error {
	if err := v.endedInLockstep(); err != nil {
		return err
	}
	s, requests := v.session, make([]Request, len(v.outlets))
	for i, o := range v.outlets {
		requests[i] = o.request
		o.request.Params.(map[string]any)["values"] = slices.Clone(o.values)
	}
	v.command.frame.Seq++
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsent = append(slices.DeleteFunc(s.unsent, func(u unsent) bool { return u.servo == v }), unsent{v, requests})
	return nil
}
