package fanout

import (
	"fmt"
	"os"

	"github.com/awp-edge/awp-edge/bindings"
	"github.com/awp-edge/awp-edge/internal/topic"
	"github.com/awp-edge/awp-edge/rt"
	"github.com/awp-edge/awp-edge/shm"
	"github.com/awp-edge/awp-edge/wire"
)

// sharedPins is how many frames all senders and the auditor together may hold in the pool:
// the latest, the next, and two that slow ones still work on. Past that, frames are copied.
const sharedPins = 4

// Pooled is a latest-wins source of large frames that this process writes in shared memory.
// Loan and Commit belong to one goroutine.
type Pooled struct {
	*Source
	writer  *topic.Writer
	pinners []*topic.Reader
	written uint64
}

// AddPooled declares a channel that maxReaders sessions may read in place, each holding up to
// framesPerReader frames. Any number more may read it through senders. Lockstep needs AddSource instead.
func (h *Hub) AddPooled(config SourceConfig, maxReaders, framesPerReader int) (*Pooled, error) {
	return h.AddPooledIn(nil, config, maxReaders, framesPerReader)
}

// Reserve supplies a file of that size for a pool. The file stays its supplier's to close.
type Reserve func(bytes int) (*os.File, error)

func (reserve Reserve) newWriter(name string, geometry topic.Geometry) (*topic.Writer, error) {
	if reserve == nil {
		return topic.New(name, geometry)
	}
	bytes, err := geometry.Bytes()
	if err != nil {
		return nil, err
	}
	file, err := reserve(bytes)
	if err != nil {
		return nil, err
	}
	segment, err := shm.Map(file, shm.ReadWrite)
	if err != nil {
		return nil, err
	}
	defer segment.Close()
	if err := topic.Format(segment.Bytes(), geometry); err != nil {
		return nil, err
	}
	return topic.OpenWriter(file)
}

// AddPooledIn is AddPooled in memory from reserve, unless that is nil.
func (h *Hub) AddPooledIn(reserve Reserve, config SourceConfig, maxReaders, framesPerReader int) (*Pooled, error) {
	pinners := (sharedPins + framesPerReader - 1) / framesPerReader
	writer, err := reserve.newWriter(config.Name, topic.Geometry{
		MaxPayloadBytes: config.MaxPayloadBytes, MaxReaders: maxReaders + pinners, Quota: framesPerReader, Kind: topic.Pool,
	})
	if err != nil {
		return nil, fmt.Errorf("channel %s: %w", config.Name, err)
	}
	p := &Pooled{writer: writer}
	for range pinners {
		reader, err := topic.Subscribe(writer, sendersName)
		if err != nil {
			p.close()
			return nil, fmt.Errorf("channel %s: %w", config.Name, err)
		}
		p.pinners = append(p.pinners, reader)
	}
	config.Class = wire.LatestWins
	p.Source = h.AddSource(config)
	p.shared, p.maxDirect, p.free = writer, maxReaders, p.close
	return p, nil
}

// Loan is the memory to fill. After Commit it stays unchanged until the next Commit.
func (p *Pooled) Loan() []byte { return p.writer.Loan() }

// LoanOffset is where Loan starts in the pool's file.
func (p *Pooled) LoanOffset() int { return p.writer.LoanOffset() }

// Commit publishes the start of the loan. It never waits for a reader, but may for the hashers.
func (p *Pooled) Commit(capturedNS int64, payloadBytes int) error {
	loan, sentNS := p.Loan(), max(rt.Now(), capturedNS)
	header := wire.Frame{Flags: wire.Keyframe, Has: wire.HasSendTime, Seq: p.written + 1, MonoTimeNS: capturedNS, SendTimeNS: sentNS}
	if err := p.writer.Commit(&header, payloadBytes); err != nil {
		return fmt.Errorf("channel %s: %w", p.config.Name, err)
	}
	p.written++
	f := p.pin(capturedNS)
	if f == nil {
		f, _ = p.copyFrame(capturedNS, loan[:payloadBytes]) // the writer has checked the size
	}
	defer f.release()
	f.seq = p.written

	p.hub.routing.Lock()
	p.routing.seq = f.seq
	p.offer(f, false)
	tapped := p.tapped(f, sentNS)
	p.hub.routing.Unlock()
	p.hub.auditTapped(f, tapped)
	return nil
}

// pin borrows the frame just committed, or returns nil if stalled senders hold every pin.
func (p *Pooled) pin(capturedNS int64) *frame {
	lent := new(bindings.Received)
	for _, reader := range p.pinners {
		if ok, _ := reader.Poll(lent); ok {
			return newFrame(capturedNS, lent.Payload, lent.Release)
		}
	}
	return nil
}

// Abandon keeps the memory mapped for good, for a writer that may yet touch its loan. Call it before the hub's Close.
func (p *Pooled) Abandon() { p.free = func() {} }

func (p *Pooled) close() {
	for _, reader := range p.pinners {
		reader.Close()
	}
	_ = p.writer.Close()
}
