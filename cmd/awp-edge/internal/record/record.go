// Package record writes what a running instance does to an MCAP file.
//
// One goroutine reads the gateway's entries and has them encoded, and another writes them in the same order.
// Neither drops anything. When they fall behind the gateway does, and tells how much.
package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/awp-edge/awp-edge/cmd/awp-edge/internal/mcap"
	"github.com/awp-edge/awp-edge/internal/recording"
	"github.com/awp-edge/awp-edge/internal/statedir"
	"github.com/awp-edge/awp-edge/internal/version"
)

const (
	// maxJobs lets the writer wait for one picture while the next few are encoded.
	maxJobs = 512
	// drainPatience bounds the wait for what the gateway still holds at the end.
	drainPatience = 30 * time.Second
)

// Options say what to record.
type Options struct {
	Dir  statedir.Dir
	Path string
	// Channels is empty for all but those that repeat joints_full.
	Channels []string
	// Raw keeps RGB pictures as they are. Otherwise they become JPEG of this Quality.
	Raw     bool
	Quality int
	// Duration is zero for no limit.
	Duration time.Duration
	// Progress is called at the start and about once a second.
	Progress func(*Report)
}

// Report counts what is in the file.
type Report struct {
	Seconds  float64           `json:"seconds"`
	Bytes    int64             `json:"bytes"`
	Episodes int               `json:"episodes"` // that have ended
	Messages map[string]uint64 `json:"messages"` // by topic
	Dropped  map[string]uint64 `json:"dropped"`  // by topic
}

// job is an entry on its way to the file.
type job struct {
	recording.Entry
	topics   []topic
	messages [2][]byte // one for each topic
	err      error
	encoded  chan struct{}
}

// Run records into a new file until ctx or the instance ends. The report is nil if it made no file.
func Run(ctx context.Context, options Options) (*Report, error) {
	offer, err := fetchOffer(ctx, options.Dir)
	if err != nil {
		return nil, err
	}
	topics, err := chooseTopics(offer, &options)
	if err != nil {
		return nil, err
	}
	source, err := openStream(options.Dir, slices.Collect(maps.Keys(topics)))
	if err != nil {
		return nil, err
	}
	defer source.Close()
	file, err := os.OpenFile(options.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	out, err := mcap.Start(file, "awp-edge "+version.Version, "awp", metadata(offer))
	if err != nil {
		return nil, errors.Join(err, os.Remove(options.Path))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if options.Duration > 0 {
		defer time.AfterFunc(options.Duration, cancel).Stop()
	}
	context.AfterFunc(ctx, func() { _ = source.CloseWrite(); _ = source.SetReadDeadline(time.Now().Add(drainPatience)) })

	jobs, spare := make(chan *job, maxJobs), make(chan *job, maxJobs)
	var readErr error
	go func() { defer close(jobs); readErr = readJobs(source, topics, jobs, spare) }()
	w := newWriter(out, options.Progress)
	if err := w.run(jobs, spare); err != nil {
		return &w.written, fmt.Errorf("the recording ends early, and is readable up to there: %w", err)
	}
	if ctx.Err() == nil {
		readErr = errors.Join(errors.New("the instance has ended, and the recording with it"), readErr)
	}
	return &w.written, errors.Join(readErr, file.Sync())
}

func readJobs(source *stream, topics map[string][]topic, jobs chan<- *job, spare <-chan *job) error {
	// Payloads stay out of the queue, so that a picture's memory is held only while it is encoded.
	// Their number bounds the encoders too.
	payloads := make(chan []byte, runtime.NumCPU()+1)
	for range cap(payloads) {
		payloads <- nil
	}
	for {
		var j *job
		select {
		case j = <-spare:
		default:
			j = &job{encoded: make(chan struct{}, 1)}
		}
		j.Payload = <-payloads
		if err := j.Read(source.entries); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("the last frames did not come: %w", err)
		}
		if topics[j.Track] == nil {
			topics[j.Track] = []topic{jsonTopic(j.Track)}
		}
		j.topics = topics[j.Track]
		if j.topics[0].slow {
			go j.encode(payloads)
		} else {
			j.encode(payloads)
		}
		jobs <- j
	}
}

func (j *job) encode(payloads chan<- []byte) {
	for i := 0; i < len(j.topics) && j.Lost == 0 && j.err == nil; i++ {
		j.messages[i], j.err = j.topics[i].encode(j.messages[i], &j.Entry)
	}
	payloads <- j.Payload
	j.encoded <- struct{}{}
}
