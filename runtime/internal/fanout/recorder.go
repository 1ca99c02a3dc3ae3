package fanout

import (
	"bytes"
	"fmt"
	"io"
	"slices"
)

const (
	// What a recorder may have waiting. A track takes no more of it than is left free, so that
	// neither pictures nor a flood of messages crowd out the joints. An empty one always takes a frame.
	maxRecorderBytes = 128 << 20
	// What a waiting frame costs beside its payload.
	recordedBytes = 256
	// A lockstep world waits for a recorder that is further behind than this.
	recorderLagFrames = 1024
	recorderLagBytes  = 16 << 20
)

// Recorder gets every frame of its channels, whatever their loss class, and every Note.
// It is no session: it has no rate, binding or audit log. One goroutine reads it.
type Recorder struct {
	hub  *Hub
	wake chan struct{}
	lent *frame

	routing struct { // under Hub.routing
		tracks  map[string]*track
		queue   []recorded
		bytes   int
		stalled bool // it has missed a Flush, and not yet caught up
		stopped bool
	}
}

// track is one channel or one kind of note. It is under Hub.routing.
type track struct {
	recorder *Recorder
	name     string
	lastSeq  uint64
	bytes    int
	dropping bool
	lost     uint64 // and not yet told
}

type recorded struct {
	track  *track
	frame  *frame // nil for a loss
	timeNS int64
	lost   uint64
	author string
}

// Recorded is a frame or a note or, if Lost is not zero, stands for so many. Its payload lasts until the next Next.
type Recorded struct {
	Track   string
	TimeNS  int64 // on the world clock
	Lost    uint64
	Payload []byte
	// Author is set for a note.
	Author string
}

// Record starts a recorder. Close it before the hub.
func (h *Hub) Record(channels []string) (*Recorder, error) {
	for _, name := range channels {
		if h.sources[name] == nil {
			return nil, fmt.Errorf("there is no channel %q", name)
		}
	}
	r := &Recorder{hub: h, wake: make(chan struct{}, 1)}
	r.routing.tracks = map[string]*track{}
	h.routing.Lock()
	defer h.routing.Unlock()
	h.routing.recorders = append(h.routing.recorders, r)
	h.recording.Store(true)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(channels))) {
		source := h.sources[name]
		source.routing.tracks = append(source.routing.tracks, r.track(name))
		source.askForFrame()
	}
	return r, nil
}

// Recording says whether there is a recorder. It is one atomic load.
func (h *Hub) Recording() bool { return h.recording.Load() }

// Note gives every recorder something that is on no channel. It copies the payload.
func (h *Hub) Note(track, author string, worldNS int64, payload []byte) {
	if !h.Recording() {
		return
	}
	f := newFrame(worldNS, bytes.Clone(payload), nil)
	h.routing.Lock()
	defer h.routing.Unlock()
	for _, r := range h.routing.recorders {
		r.track(track).add(f, author)
	}
}

func (r *Recorder) track(name string) *track {
	if r.routing.tracks[name] == nil {
		r.routing.tracks[name] = &track{recorder: r, name: name}
	}
	return r.routing.tracks[name]
}

// record counts a gap in the source's seq as loss: the servo's ring has overflowed.
func (s *Source) record(f *frame) {
	for _, t := range s.routing.tracks {
		if f.seq <= t.lastSeq {
			continue
		}
		if t.lastSeq > 0 {
			t.lost += f.seq - t.lastSeq - 1
		}
		t.lastSeq = f.seq
		t.add(f, "")
	}
}

func (t *track) add(f *frame, author string) {
	r, cost := t.recorder, recordedBytes+len(f.payload)
	if t.bytes > 0 && t.bytes+cost > maxRecorderBytes-r.routing.bytes {
		if t.lost++; !t.dropping { // a loss is marked at both ends, since an episode may hold only one
			t.tellLoss(f.capturedNS)
		}
		t.dropping = true
		return
	}
	t.tellLoss(f.capturedNS)
	t.dropping, t.bytes, r.routing.bytes = false, t.bytes+cost, r.routing.bytes+cost
	r.routing.queue = append(r.routing.queue, recorded{track: t, frame: f.hold(), timeNS: f.capturedNS, author: author})
	signal(r.wake)
}

func (t *track) tellLoss(timeNS int64) {
	if r := t.recorder; t.lost > 0 {
		r.routing.queue = append(r.routing.queue, recorded{track: t, timeNS: timeNS, lost: t.lost})
		t.lost = 0
	}
}

// Next calls idle before each wait. After Stop it gives what is left, and then io.EOF.
func (r *Recorder) Next(idle func() error) (Recorded, error) {
	r.lent.release()
	r.lent = nil
	for {
		item, ok, stopped := r.pop()
		switch {
		case ok:
			next := Recorded{Track: item.track.name, TimeNS: item.timeNS, Lost: item.lost, Author: item.author}
			if r.lent = item.frame; r.lent != nil {
				next.Payload = r.lent.payload
			}
			return next, nil
		case stopped:
			return Recorded{}, io.EOF
		}
		if err := idle(); err != nil {
			return Recorded{}, err
		}
		<-r.wake
	}
}

func (r *Recorder) pop() (item recorded, ok, stopped bool) {
	r.hub.routing.Lock()
	defer r.hub.routing.Unlock()
	if len(r.routing.queue) == 0 {
		r.routing.stalled = false
		return item, false, r.routing.stopped
	}
	item, r.routing.queue[0] = r.routing.queue[0], recorded{}
	r.routing.queue = r.routing.queue[1:]
	if t, f := item.track, item.frame; f != nil {
		cost := recordedBytes + len(f.payload)
		t.bytes, r.routing.bytes = t.bytes-cost, r.routing.bytes-cost
	}
	r.hub.noteProgress()
	return item, true, false
}

func (r *Recorder) behind() bool {
	return !r.routing.stalled && (len(r.routing.queue) > recorderLagFrames || r.routing.bytes > recorderLagBytes)
}

// Stop queues nothing more. Any goroutine may call it.
func (r *Recorder) Stop() {
	h := r.hub
	h.routing.Lock()
	defer h.routing.Unlock()
	for name, t := range r.routing.tracks {
		t.tellLoss(h.clockNS())
		if source := h.sources[name]; source != nil {
			source.routing.tracks = slices.DeleteFunc(source.routing.tracks, func(other *track) bool { return other == t })
			source.noteDemand()
		}
	}
	h.routing.recorders = slices.DeleteFunc(h.routing.recorders, func(other *Recorder) bool { return other == r })
	h.recording.Store(len(h.routing.recorders) > 0)
	r.routing.tracks, r.routing.stopped = nil, true
	h.noteProgress()
	signal(r.wake)
}

// Close gives back every frame.
func (r *Recorder) Close() {
	r.Stop()
	for err := error(nil); err == nil; {
		_, err = r.Next(nil)
	}
}
