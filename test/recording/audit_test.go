package recording

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/internal/auditlog"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

func partOf(instance *rig.Instance, session *client.Session, part int) string {
	return filepath.Join(instance.Dir.Audit(), auditlog.FileName(session.ID(), part))
}

func awaitFile(t *testing.T, path string) {
	t.Helper()
	rig.Eventually(t, path, func() bool { info, err := os.Stat(path); return err == nil && info.Size() > 0 })
}

func TestASummaryVouchesForTheFramesThatAPolicyGot(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "[audit]\nframes = \"summary\"\n", Args: []string{"--mode", "lockstep"}})
	ctx, session := rig.Context(t), instance.Connect(client.Options{})
	joints := rig.Must(session.Channel(ctx, "joints"))(t)
	const ticks = 100
	var hashed [][]byte
	for tick := 0; tick <= ticks; tick++ {
		var frame client.Frame
		rig.Check(t, joints.Read(ctx, &frame))
		sum, stamp := sha256.Sum256(frame.Payload), binary.LittleEndian.AppendUint64(nil, frame.Seq)
		hashed = append(hashed, append(binary.LittleEndian.AppendUint64(stamp, uint64(frame.MonoTimeNS)), sum[:]...))
		if tick < ticks {
			rig.Must(session.Tick(ctx, 1))(t)
		}
	}
	rig.Check(t, session.Close())
	rig.Check(t, instance.Stop())

	log := partOf(instance, session, 1)
	reader := rig.Must(auditlog.Open(log))(t)
	defer reader.Close()
	calls, runs := 0, 0
	for record, err := reader.Next(); err == nil; record, err = reader.Next() {
		var run auditlog.Run
		switch record.Kind {
		case auditlog.KindFrame:
			t.Fatal("a frame has a record of its own")
		case auditlog.KindMessage:
			calls += strings.Count(string(record.Body), `"method":"`+wire.MethodTick)
		case auditlog.KindRun:
			rig.Check(t, json.Unmarshal(record.Body, &run))
			hash := sha256.New()
			for _, frame := range hashed[:run.Frames] {
				hash.Write(frame)
			}
			if hashed, runs = hashed[run.Frames:], runs+1; hex.EncodeToString(hash.Sum(nil)) != run.SHA256 {
				t.Errorf("the hash of %+v is not that of its frames", run)
			}
		}
	}
	if calls != ticks || len(hashed) > 0 || runs > ticks/2 {
		t.Errorf("%d calls and %d runs, which leave %d frames out", calls, runs, len(hashed))
	}
	if report := instance.Run("audit", "verify", log); !strings.Contains(report, "101 frames") || !strings.Contains(report, "summary:") {
		t.Error(report)
	}
}

func TestASummaryRefusesPayloads(t *testing.T) {
	file := filepath.Join(t.TempDir(), "robot.toml")
	rig.Check(t, os.WriteFile(file, []byte(rig.Robot(t)+"[audit]\nframes = \"summary\"\npayloads = true\n"), 0o600))
	if output, err := new(rig.Instance).Command(rig.Binary(t), "check", file).CombinedOutput(); err == nil || !strings.Contains(string(output), "cannot go with payloads") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestVerifyFailsALogThatLacksAPart(t *testing.T) {
	// Parts last for about a second.
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant + "[audit]\nretention_days = 0.0001\n"})
	session, copies := instance.Connect(client.Options{}), t.TempDir()
	for _, part := range []int{1, 3} {
		path := partOf(instance, session, part)
		awaitFile(t, path)
		rig.Check(t, os.Link(path, filepath.Join(copies, filepath.Base(path))))
	}
	output, err := instance.Command(rig.Binary(t), "audit", "verify", filepath.Join(copies, session.ID()+".jsonl")).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "a part is missing") || !strings.Contains(string(output), "part000002") {
		t.Errorf("%v: %s", err, output)
	}
}

func TestALogThatIsRemovedUnderItsSessionIsReported(t *testing.T) {
	instance := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant})
	session := instance.Connect(client.Options{})
	removals := []func(string) error{
		os.Remove,
		func(path string) error { return os.Rename(filepath.Dir(path), filepath.Dir(path)+".old") },
		func(path string) error { return os.Truncate(path, 0) },
	}
	for i, remove := range removals {
		awaitFile(t, partOf(instance, session, i+1))
		rig.Check(t, remove(partOf(instance, session, i+1)))
		next := partOf(instance, session, i+2)
		awaitFile(t, next)
		rig.Eventually(t, "verify to tell", func() bool { return strings.Contains(instance.Run("audit", "verify", next), "1 part(s) were deleted") })
	}
	if status := instance.Run("status"); !strings.Contains(status, "the audit log has lost") || !instance.Output.Has("was deleted, moved or cut") {
		t.Error(status)
	}
}
