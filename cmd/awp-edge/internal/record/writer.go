package record

import (
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/mcap"
	"github.com/awp-edge/awp-edge/internal/recording"
	"github.com/awp-edge/awp-edge/wire"
)

const (
	commitInterval = time.Second
	maxChunkBytes  = 4 << 20
	gapTopic       = "control/gap"
)

// writer's pending report becomes the written one with each commit.
type writer struct {
	out              *mcap.Writer
	channels         map[string]uint16
	started          time.Time
	pending, written Report
	progress         func(*Report)
}

func newWriter(out *mcap.Writer, progress func(*Report)) *writer {
	pending := Report{Messages: map[string]uint64{}, Dropped: map[string]uint64{}}
	return &writer{out: out, channels: map[string]uint16{}, started: time.Now(), pending: pending, progress: progress}
}

func (w *writer) run(jobs <-chan *job, spare chan<- *job) error {
	ticker := time.NewTicker(commitInterval)
	defer ticker.Stop()
	err := w.commit()
	w.progress(&w.written)
	for err == nil {
		select {
		case <-ticker.C:
			// A long, quiet recording would be mostly rewriting, so only an episode's end is worth it.
			if w.out.PendingBytes() >= w.out.IndexBytes()/16 || w.pending.Episodes > w.written.Episodes {
				err = w.commit()
			}
			w.progress(&w.written)
		case j, more := <-jobs:
			if !more {
				return w.commit()
			}
			<-j.encoded
			w.take(j)
			j.recycle(spare)
			if w.out.PendingBytes() >= maxChunkBytes {
				err = w.commit()
			}
		}
	}
	return err
}

func (j *job) recycle(spare chan<- *job) {
	const maxKeptBytes = 4 << 10
	if j.err == nil && cap(j.messages[0]) <= maxKeptBytes {
		select {
		case spare <- j:
		default:
		}
	}
}

func (w *writer) take(j *job) {
	if j.err != nil {
		j.Lost = 1
	}
	if name := "/" + j.topics[0].name; j.Lost > 0 {
		w.pending.Dropped[name] += j.Lost
		w.add(&topic{name: gapTopic, schema: jsonSchema}, j.TimeNS, fmt.Appendf(nil, `{"topic":%q,"lost_records":%d}`, name, j.Lost))
		return
	}
	for i := range j.topics {
		w.add(&j.topics[i], j.TimeNS, j.messages[i])
	}
	var mark wire.Episode
	if j.Track == recording.Episodes && json.Unmarshal(j.messages[0], &mark) == nil && mark.Outcome != "" {
		w.pending.Episodes++
	}
}

func (w *writer) add(t *topic, timeNS int64, message []byte) {
	name := "/" + t.name
	id, known := w.channels[name]
	if !known {
		id = w.out.AddChannel(name, t.schema)
		w.channels[name] = id
	}
	w.out.Add(id, uint64(timeNS), message)
	w.pending.Messages[name]++
}

func (w *writer) commit() error {
	if err := w.out.Commit(); err != nil {
		return err
	}
	p := &w.pending
	w.written = Report{time.Since(w.started).Seconds(), w.out.Size(), p.Episodes, maps.Clone(p.Messages), maps.Clone(p.Dropped)}
	return nil
}
