package record

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/mcap"
	"github.com/awp-edge/awp-edge/internal/recording"
)

type nowhere struct{}

func (nowhere) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (nowhere) Truncate(int64) error                   { return nil }

// In lockstep nothing may follow the mark, however long the recorder runs on.
func TestAnEpisodesEndReachesALongFileWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, _ := mcap.Start(nowhere{}, "", "", nil)
		w := newWriter(out, func(*Report) {})
		marks := []topic{jsonTopic(recording.Episodes)}
		for range 600 {
			w.add(&marks[0], 0, []byte("{}"))
			_ = w.commit()
		}
		end := &job{Entry: recording.Entry{Track: recording.Episodes}, topics: marks, encoded: make(chan struct{})}
		end.messages[0] = []byte(`{"outcome":"success"}`)
		close(end.encoded)
		jobs := make(chan *job)
		defer close(jobs)
		go func() { _ = w.run(jobs, nil) }()
		jobs <- end
		time.Sleep(commitInterval)
		synctest.Wait()
		if w.written.Episodes != 1 {
			t.Error("a kill would lose the episode")
		}
	})
}
