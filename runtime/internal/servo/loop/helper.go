package loop

import (
	"encoding/binary"
	"errors"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/runtime/internal/servo/shared"
	"github.com/awp-edge/awp-edge/shm"
)

// collectEvery is how many requests' garbage, about a kilobyte each, is let lie.
const collectEvery = 1024

// Helper maps and unmaps agents' ports, so that the loop never has to.
type Helper struct {
	Topics  []*topic.Writer // by shared.Topic
	sources sourceTable
	removes map[uint32]func()
}

// serve returns when the gateway hangs up.
func (h *Helper) serve(gateway *net.UnixConn) {
	var request [shared.RequestBytes]byte
	for served := 1; ; served++ {
		_, files, err := shm.Receive(gateway, request[:], 2)
		if err == nil {
			err = h.Obey(request[0], binary.LittleEndian.Uint32(request[1:]), binary.LittleEndian.Uint64(request[5:]), files)
		} else if !errors.Is(err, shm.ErrTruncated) {
			return
		}
		for _, file := range files {
			_ = file.Close()
		}
		answer := request[:1]
		if err != nil {
			answer = append(answer, err.Error()...)
		}
		if shm.Send(gateway, answer) != nil {
			return
		}
		if served%collectEvery == 0 {
			runtime.GC()
		}
	}
}

// Obey carries out one request of the gateway's. The files stay the caller's to close.
func (h *Helper) Obey(request byte, id uint32, source uint64, files []*os.File) (err error) {
	var remove func()
	switch request {
	case shared.AddReader:
		remove, err = h.Topics[source].AddReader(topic.Port{Segment: files[0], Doorbell: files[1]})
	case shared.AddWriter:
		remove, err = h.sources.add(id, source, topic.Port{Segment: files[0]})
	case shared.RemovePort:
		if remove, ok := h.removes[id]; ok {
			remove()
			delete(h.removes, id)
		}
	}
	if h.removes == nil {
		h.removes = map[uint32]func(){}
	}
	if remove != nil {
		h.removes[id] = remove
	}
	return err
}

type commandPort struct {
	id     uint32
	source uint64
	*topic.CommandReader
}

// sourceTable holds the agents' command ports. The helper changes it, and the loop reads it without a lock.
type sourceTable struct {
	entries [shared.MaxWriters]atomic.Pointer[commandPort]
	// visits is odd while the loop may hold an entry.
	visits atomic.Uint64
}

func (t *sourceTable) enter() { t.visits.Add(1) }
func (t *sourceTable) leave() { t.visits.Add(1) }

// find is for use between enter and leave. While an agent reconnects it has two ports, and the newer counts.
func (t *sourceTable) find(source uint64) (newest *commandPort) {
	for i := range t.entries {
		if p := t.entries[i].Load(); p != nil && p.source == source && (newest == nil || p.id > newest.id) {
			newest = p
		}
	}
	return newest
}

// discard is for use between enter and leave. It skips what a source has written to any port.
func (t *sourceTable) discard(source uint64) {
	for i := range t.entries {
		if p := t.entries[i].Load(); p != nil && p.source == source {
			p.Discard()
		}
	}
}

func (t *sourceTable) add(id uint32, source uint64, port topic.Port) (remove func(), err error) {
	reader, err := topic.OpenCommandReader(port)
	if err != nil {
		return nil, err
	}
	reader.Discard()
	added := &commandPort{id, source, reader}
	for i := range t.entries {
		if entry := &t.entries[i]; entry.CompareAndSwap(nil, added) {
			return func() {
				entry.Store(nil)
				for visit := t.visits.Load(); visit%2 == 1 && t.visits.Load() == visit; {
					time.Sleep(50 * time.Microsecond)
				}
				_ = reader.Close()
			}, nil
		}
	}
	_ = reader.Close()
	return nil, shared.ErrTooManyWriters
}
