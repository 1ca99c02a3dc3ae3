package protocol

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

var arm = wire.SessionOpen{Mode: wire.Streaming, Embodiment: "arm_01"}

func logPath(instance *rig.Instance, raw *rig.Raw) string {
	return filepath.Join(instance.Dir.Audit(), raw.Ready.SessionID+auditlog.Extension)
}

// closeAndRead returns the session's whole audit log.
func closeAndRead(t *testing.T, instance *rig.Instance, raw *rig.Raw) (text string, report auditlog.Report) {
	rig.Check(t, raw.Call(wire.MethodSessionClose, struct{}{}, nil))
	rig.Eventually(t, "the log's end", func() bool {
		report, _ = auditlog.Verify(logPath(instance, raw))
		return report.Ended
	})
	return string(rig.Must(os.ReadFile(logPath(instance, raw)))(t)), report
}

func TestTokenInAURLIsRefusedUnderAnyName(t *testing.T) {
	instance := start(t, wire.Streaming, "")
	raw := instance.Raw(arm)
	session := raw.Ready.SessionToken
	for url, token := range map[string]string{instance.URL: instance.Token(), raw.Endpoint("ws").URL: session, raw.Endpoint("webrtc").Signaling: session} {
		for _, query := range []string{"?k=" + session, "?" + instance.Token(), "?k=%73" + session[1:]} {
			if _, response, _ := rig.Dial(t, url+query, token); response.StatusCode != http.StatusBadRequest {
				t.Errorf("%s%s: %s", url, query, response.Status)
			}
		}
		_, _, err := rig.Dial(t, url+"?k=harmless", token)
		rig.Check(t, err)
	}
}

func TestRedactedValuesAreNotEchoedIntoTheLog(t *testing.T) {
	instance := start(t, wire.Streaming, "[audit]\nredact_paths = [\"/note\", \"/params/pose\", \"/reason\"]\n")
	raw, operator := instance.Raw(arm), instance.RawAs(rig.Must(instance.Dir.ReadToken(instance.Dir.OperatorToken()))(t))
	refused := raw.Call(wire.MethodSubmit, wire.Submit{
		ActionID: "a", Type: "move_to_pose", Params: json.RawMessage(`{"pose":{"frame":"base","p_m":[0,0,0],"q":[0,0,0,1],"private":1}}`),
	}, nil)
	rig.Check(t, raw.Call(wire.MethodSubmit, wire.Submit{ActionID: "b", Type: "park", Params: json.RawMessage(`{}`)}, nil))
	var request wire.Message
	for request.Method != "safety.approval_requested" {
		rig.Check(t, wsjson.Read(rig.Context(t), operator.Conn, &request))
	}
	var pending wire.ApprovalResponse
	rig.Check(t, json.Unmarshal(request.Params, &pending))
	rig.Check(t, operator.Call(wire.MethodApprovalRespond, wire.ApprovalResponse{ApprovalID: pending.ApprovalID, Decision: "deny", Note: "private"}, nil))
	var status wire.ActionStatus
	rig.Check(t, raw.Call(wire.MethodActionStatus, wire.ActionRef{ActionID: "b"}, &status))
	rig.Check(t, raw.Call(wire.VendorPrefix+"estop", map[string]string{"reason": "private"}, nil))
	if status.Detail != "private" || !strings.Contains(refusal(t, refused, wire.CodeParamsInvalid).Data.Detail, "private") {
		t.Errorf("the wire is redacted: %q, %v", status.Detail, refused)
	}
	text, _ := closeAndRead(t, instance, raw)
	for line := range strings.Lines(text) {
		if strings.Contains(line, "private") {
			t.Error(line)
		}
	}
}

func TestOnlyALogWithASnapshotIsAReplayBundle(t *testing.T) {
	for mode, class := range map[wire.TimeModel]string{wire.Streaming: auditlog.ClassAuditRecord, wire.Lockstep: auditlog.ClassReplayBundle} {
		t.Run(string(mode), func(t *testing.T) {
			instance := start(t, mode, "[audit]\npayloads = true\n")
			raw := instance.Raw(wire.SessionOpen{Mode: mode, Subscribe: reading("proprio")})
			nextInline(t, raw, raw.ChannelID("proprio"))
			if text, report := closeAndRead(t, instance, raw); report.Class != class || !strings.Contains(text, "payload_b64") {
				t.Errorf("%+v", report)
			}
		})
	}
}

func TestStrayFramesAreLoggedWithinABound(t *testing.T) {
	instance := start(t, wire.Streaming, "")
	raw, frame := instance.Raw(arm), wire.Frame{ChannelID: 999, Flags: wire.Keyframe, Payload: []byte("x")}
	stream, _, err := rig.Dial(t, raw.Endpoint("ws").URL, raw.Ready.SessionToken)
	rig.Check(t, err)
	rig.Check(t, stream.Write(t.Context(), websocket.MessageBinary, wire.AppendFrame(nil, &frame)))
	rig.Eventually(t, "the stream's frame in the log", func() bool {
		text, _ := os.ReadFile(logPath(instance, raw))
		return strings.Contains(string(text), `"binding":"ws","channel_id":999`)
	})
	for range 1100 {
		rig.Check(t, raw.Write(t.Context(), websocket.MessageText, wire.AppendInlineFrame(nil, wire.MethodCmdFrame, &frame)))
	}
	text, report := closeAndRead(t, instance, raw)
	if logged := strings.Count(text, `"verdict":"not_granted"`); logged != 1000 || report.LostRecords != 101 {
		t.Errorf("%d logged: %+v", logged, report)
	}
}

func TestOnlyAnOperatorLearnsWhoHoldsAnArm(t *testing.T) {
	instance := start(t, wire.Streaming, "")
	instance.Raw(arm)
	for token, named := range map[string]bool{instance.Token(): false, rig.Must(instance.Dir.ReadToken(instance.Dir.OperatorToken()))(t): true} {
		detail := refusal(t, instance.RawAs(token).Call(wire.MethodSessionOpen, arm, nil), wire.CodeEmbodimentUnavailable).Data.Detail
		if strings.Contains(detail, "raw") != named {
			t.Error(detail)
		}
	}
}
