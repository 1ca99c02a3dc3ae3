package world

import (
	"slices"

	"github.com/awp-edge/awp-edge/wire"
)

// telemetry is a session's present window of measurements.
type telemetry struct {
	sinceNS                        int64
	admission, observationToAction samples
}

// samples gives percentiles of a window's last maxSamples values, and the count and maximum of all.
type samples struct {
	values []int64
	count  uint64
	max    int64
}

const maxSamples = 512

func (s *samples) add(ns int64) {
	ns = max(ns, 0)
	if len(s.values) < maxSamples {
		s.values = append(s.values, ns)
	} else {
		s.values[s.count%maxSamples] = ns
	}
	s.count++
	s.max = max(s.max, ns)
}

// take ends the window.
func (s *samples) take() *wire.LatencyStats {
	if s.count == 0 {
		return nil
	}
	slices.Sort(s.values)
	n := len(s.values)
	stats := &wire.LatencyStats{Count: s.count, P50: s.values[n/2], P95: s.values[n*95/100], Max: s.max}
	*s = samples{values: s.values[:0]}
	return stats
}

func (m *Machine) measureAdmission(a *action) {
	if m.lockstep {
		return
	}
	t := &a.session.telemetry
	t.admission.add(m.now + m.elapsed() - a.ReceivedNS)
	if a.HasBasis {
		t.observationToAction.add(a.ReceivedNS - a.BasisNS)
	}
}

func (m *Machine) sendTelemetry(s *session) {
	t := &s.telemetry
	report := wire.Telemetry{
		WindowMS:            (m.now - t.sinceNS) / millisecond,
		AdmissionLatency:    t.admission.take(),
		ObservationToAction: t.observationToAction.take(),
	}
	t.sinceNS = m.now
	m.wakeAt(m.now + telemetryPeriodNS)
	m.gateway.Measure(&s.Session, &report)
	m.send(s.conn, notification(wire.MethodTelemetry, report))
}
