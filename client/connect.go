package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/wire"
)

const (
	// connectTimeout bounds each step of connecting, for a world that accepts and then says nothing.
	connectTimeout = 15 * time.Second
	retryInterval  = 100 * time.Millisecond
	// firstExchanges gives the clock estimate a choice of samples from the start (AWP-CLK-008).
	firstExchanges = 4
)

// Connect opens a session. The context bounds the connecting, not the session, which lasts until Close.
func Connect(ctx context.Context, options Options) (*Session, error) {
	address, err := options.locate()
	if err != nil {
		return nil, err
	}
	if _, known := streamBindings[options.Binding]; !known && !oneOf(options.Binding, "", inline) {
		return nil, fmt.Errorf("this client has no binding %q", options.Binding)
	}
	s := newSession(options, address)
	l, manifest, err := s.initialize(ctx)
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", address.name, err)
	}
	if err = s.adopt(manifest); err == nil {
		err = s.open(ctx, l)
	}
	if err != nil {
		l.drop(err)
		s.end(err)
		return nil, err
	}
	s.publish(l)
	attached := make(chan error, 1)
	go s.maintain(l, attached)
	select {
	case err = <-attached:
	case <-ctx.Done():
		err = ctx.Err()
	}
	for i := 0; i < firstExchanges && err == nil; i++ {
		_, err = s.Ping(ctx)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) initialize(ctx context.Context) (*link, json.RawMessage, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	t, err := s.address.dial(ctx)
	if err != nil {
		return nil, nil, err
	}
	l := newLink(t, s.notified)
	manifest, err := l.call(ctx, wire.MethodInitialize, wire.AgentManifest{
		ProtocolVersions:   []string{wire.ProtocolVersion},
		Agent:              wire.Identity{Name: cmp.Or(s.options.Name, filepath.Base(os.Args[0])), Version: "0.1", Vendor: "awp-edge Go client"},
		ConsumesModalities: s.options.modalities(),
	}, nil)
	if err != nil {
		l.drop(err)
		return nil, nil, err
	}
	return l, manifest, nil
}

// adopt checks the manifest, and the options against it.
func (s *Session) adopt(manifest json.RawMessage) (err error) {
	if s.manifest, err = parseManifest(manifest); err != nil {
		return err
	}
	s.lockstep = s.manifest.TimeModels[0] == wire.Lockstep
	s.embodiments = s.options.Embodiments
	switch {
	case s.options.Observer && len(s.embodiments) > 0:
		return errors.New("an observer binds no embodiment")
	case !s.options.Observer && len(s.embodiments) == 0:
		s.embodiments = []string{s.manifest.Embodiments[0].ID}
	}
	for _, id := range s.embodiments {
		if _, err := s.findEmbodiment(id); err != nil {
			return err
		}
	}
	for _, name := range s.options.Subscribe {
		if err := s.checkReadable(name); err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) checkReadable(name string) error {
	declared, err := findChannel(s.manifest.ObservationChannels, name)
	if err == nil && !slices.Contains(s.options.modalities(), declared.Modality) {
		return fmt.Errorf("channel %s needs %q in Options.Modalities", name, declared.Modality)
	}
	return err
}

// open waits out another session's hold on the embodiment.
func (s *Session) open(ctx context.Context, l *link) error {
	request := s.options.sessionOpen(s.manifest, s.embodiments)
	patience := cmp.Or(s.options.Patience, defaultPatience)
	deadline := time.Now().Add(patience)
	for first := true; ; first = false {
		attempt, cancel := context.WithTimeout(ctx, connectTimeout)
		_, err := l.call(attempt, wire.MethodSessionOpen, request, taking(s.takeReady))
		cancel()
		var refusal *wire.Error
		if !errors.As(err, &refusal) || refusal.Code != wire.CodeEmbodimentUnavailable || !refusal.Data.Retryable {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w; stop the policy that holds it, or connect as an observer", err)
		}
		if first {
			s.log.Info().Strs("embodiments", s.embodiments).Str("world", refusal.Data.Detail).
				Msgf("another session holds the robot; waiting up to %v, since a dead policy keeps it until its reconnect window ends", patience)
		}
		if !sleep(ctx, retryInterval) {
			return fmt.Errorf("%w while waiting: %w", ctx.Err(), err)
		}
	}
}

func (s *Session) takeReady(ready *wire.SessionReady) error {
	if ready.SessionToken == "" || ready.HeartbeatIntervalMS <= 0 {
		return errors.New("the world's session.ready lacks session_token or heartbeat_interval_ms")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = *ready
	if ready.Tick != nil {
		s.tick = *ready.Tick
	}
	s.grantLocked(ready.Granted.Channels)
	return nil
}

// maintain keeps the session on a live connection until it ends.
// It reports the outcome of the first attachment of a stream.
func (s *Session) maintain(l *link, attached chan<- error) {
	for {
		current := l
		unhook := context.AfterFunc(s.ctx, func() { current.drop(context.Cause(s.ctx)) })
		go s.beat(l)
		go s.watchSilence(l)
		err := s.attach(l.ctx)
		if l.ctx.Err() != nil && attached != nil {
			err = context.Cause(l.ctx)
		}
		if attached != nil {
			attached <- err
			attached = nil
		} else if err != nil && l.ctx.Err() == nil {
			s.end(err)
		}
		s.keepAttached(l)
		unhook()
		lost := context.Cause(l.ctx)
		if s.ctx.Err() != nil || s.closing.Load() || !s.address.resumable || errors.Is(lost, errIntegerRange) {
			s.end(lost)
			return
		}
		s.log.Warn().Err(lost).Msg("resuming the session")
		next, err := s.resumeWithinWindow()
		if err != nil {
			s.end(fmt.Errorf("%v, and the session could not be resumed: %w", lost, err))
			return
		}
		s.log.Info().Msg("resumed the session")
		l = next
		s.publish(l)
	}
}

func (s *Session) resumeWithinWindow() (*link, error) {
	ctx, cancel := context.WithTimeout(s.ctx, max(time.Second, milliseconds(s.readyNow().ReconnectWindowMS)))
	defer cancel()
	var reason error
	for {
		l, err := s.resume(ctx)
		if err == nil || errors.Is(err, ErrUnauthorized) || errors.Is(err, errIntegerRange) ||
			oneOf(wire.CodeOf(err), wire.CodeSessionUnknown, wire.CodeSessionExpired) {
			return l, err
		}
		if reason == nil || ctx.Err() == nil {
			reason = err
		}
		if !sleep(ctx, retryInterval) {
			return nil, reason
		}
	}
}

// resume returns after the replay, so that nobody resubmits an action that it reports (AWP-AGT-007).
func (s *Session) resume(ctx context.Context) (*link, error) {
	l, _, err := s.initialize(ctx)
	if err != nil {
		return nil, err
	}
	request := wire.SessionResume{SessionToken: s.readyNow().SessionToken, LastStatusSeq: s.lastStatusSeq()}
	if _, err = l.call(ctx, wire.MethodSessionResume, request, taking(s.takeReady)); err == nil {
		replaying, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.ctx, cancel)()
		err = s.until(replaying, func() bool {
			return s.ready.ReplayToStatusSeq == nil || s.statuses.last >= *s.ready.ReplayToStatusSeq
		})
	}
	if err != nil {
		l.drop(err)
		return nil, err
	}
	return l, nil
}

func milliseconds(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
