package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/actions"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/executor"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// auditPeriod is well inside the 50 ms for which the hub waits for a frame's record.
	auditPeriod = 20 * time.Millisecond
	// writerLinger keeps a departed agent's name until the servo's last records of it are read.
	writerLinger = 10 * auditPeriod
)

// fastPath joins one servo process to the hub: its topics, its command channels and its audit ring.
type fastPath struct {
	servo       servoProcess
	streamEpoch streamEpoch
	joints      map[motion.Group][]stateSource
	// writers maps the servo's number for an agent's slot to its writer.
	writers sync.Map
	// lastAudited is the seq of the last state read from the ring.
	lastAudited uint64
}

// streamEpoch is the one method of the executor that other goroutines may call.
type streamEpoch func(embodiment, sessionID, channel string) (_ executor.Stream, running bool)

// stateSource has the first so many bytes of each full state.
type stateSource struct {
	*fanout.Source
	bytes int
}

type writer struct {
	*fanout.Session
	channel string
}

func (g *Gateway) startFastPath(arm int, epoch streamEpoch) error {
	f := &fastPath{servo: g.processes[arm], streamEpoch: epoch, joints: map[motion.Group][]stateSource{}}
	for _, group := range g.catalog.Groups {
		if group.Arm.Index != arm {
			continue
		}
		for _, state := range g.packedStates(group) {
			source, err := g.hub.AddTopic(state.SourceConfig, f.servo.Joints(group.Index, state.full))
			if err != nil {
				return err
			}
			f.joints[group.Index] = append(f.joints[group.Index], stateSource{source, state.MaxPayloadBytes})
		}
		for _, row := range group.Actions {
			if row.Channel != nil {
				g.hub.AddCommand(f.command(group, row.Channel))
			}
		}
	}
	g.background(f.audit)
	return nil
}

func (f *fastPath) command(group *catalog.Group, channel *actions.Channel) fanout.CommandConfig {
	name := group.Name(channel.Name)
	command := fanout.CommandConfig{Name: name, Class: channel.Class, MaxPayloadBytes: channel.MaxBytes(len(group.Rest))}
	command.Put = func(session *fanout.Session, frame *wire.Frame) error {
		stream, running := f.streamEpoch(group.ID, session.ID(), name)
		if !running {
			return nil // audited, and discarded (AWP-CMD-003)
		}
		values, _ := channel.Decode(stream.Control, len(group.Rest), frame.Payload) // with none, the servo refuses it, and counts it with the others
		f.servo.Put(stream.Epoch, &motion.Setpoint{Group: group.Index, Seq: frame.Seq, SessionNS: frame.MonoTimeNS, Values: values})
		return nil
	}
	if channel.Direct {
		command.AddWriter = func(session *fanout.Session, port topic.Port) (func(), error) {
			return f.addWriter(writer{session, name}, port)
		}
	}
	return command
}

func (f *fastPath) addWriter(w writer, port topic.Port) (remove func(), err error) {
	id, unmap, err := f.servo.AddWriter(executor.StreamSource(w.ID(), w.channel), port)
	if err != nil {
		return nil, err
	}
	f.writers.Store(id, w)
	return func() {
		unmap()
		time.AfterFunc(writerLinger, func() { f.writers.Delete(id) })
	}, nil
}

func (f *fastPath) audit(ctx context.Context) {
	ticker := time.NewTicker(auditPeriod)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		f.servo.ReadAudit(f.record)
	}
}

func (f *fastPath) record(record *shared.Record) {
	if record.Kind == shared.StateRecord {
		// Each tick whose state the full ring refused may have taken a setpoint too.
		if record.Seq > f.lastAudited+1 && f.lastAudited > 0 {
			for _, w := range f.writers.Range {
				w.(writer).AuditLost(record.Seq - f.lastAudited - 1)
			}
		}
		f.lastAudited = record.Seq
		for _, joints := range f.joints[record.Group] {
			joints.AuditDirect(record.Seq, record.TimeNS, record.TimeNS, record.Payload[:joints.bytes])
		}
	} else if w, direct := f.writers.Load(record.Port); direct {
		frame := wire.Frame{Flags: wire.Keyframe, Seq: record.Seq, MonoTimeNS: record.SessionNS, Payload: record.Payload}
		w.(writer).AuditCommand(w.(writer).channel, &frame, record.TimeNS, record.Verdict.String())
	}
}
