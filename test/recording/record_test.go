package recording

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/awp-edge/awp-edge/client"
	"github.com/awp-edge/awp-edge/test/internal/rig"
	"github.com/awp-edge/awp-edge/wire"
)

// The Python package's tests read recordings whole, with the mcap package.
func TestAGoPolicyMarksAnEpisode(t *testing.T) {
	instance, file := rig.Start(t, rig.Options{Config: rig.Robot(t) + rig.Tolerant}), filepath.Join(t.TempDir(), "run.mcap")
	recorder := rig.Spawn(t, instance.Command(rig.Binary(t), "record", file))
	rig.Eventually(t, "the recorder to start", func() bool { return recorder.Output.Has("recording:") })
	session := instance.Connect(client.Options{})
	if !rig.Must(session.StartEpisode(rig.Context(t), "wave"))(t) || !rig.Must(session.EndEpisode(rig.Context(t), wire.OutcomeSuccess))(t) {
		t.Error("a mark was not recorded")
	}
	rig.Check(t, recorder.Stop())
	content := string(rig.Must(os.ReadFile(file))(t))
	if !strings.Contains(content, `{"task":"wave","session":`) || !recorder.Output.Has("1 episodes, 0 dropped") {
		t.Error("the recording lacks the episode")
	}
}

func TestTheBenchmarkRecords(t *testing.T) {
	output, err := new(rig.Instance).Command(rig.Binary(t), "bench", "record-long", "--duration", "500ms").CombinedOutput()
	if err != nil || !regexp.MustCompile(`with [1-9]\d* states`).Match(output) || !strings.Contains(string(output), "MB an hour") {
		t.Errorf("%v: %s", err, output)
	}
}
