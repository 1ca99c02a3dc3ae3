package gateway

import (
	"cmp"
	"os"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

// status joins the machine's state with what the other parts count. It does not involve the control thread.
func (g *Gateway) status(world status.World, answering bool) *status.Document {
	control := g.thread.Stats()
	d := &status.Document{
		Name: g.Robot.Name, Version: version.Version, URL: g.URL(), PID: os.Getpid(), ControlThreadID: g.grant.ThreadID,
		UptimeNS: rt.Now() - g.startedNS, World: world, Frames: g.hub.Stats(), Audit: g.audit.Stats(), Refused: g.refusals(),
		Control: status.Control{
			Answering: answering, Priority: g.grant.Priority, Pauses: control.Pauses,
			RefusedConnections: control.Refused + g.server.Shed(), DroppedConnections: control.Dropped,
		},
	}
	d.Arms = describeArms(g.Robot, g.processes, g.readState)
	for i, process := range g.processes {
		addCounters(&d.Arms[i], process.Stats())
	}
	if g.Mode != wire.Lockstep {
		for _, s := range g.sensors {
			s.Describe(d)
		}
	}
	d.Complete()
	return d
}

// describeArms says what each servo is doing. It is cheap enough for the control thread.
func describeArms(robot *config.Robot, processes []servoProcess, read stateReader) (arms []status.Arm) {
	for index, process := range processes {
		running, dueNS := process.Latest()
		configured, state := &robot.Arms[index], read(index)
		arm := status.Arm{
			ID: configured.Device.ID, PID: running.PID, ThreadID: running.ThreadID, Priority: running.Priority,
			RateHz: configured.Info.RateHz, Fault: state.fault, DueNS: dueNS,
		}
		// A servo without a reading publishes no state, so only one of the latest tick can tell.
		arm.FaultCleared = arm.Fault != "" && arm.PID != 0 && state.TimeNS >= dueNS && state.groups[0].Status&packed.Faulted == 0
		for i := range configured.Groups {
			group := groupStatus(configured, i, &state.groups[i])
			if verdict, atNS := process.Verdict(motion.Group(i)); atNS != 0 && !verdict.Applied() && rt.Now()-atNS < int64(time.Second) {
				group.Refusing = verdict.String()
			}
			arm.Groups, arm.Refusing = append(arm.Groups, group), cmp.Or(arm.Refusing, group.Refusing)
		}
		arms = append(arms, arm)
	}
	return arms
}

func (r robot) Arms() []status.Arm {
	return describeArms(r.state.robot, r.state.processes, r.state.readState)
}

func addCounters(arm *status.Arm, stats *servo.Stats) {
	arm.Losses, arm.Ticks, arm.LateTicks, arm.MissedTicks = stats.Losses, stats.Ticks, stats.LateTicks, stats.MissedTicks
	arm.BlindTicks, arm.ClampedTicks, arm.RecentLate = stats.NoSamples, stats.ClampedTicks, stats.RecentLate
	arm.AnsweredTicks, arm.UnansweredTicks = stats.AnsweredTicks, stats.UnansweredTicks
	arm.SetpointsApplied, arm.SetpointsRefused = stats.SetpointsApplied, stats.SetpointsRefused
	arm.AuditDropped, arm.ReportsDropped, arm.DueNS = stats.AuditDropped, stats.ReportsDropped, stats.DueNS
	arm.Lateness, arm.Work = distributionOf(&stats.Lateness), distributionOf(&stats.Work)
	arm.SetpointToDriver = distributionOf(&stats.SetpointToDriver)
}

func groupStatus(arm *config.Arm, index int, state *packed.State) status.Group {
	configured := &arm.Groups[index]
	group := status.Group{
		Embodiment: configured.ID, Moving: state.Status&packed.Moving != 0, Clamped: state.Status&packed.Clamped != 0, LagNS: int64(state.LagS * 1e9),
	}
	for i, joint := range config.Part(configured, arm.Device.Joints) {
		if limit := motion.Envelope(state.Limits[i]); limit != motion.NoEnvelope {
			group.Limited = append(group.Limited, status.Limited{Joint: joint.Name, Limit: limit.String()})
		}
	}
	if pair := int(state.Near.Pair) - 1; pair >= 0 {
		group.Near = &status.Near{Bodies: arm.Collision.Names(pair), DistanceM: state.Near.Metres, Text: arm.Collision.Describe(pair, state.Near.Metres)}
	}
	return group
}

func distributionOf(h *shared.Histogram) status.Distribution {
	d := status.Distribution{
		Samples: h.Count(), SumNS: h.SumNS,
		P50NS: h.QuantileNS(0.5), P99NS: h.QuantileNS(0.99), P999NS: h.QuantileNS(0.999), MaxNS: h.QuantileNS(1),
	}
	for i, bound := range status.BucketBoundsNS {
		d.UpTo[i] = h.CountUpTo(bound)
	}
	return d
}
