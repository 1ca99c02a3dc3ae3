package fanout

import (
	"bytes"
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/bindings/shm"
	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/internal/testenv"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/runtime/internal/audit"
	"github.com/awp-edge/awp-edge/runtime/internal/control"
	"github.com/awp-edge/awp-edge/wire"
)

var _ InlineSender = (*control.Conn)(nil)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened: " + what)
		}
	}
}

// rig is a hub with a real audit log and a real shm binding. Tests play the ws and inline senders.
type rig struct {
	*Hub
	t      testing.TB
	ctx    context.Context
	dir    string
	server *shm.Server

	eventsMu sync.Mutex
	seen     []Event
}

func newRig(t testing.TB, lockstep bool) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	r := &rig{t: t, ctx: ctx, dir: testenv.StateDir(t)}
	log := must(audit.Open(audit.Config{Dir: r.dir}))
	r.Hub = New(Config{
		Audit: log, Lockstep: lockstep,
		Bindings: []Binding{
			{Endpoint: func() wire.StreamEndpoint { return r.server.Endpoint() }},
			{Endpoint: func() wire.StreamEndpoint { return wire.StreamEndpoint{Binding: "ws"} }},
		},
		OnEvent: func(event Event) {
			r.eventsMu.Lock()
			defer r.eventsMu.Unlock()
			r.seen = append(r.seen, event)
		},
	})
	r.server = must(shm.Listen(filepath.Join(r.dir, "sock"), r.Hub))
	t.Cleanup(func() {
		cancel()
		_ = r.server.Close()
		r.Close()
		_ = log.Close(context.Background())
	})
	return r
}

type agent struct {
	*Session
	inline chan inlineFeed
}

type inlineFeed struct {
	bindings.Feed
	ctx  context.Context
	sent func(*wire.Frame)
}

func (a *agent) SendFeed(ctx context.Context, feed bindings.Feed, sent func(*wire.Frame)) error {
	a.inline <- inlineFeed{feed, ctx, sent}
	return nil
}

// open starts a session whose token is its id.
func (r *rig) open(id string, grants ...Grant) *agent {
	a := &agent{inline: make(chan inlineFeed, 16)}
	origin := rt.Now()
	if r.config.Lockstep {
		origin = 1000
	}
	a.Session = r.Open(SessionConfig{ID: id, ClockOriginNS: origin, Inline: a, Log: r.config.Audit.Begin(id, nil)})
	a.Endpoints(id, grants)
	for _, grant := range grants {
		check(a.Grant(grant))
	}
	return a
}

func (r *rig) attach(token string) (bindings.Attachment, bindings.Feed) {
	a := must(r.Attach("ws", token))
	return a, must(a.NextFeed(r.ctx))
}

func (r *rig) dial(token string, id uint16) (bindings.Conn, bindings.Receiver) {
	conn := must(shm.Dial(r.ctx, r.server.Endpoint(), bindings.DialOptions{SessionToken: token}))
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn, must(conn.Receiver(r.ctx, bindings.Channel{ID: id, Class: wire.LatestWins}))
}

// expect takes a frame and compares it. A seq of zero matches any.
func (r *rig) expect(feed bindings.Feed, payload string, seq uint64, resync bool) wire.Frame {
	r.t.Helper()
	var f wire.Frame
	check(feed.Next(r.ctx, &f))
	if !bytes.HasPrefix(f.Payload, []byte(payload)) || seq != 0 && f.Seq != seq || (f.Flags&wire.Resync != 0) != resync || f.Flags&wire.Keyframe == 0 || f.MonoTimeNS < 0 {
		r.t.Fatalf("got %.20q seq %d flags %b at %d, want %q seq %d resync %v", f.Payload, f.Seq, f.Flags, f.MonoTimeNS, payload, seq, resync)
	}
	return f
}

func (r *rig) awaitEvent(kind EventKind, sessionID string) {
	r.t.Helper()
	eventually(r.t, string(kind), func() bool {
		r.eventsMu.Lock()
		defer r.eventsMu.Unlock()
		return slices.ContainsFunc(r.seen, func(e Event) bool { return e.Kind == kind && e.SessionID == sessionID })
	})
}

// channel describes a session's first channel.
func (r *rig) channel(sessionID string) status.Channel {
	all := r.Stats()
	return all[slices.IndexFunc(all, func(s status.SessionFrames) bool { return s.ID == sessionID })].Channels[0]
}

// audited closes a session and reads its log.
func (r *rig) audited(a *agent) (frames []auditlog.Frame, report auditlog.Report) {
	a.Close()
	path := filepath.Join(r.dir, a.ID()+auditlog.Extension)
	eventually(r.t, "the log's end", func() bool {
		report, _ = auditlog.Verify(path)
		return report.Ended
	})
	reader := must(auditlog.Open(path))
	defer reader.Close()
	for record, err := reader.Next(); err == nil; record, err = reader.Next() {
		if record.Kind == auditlog.KindFrame {
			frames = append(frames, auditlog.Frame{})
			check(json.Unmarshal(record.Body, &frames[len(frames)-1]))
		}
	}
	return frames, report
}

func (r *rig) source(class wire.LossClass, rateHz float64) *Source {
	return r.AddSource(SourceConfig{Name: "c", Class: class, MaxPayloadBytes: 64, RateHz: rateHz, StaleAfter: time.Minute})
}

var channelC = Grant{ID: 1, Name: "c"}

func publish(source *Source, payloads ...string) {
	for _, payload := range payloads {
		check(source.Publish(rt.Now(), []byte(payload)))
	}
}
