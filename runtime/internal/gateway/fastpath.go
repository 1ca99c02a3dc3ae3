package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/awp-edge/awp-edge/internal/packed"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/catalog"
	"github.com/awp-edge/awp-edge/runtime/internal/executor"
	"github.com/awp-edge/awp-edge/runtime/internal/fanout"
	"github.com/awp-edge/awp-edge/runtime/internal/motion"
	"github.com/awp-edge/awp-edge/runtime/internal/servo"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	// auditPeriod is well inside the 50 ms for which the hub waits for a frame's record.
	auditPeriod = 20 * time.Millisecond
	// writerLinger keeps a departed agent's name until the servo's last records of it are read.
	writerLinger = 10 * auditPeriod
	// setpointMaxBytes bounds the JSON that an inline setpoint makes the control thread parse.
	setpointMaxBytes = 4096
)

// fastPath joins one servo process to the hub: its joints topic, its command channels and its audit ring.
type fastPath struct {
	arm      *catalog.Arm
	index    int
	servo    *servo.Servo
	executor *executor.Executor
	joints   *fanout.Source
	// writers maps the servo's number for an agent's slot to its *fanout.Session.
	writers sync.Map
	// lastAudited is the seq of the last state read from the ring.
	lastAudited uint64
}

func (g *Gateway) startFastPath(index int) (err error) {
	arm := g.catalog.Arms[index]
	f := &fastPath{arm: arm, index: index, servo: g.processes[index], executor: g.executor}
	joints := g.sourceConfig(arm.Name(catalog.Joints), packed.StateBytes(arm.Limits.ArmJoints))
	if f.joints, err = g.hub.AddTopic(joints, f.servo.Joints()); err != nil {
		return err
	}
	g.hub.AddCommand(f.command(catalog.ServoJSON, setpointMaxBytes, decodeJSONSetpoint))
	direct := f.command(catalog.ServoPacked, packed.SetpointBytes(arm.Limits.ArmJoints), packed.DecodeSetpoint)
	direct.AddWriter = f.addWriter
	g.hub.AddCommand(direct)
	g.background(f.audit)
	return nil
}

func (f *fastPath) command(plainName string, maxBytes int, decode func(positions []float64, payload []byte) error) fanout.CommandConfig {
	name := f.arm.Name(plainName)
	put := func(session *fanout.Session, frame *wire.Frame) error {
		epoch, running := f.executor.StreamEpoch(f.index, session.ID(), name)
		if !running {
			return nil // audited, and discarded (AWP-CMD-003)
		}
		var storage [packed.MaxJoints]float64
		positions := storage[:f.arm.Limits.ArmJoints]
		if decode(positions, frame.Payload) != nil {
			positions = nil // the servo refuses it, and counts it with the others
		}
		f.servo.Put(epoch, &motion.Setpoint{Group: motion.ArmGroup, Seq: frame.Seq, SessionNS: frame.MonoTimeNS, Positions: positions})
		return nil
	}
	return fanout.CommandConfig{Name: name, Class: wire.LatestWins, MaxPayloadBytes: maxBytes, Put: put}
}

func (f *fastPath) addWriter(session *fanout.Session, port topic.Port) (remove func(), err error) {
	id, unmap, err := f.servo.AddWriter(executor.StreamSource(session.ID(), f.arm.Name(catalog.ServoPacked)), port)
	if err != nil {
		return nil, err
	}
	f.writers.Store(id, session)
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

func (f *fastPath) record(record *servo.Record) {
	if record.Kind == servo.StateRecord {
		// Each tick whose state the full ring refused may have taken a setpoint too.
		if lost := record.Seq - f.lastAudited - 1; lost > 0 && f.lastAudited > 0 {
			for _, session := range f.writers.Range {
				session.(*fanout.Session).AuditLost(lost)
			}
		}
		f.lastAudited = record.Seq
		f.joints.AuditDirect(record.Seq, record.TimeNS, record.TimeNS, record.Payload)
	} else if session, direct := f.writers.Load(record.Port); direct {
		frame := wire.Frame{Flags: wire.Keyframe, Seq: record.Seq, MonoTimeNS: record.SessionNS, Payload: record.Payload}
		session.(*fanout.Session).AuditCommand(f.arm.Name(catalog.ServoPacked), &frame, record.TimeNS, record.Verdict.String())
	}
}
