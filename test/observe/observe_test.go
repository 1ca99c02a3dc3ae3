// Package observe tests what readers of channels get from the real binary, and what its audit log keeps.
package observe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/internal/status"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// patient lets a session that sends no heartbeat outlast the test.
const patient = "[safety]\nlease_ms = 5000\nservo_hang_ms = 30000\nheartbeat_ms = 30000\n"

func observing(channel string) wire.SessionOpen {
	return wire.SessionOpen{Mode: wire.Streaming, Subscribe: []wire.Subscription{{Channel: channel}}}
}

func TestThirtyTwoObserversShareEachCaptureAndEncoding(t *testing.T) {
	t.Parallel()
	const observers, framesEach, rateHz = 32, 10, 30
	began := time.Now()
	instance, ctx := rig.Start(t, rig.Options{Config: rig.Robot(t) + patient}), rig.Context(t)
	var channels []*client.Channel
	for i := range observers {
		session := instance.Connect(client.Options{Observer: true, Binding: []string{"shm", "ws", "grpc", "inline"}[i%4]})
		channels = append(channels, rig.Must(session.Channel(ctx, "camera_jpeg"))(t))
	}
	var frame client.Frame
	for range framesEach {
		for _, channel := range channels {
			rig.Check(t, channel.Read(ctx, &frame))
			frame.Release()
		}
	}
	camera := rig.Must(status.Fetch(ctx, instance.Dir))(t).Cameras[0]
	pictures := uint64(time.Since(began).Seconds()*rateHz) + 1
	t.Logf("%d frames read, from %d captures and %d encodings", observers*framesEach, camera.Captures, camera.Conversions)
	// The counters are not read at one instant, so the second may be a picture ahead.
	if camera.Captures > pictures || camera.Conversions > camera.Captures+1 || camera.Conversions < framesEach-1 {
		t.Errorf("%+v, in the time of %d pictures", camera, pictures)
	}
}

// readFrame skips the control messages before the next frame.
func readFrame(t *testing.T, conn *websocket.Conn) (frame wire.Frame) {
	for {
		kind, data, err := conn.Read(rig.Context(t))
		rig.Check(t, err)
		if kind == websocket.MessageBinary {
			rig.Check(t, wire.DecodeFrame(data, &frame))
			return frame
		}
		var message wire.Message
		if rig.Check(t, json.Unmarshal(data, &message)); message.Method == "obs.frame" {
			rig.Check(t, wire.DecodeInlineFrame(message.Params, &frame))
			return frame
		}
	}
}

func TestAReaderIsBackOnFreshFramesAfterFiveSeconds(t *testing.T) {
	t.Parallel()
	const stall = 5 * time.Second
	fullSize := rig.Robot(t, "width = 640", "width = 640", "height = 480", "height = 480")
	instance := rig.Start(t, rig.Options{Config: fullSize + patient})
	type reader struct {
		name     string
		conn     *websocket.Conn
		beforeNS int64
	}
	var readers []reader
	for _, binding := range []string{"ws", "inline"} {
		for _, channel := range []string{"joints", "camera"} {
			raw := instance.Raw(observing(channel))
			conn := raw.Conn
			if binding == "ws" {
				stream, _, err := rig.Dial(t, raw.Endpoint(binding).URL, raw.Ready.SessionToken)
				rig.Check(t, err)
				conn = stream
			}
			readFrame(t, conn) // the first may be older than the session
			readers = append(readers, reader{channel + " on " + binding, conn, readFrame(t, conn).MonoTimeNS})
		}
	}
	time.Sleep(stall)
	for _, r := range readers {
		old := 0
		for readFrame(t, r.conn).MonoTimeNS < r.beforeNS+int64(stall*4/5) {
			old++
		}
		if t.Logf("%s: %d old frames", r.name, old); old > 2 {
			t.Errorf("%s had %d old frames queued", r.name, old)
		}
	}
}

func verify(t *testing.T, instance *rig.Instance, path string) (report auditlog.Report) {
	rig.Check(t, json.Unmarshal([]byte(instance.Run("audit", "verify", "--json", path)), &report))
	return report
}

func TestTheLogOfAKilledRuntimeVerifies(t *testing.T) {
	t.Parallel()
	options := rig.Options{Config: rig.Robot(t) + patient + "[audit]\npayloads = true\n"}
	instance := rig.Start(t, options)
	session := instance.Connect(client.Options{Subscribe: []string{"joints", "camera"}})
	path := filepath.Join(instance.Dir.Audit(), session.ID()+auditlog.Extension)
	var seen auditlog.Report
	rig.Eventually(t, "frames in the log", func() bool {
		report, err := auditlog.Verify(path)
		if err == nil {
			seen = report
		}
		return seen.Frames > 100
	})
	instance.Signal(syscall.SIGKILL)
	cut := verify(t, instance, path)
	if !cut.Intact || cut.Ended || cut.Records < seen.Records {
		t.Errorf("after %d records were seen, the log is %+v", seen.Records, cut)
	}

	_ = instance.Wait() // it was killed
	options.Dir = instance.Dir
	if later := verify(t, rig.Start(t, options), path); later.LastHash != cut.LastHash {
		t.Errorf("the next instance changed the log to %+v", later)
	}
}

func TestRefusedMessagesAreLoggedAndNotReplayed(t *testing.T) {
	t.Parallel()
	config := rig.Robot(t) + patient + "[audit]\npayloads = true\n"
	instance := rig.Start(t, rig.Options{Config: config, Args: []string{"--mode", "lockstep"}})
	open := observing("proprio")
	open.Mode, open.Embodiment = wire.Lockstep, "arm_01"
	raw := instance.Raw(open)
	for _, message := range []string{
		`not JSON`,
		`{"jsonrpc":"2.0","id":[],"method":"session.close"}`,
		`{"jsonrpc":"2.0","method":"session.close"}`,
	} {
		rig.Check(t, raw.Write(rig.Context(t), websocket.MessageText, []byte(message)))
	}
	rig.Check(t, raw.Call(wire.MethodTick, map[string]int{"expected_tick": 0, "count": 1}, nil))
	rig.Check(t, raw.Call(wire.MethodSessionClose, struct{}{}, nil))
	path := filepath.Join(instance.Dir.Audit(), raw.Ready.SessionID+auditlog.Extension)
	rig.Eventually(t, "the log's end", func() bool { report, err := auditlog.Verify(path); return err == nil && report.Ended })
	if log := string(rig.Must(os.ReadFile(path))(t)); !strings.Contains(log, `"kind":"unparsed"`) || !strings.Contains(log, `"id":[]`) {
		t.Error("the log lacks the refused messages")
	}
	robot := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(robot, []byte(config), 0o600))
	instance.Run("replay", path, robot)
}
