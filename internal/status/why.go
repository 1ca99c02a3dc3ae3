package status

import (
	"fmt"
	"slices"

	"github.com/awp-edge/awp-edge/internal/advice"
	"github.com/awp-edge/awp-edge/wire"
)

// Complete fills in what follows from the other fields.
func (d *Document) Complete() {
	d.Answers = []wire.Answer{}
	for _, embodiment := range d.World.Embodiments {
		d.Answers = append(d.Answers, d.answer(embodiment))
	}
	for _, frames := range d.Frames {
		for i, channel := range frames.Channels {
			// The servo's own frames are sent as they are made, so only their reader could tell a latency.
			if channel.Direct && channel.Latency != nil && channel.Latency.P50 == 0 {
				frames.Channels[i].Latency = nil
			}
		}
		for _, action := range d.Session(frames.ID).Actions {
			if i := slices.IndexFunc(frames.Channels, func(c Channel) bool { return c.Command && c.Name == action.Channel }); i >= 0 {
				frames.Channels[i].Clamped += action.Stream.ClampedCount
			}
		}
	}
}

// Session is the zero value if no open session has that id.
func (d *Document) Session(id string) Session {
	if i := slices.IndexFunc(d.World.Sessions, func(s Session) bool { return s.ID == id }); i >= 0 {
		return d.World.Sessions[i]
	}
	return Session{}
}

func (d *Document) servoOf(embodiment string) (Arm, Group) {
	for _, arm := range d.Arms {
		for _, group := range arm.Groups {
			if group.Embodiment == embodiment {
				return arm, group
			}
		}
	}
	return Arm{}, Group{}
}

// answer names the cause that must be removed first.
func (d *Document) answer(e Embodiment) wire.Answer {
	arm, group := d.servoOf(e.ID)
	answer := wire.Answer{Embodiment: e.ID, Moving: group.Moving && arm.PID != 0}
	switch {
	case !d.Control.Answering:
		answer.Text = "the control thread does not answer, so the servo's lease runs out; restart awp-edge if this lasts"
	case arm.FaultCleared:
		answer.Text = "the e-stop is engaged for a fault that has cleared (" + arm.Fault + "); " + advice.Release
	case arm.Fault != "":
		answer.Text = "fault: " + arm.Fault + "; it has engaged the e-stop, and once the cause is gone " + advice.Release
	case e.EStop:
		answer.Text = e.Idle + "; " + advice.Release
	case e.Idle != "":
		answer.Text = e.Idle
	default:
		answer.Text = d.activity(e, group)
		// A lockstep world has no servo, and is busy only while it advances.
		answer.Moving = answer.Moving || d.World.Mode == wire.Lockstep
	}
	return answer
}

var verdictAdvice = map[string]string{
	"malformed":        "their values do not fit the kind of command; send the right count of finite numbers, a unit quaternion in a pose, and to a base only the directions that it drives in",
	"out_of_order":     "their seq does not rise; number each above the last",
	"stale":            "their timestamps are too far from the session's clock; stamp each as it is sent",
	"outside_envelope": "they lie outside the limits; `awp-edge check` lists those",
}

func (d *Document) activity(e Embodiment, group Group) string {
	session := d.Session(e.Session)
	i := slices.IndexFunc(session.Actions, func(a Action) bool {
		return a.Embodiment == e.ID && (a.State == wire.Executing || a.State == wire.Cancelling)
	})
	if i < 0 {
		return "an action is starting or ending"
	}
	action := session.Actions[i]
	doing := fmt.Sprintf("%s runs %s", session.Agent.Name, action.Type)
	streaming := action.Channel != ""
	detail := ""
	if action.Detail != "" {
		detail = " (" + action.Detail + ")"
	}
	switch {
	case action.State == wire.Cancelling:
		return doing + ", which is being cancelled"
	case streaming && verdictAdvice[group.Refusing] != "":
		return doing + ", but its setpoints are refused: " + verdictAdvice[group.Refusing] + detail
	case group.Near != nil:
		return doing + ", and is held back from a collision: " + group.Near.Text
	case len(group.Limited) > 0:
		return doing + ", and is held back by the limit on " + group.limits()
	case group.Clamped:
		return doing + ", and a limit holds it back" + detail
	case group.Moving || d.World.Mode == wire.Lockstep:
		return doing
	case streaming && action.Stream.FramesApplied == 0:
		return doing + ", but no setpoint has come on " + action.Channel
	}
	return doing + ", which asks for no motion"
}
