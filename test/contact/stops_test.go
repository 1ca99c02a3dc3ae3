package contact

import (
	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// stop is one way in which an action ends early.
type stop struct {
	name    string
	streams bool
	reason  wire.Reason
	cause   func(*robot)
}

var (
	cancel   = stop{name: "cancel", reason: wire.ReasonCancelledByAgent, cause: func(r *robot) { rig.Check(r.t, r.session.Stop(rig.Context(r.t))) }}
	halt     = stop{name: "stop action", cause: func(r *robot) { r.do("stop", params{}) }}
	watchdog = stop{name: "watchdog", streams: true, reason: wire.ReasonWatchdog, cause: func(*robot) {}}
	eStop    = stop{name: "e-stop", reason: wire.ReasonEStop, cause: func(r *robot) { rig.Check(r.t, r.session.EStop(rig.Context(r.t))) }}
	leave    = stop{name: "closed session", cause: func(r *robot) { rig.Check(r.t, r.session.Close()); r.connect() }}
	// breach needs a blocked joint. Its policy then stops, as one that cleans up after an error does.
	breach = stop{name: "breach", reason: wire.ReasonEnvelope, cause: func(r *robot) {
		r.until("the breach", func() bool { return !r.state.Active })
		r.do("stop", params{})
	}}

	stops = []stop{cancel, halt, watchdog, eStop, leave}
)

// interrupt heads for a target, stops once a condition holds, and waits for the command to settle.
// A move goes to far, so that it is still under way. A stream asks for nearby, since it runs on until its watchdog fires.
// After an e-stop, the caller resumes.
func (r *robot) interrupt(s stop, nearby, far []float64, when func() bool) {
	r.t.Helper()
	var action *client.Action
	if s.streams {
		servo := r.servo()
		action = servo.Action
		r.stream(servo, nearby, when)
	} else {
		action = r.submit("move_joints", params{"q_rad": far, "speed_scale": 0.25})
		r.until("the moment to stop", func() bool { return r.state.Active && when() || action.Status().State.Terminal() })
	}
	s.cause(r)
	if err := action.Wait(rig.Context(r.t)); err == nil || s.reason != "" && action.Status().Reason != s.reason {
		r.t.Fatalf("the action to end by %s ended with: %v", s.name, err)
	}
	r.settle()
}

// resume releases the e-stop if it is engaged, and gives the arm time to do what it should not.
func (r *robot) resume() {
	r.t.Helper()
	if r.state.EStopped {
		r.release()
		r.settle()
	}
}
