package gateway

import (
	"context"
	"net/http"
	"os"

	"github.com/awp-edge/awp-edge/internal/version"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/camera"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/runtime/internal/world"
)

type status struct {
	Name            string                `json:"name"`
	Version         string                `json:"version"`
	PID             int                   `json:"pid"`
	ControlThreadID int                   `json:"control_thread_id"`
	UptimeNS        int64                 `json:"uptime_ns"`
	World           world.Status          `json:"world"`
	Arms            []armStatus           `json:"arms"`
	Cameras         []camera.Stats        `json:"cameras"`
	Frames          []fanout.SessionStats `json:"frames"`
	Audit           audit.Stats           `json:"audit"`
}

type armStatus struct {
	ID               string       `json:"id"`
	PID              int          `json:"pid"`
	ThreadID         int          `json:"thread_id"`
	Priority         int          `json:"priority"`
	Fault            string       `json:"fault,omitempty"`
	Ticks            uint64       `json:"ticks"`
	DueNS            int64        `json:"due_ns"` // of the latest tick, on CLOCK_MONOTONIC
	MissedTicks      uint64       `json:"missed_ticks"`
	Lateness         distribution `json:"lateness"`
	SetpointToDriver distribution `json:"setpoint_to_driver"`
}

type distribution struct {
	Samples uint64 `json:"samples"`
	P50NS   int64  `json:"p50_ns"`
	P99NS   int64  `json:"p99_ns"`
	P999NS  int64  `json:"p999_ns"`
	MaxNS   int64  `json:"max_ns"`
}

func distributionOf(h *servo.Histogram) distribution {
	return distribution{h.Count(), h.QuantileNS(0.5), h.QuantileNS(0.99), h.QuantileNS(0.999), h.QuantileNS(1)}
}

func (g *Gateway) status(ctx context.Context) (*status, error) {
	s := &status{
		Name: g.Robot.Name, Version: version.Version, PID: os.Getpid(), ControlThreadID: g.grant.ThreadID,
		UptimeNS: rt.Now() - g.startedNS, Frames: g.hub.Stats(), Audit: g.audit.Stats(),
	}
	for i, process := range g.processes {
		stats := process.Stats()
		s.Arms = append(s.Arms, armStatus{
			ID: g.Robot.Arms[i].Device.ID, PID: stats.PID, ThreadID: stats.ThreadID, Priority: stats.Priority, Fault: process.Fault(),
			Ticks: stats.Ticks, MissedTicks: stats.MissedTicks, DueNS: stats.DueNS,
			Lateness: distributionOf(&stats.Lateness), SetpointToDriver: distributionOf(&stats.SetpointToDriver),
		})
	}
	for _, running := range g.cameras {
		s.Cameras = append(s.Cameras, running.Stats())
	}
	answer := make(chan world.Status, 1)
	g.thread.Post(func() { answer <- g.machine.Status(rt.Now()) })
	select {
	case s.World = <-answer:
		return s, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (g *Gateway) serveStatus(w http.ResponseWriter, r *http.Request) {
	if s, err := g.status(r.Context()); err == nil {
		writeJSON(w, http.StatusOK, s)
	}
}
