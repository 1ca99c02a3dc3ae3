package client

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

// activity is the policy's signs of life. Every message that an agent originates
// holds off the world's watchdog, so while an action is live the client
// originates none that the policy has not earned (AWP-SAF-005).
type activity struct {
	seen    atomic.Bool  // since the last heartbeat
	waiting atomic.Int32 // calls that wait for an action on purpose
}

// KeepAlive says that the policy is still deciding. Reading a frame, sending a
// setpoint, and asking or waiting for an action's status all say so too. A policy
// that does none of these for the manifest's watchdog_ms loses its live actions.
// Call it from the loop that decides, never from a timer.
func (s *Session) KeepAlive() {
	if !s.activity.seen.Load() { // a store costs more, and every frame comes here
		s.activity.seen.Store(true)
	}
}

// Ping measures one round trip of the control channel. Like any request, it feeds the watchdog.
func (s *Session) Ping(ctx context.Context) (time.Duration, error) {
	for {
		l, err := s.awaitLink(ctx)
		if err != nil {
			return 0, err
		}
		start := time.Now()
		if _, err = l.await(ctx, s.ping(l)); !errors.Is(err, errLinkLost) {
			return time.Since(start), err
		}
	}
}

func (s *Session) ping(l *link) *reply {
	l.pinging.Lock()
	defer l.pinging.Unlock()
	ping := wire.Ping{LastStatusSeq: s.lastStatusSeq(), OriginNS: agentNow()}
	return l.start(wire.MethodPing, ping, taking(func(pong *wire.PingResult) error {
		if !s.lockstep {
			s.clock.add(newClockSample(ping.OriginNS, pong.ReceiveNS, pong.TransmitNS, l.heardNS.Load()))
		}
		return nil
	}))
}

const reportInterval = 2 * time.Second

func (s *Session) beat(l *link) {
	period := min(milliseconds(s.readyNow().HeartbeatIntervalMS)/2, reportInterval)
	if state := s.manifest.SafetyPolicy.SafeState; state != nil {
		period = min(period, milliseconds(state.WatchdogMS)/4)
	}
	for sleep(l.ctx, period) {
		s.mu.Lock()
		idle, reportDue := len(s.live) == 0, agentNow()-s.reportedNS >= int64(reportInterval)
		s.mu.Unlock()
		if s.activity.seen.Swap(false) || s.activity.waiting.Load() > 0 || idle || s.lockstep {
			s.ping(l)
			if reportDue {
				s.report(l)
			}
		}
	}
}

// watchSilence drops the link after three silent intervals (AWP-SAF-002).
func (s *Session) watchSilence(l *link) {
	limit := 3 * milliseconds(s.readyNow().HeartbeatIntervalMS)
	for {
		left := limit - time.Duration(agentNow()-l.heardNS.Load())
		if left <= 0 {
			l.drop(fmt.Errorf("the world was silent for %v", limit))
		}
		if !sleep(l.ctx, max(left, time.Millisecond)) {
			return
		}
	}
}
