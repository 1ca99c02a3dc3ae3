package replay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/runtime/internal/gateway"
	"github.com/awp-edge/awp-edge/wire"
)

// replayed are the calls that change what a session sees or what its actions do.
var replayed = []string{
	wire.MethodInitialize, wire.MethodSessionOpen, wire.MethodSessionClose, wire.MethodSubscribe, wire.MethodUnsubscribe,
	wire.MethodSubmit, wire.MethodCancel, wire.MethodTick, wire.MethodReset, wire.MethodRestore,
	wire.MethodApprovalRespond, wire.MethodEStop, wire.MethodEStopRelease,
}

// bundle is what a replay needs of a log. Payloads stay on disk.
type bundle struct {
	manifest json.RawMessage
	past     gateway.Past
	calls    []*call
	frames   []frame
	history  history
	closed   bool // by the agent, so that the log has every action's end
	// unanswered holds the calls by their ids.
	unanswered map[string]*call
	// last is the agent's latest message if that is a call, which an error with no id refuses.
	last *call
}

type call struct {
	wire.Message
	// refused calls changed nothing. approvalID is what a submission was answered with.
	refused    bool
	approvalID string
}

// frame identifies an observation apart from how it travelled.
type frame struct {
	channel string
	tick    uint64
	timeNS  int64
	sha256  string
}

func readBundle(path string) (*bundle, error) {
	reader, err := auditlog.Open(path)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	b := &bundle{past: gateway.Past{Snapshots: map[string][]byte{}}, history: history{}, unanswered: map[string]*call{}}
	for {
		record, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err == nil {
			err = b.add(&record)
		}
		if err != nil {
			return nil, err
		}
	}
	if b.past.Initial == nil {
		return nil, errors.New("the bundle has no initial state: only a session of `run --mode lockstep` can be replayed")
	}
	return b, nil
}

func (b *bundle) add(record *auditlog.Record) error {
	if record.Direction == auditlog.FromAgent {
		b.last = nil
	}
	switch record.Kind {
	case auditlog.KindHeader:
		return b.addHeader(record)
	case auditlog.KindGap:
		return errors.New("the bundle has a gap where records were lost, so it cannot be replayed")
	case auditlog.KindSnapshot:
		var snapshot auditlog.Snapshot
		err := json.Unmarshal(record.Body, &snapshot)
		if snapshot.Initial {
			b.past.Initial = snapshot.State
		} else {
			b.past.Snapshots[snapshot.Token] = snapshot.State
		}
		return err
	case auditlog.KindFrame:
		var f auditlog.Frame
		err := json.Unmarshal(record.Body, &f)
		if f.Tick != nil {
			b.frames = append(b.frames, frame{f.Channel, *f.Tick, f.MonoTimeNS, f.PayloadSHA256})
		}
		return err
	case auditlog.KindMessage:
		var message wire.Message
		if json.Unmarshal(record.Body, &message) == nil { // an agent's malformed message did nothing
			b.addMessage(record.Direction, message)
		}
	}
	return nil
}

func (b *bundle) addHeader(record *auditlog.Record) error {
	switch {
	case b.manifest != nil:
		return nil
	case record.Class != auditlog.ClassReplayBundle && record.Frames != auditlog.FramesWhole:
		return errors.New("this is a plain audit log: record with `payloads = true` in [audit] to make replay bundles")
	case record.Part != 1:
		return fmt.Errorf("this is part %d of a log: a replay starts from the first", record.Part)
	}
	return json.Unmarshal(record.Body, &struct{ Manifest *json.RawMessage }{&b.manifest})
}

func (b *bundle) addMessage(from auditlog.Direction, message wire.Message) {
	if from != auditlog.FromWorld {
		// A resumption initializes again, which a replay's one connection must not.
		again := message.Method == wire.MethodInitialize && len(b.calls) > 0
		heeded := message.ID != nil || message.Method == wire.MethodEStop
		if slices.Contains(replayed, message.Method) && heeded && !again {
			c := &call{Message: message}
			b.calls = append(b.calls, c)
			b.closed = b.closed || message.Method == wire.MethodSessionClose
			if from == auditlog.FromAgent {
				b.unanswered[string(message.ID)], b.last = c, c
			}
		}
		return
	}
	b.history.add(&message)
	if b.last != nil && message.Error != nil && string(message.ID) == "null" {
		message.ID = b.last.ID
	}
	if c := b.unanswered[string(message.ID)]; c != nil && message.Method == "" {
		delete(b.unanswered, string(message.ID))
		c.refused, c.approvalID = message.Error != nil, approvalID(message.Result)
	}
}

func approvalID(object json.RawMessage) string {
	var fields struct {
		ApprovalID string `json:"approval_id"`
	}
	_ = json.Unmarshal(object, &fields) // most have none
	return fields.ApprovalID
}
