package gateway

import (
	"os"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/config"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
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
	for arm := range g.processes {
		d.Arms = append(d.Arms, g.armStatus(arm))
	}
	if g.Mode != wire.Lockstep {
		for _, s := range g.sensors {
			s.Describe(d)
		}
	}
	d.Complete()
	return d
}

func (g *Gateway) armStatus(index int) status.Arm {
	configured, stats, state := &g.Robot.Arms[index], g.processes[index].Stats(), g.readState(index)
	arm := status.Arm{
		ID: configured.Device.ID, PID: stats.PID, ThreadID: stats.ThreadID, Priority: stats.Priority,
		RateHz: configured.Info.RateHz, Fault: state.fault, Losses: stats.Losses, RecentLate: stats.RecentLate,
		Ticks: stats.Ticks, DueNS: stats.DueNS, LateTicks: stats.LateTicks, MissedTicks: stats.MissedTicks,
		BlindTicks: stats.NoSamples, ClampedTicks: stats.ClampedTicks, AuditDropped: stats.AuditDropped,
		AnsweredTicks: stats.AnsweredTicks, UnansweredTicks: stats.UnansweredTicks, ReportsDropped: stats.ReportsDropped,
		SetpointsApplied: stats.SetpointsApplied, SetpointsRefused: stats.SetpointsRefused,
		Lateness: distributionOf(&stats.Lateness), Work: distributionOf(&stats.Work), SetpointToDriver: distributionOf(&stats.SetpointToDriver),
	}
	// A servo without a reading publishes no state, so only one of the latest tick can tell.
	arm.FaultCleared = arm.Fault != "" && stats.PID != 0 && state.TimeNS >= stats.DueNS && state.groups[0].Status&packed.Faulted == 0
	if stats.VerdictNS != 0 && !stats.Verdict.Applied() && rt.Now()-stats.VerdictNS < int64(time.Second) {
		arm.Refusing = stats.Verdict.String()
	}
	for i := range configured.Groups {
		arm.Groups = append(arm.Groups, groupStatus(configured, i, &state.groups[i]))
	}
	return arm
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
