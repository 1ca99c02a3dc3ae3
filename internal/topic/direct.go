// Package topic is a latest-wins channel in shared memory, written once for all
// its readers, and the seam through which agents reach one without the gateway.
//
// Frames in a topic hold the source's seq and CLOCK_MONOTONIC times, and no channel id.
package topic

import "os"

// Port is the part of one agent's channel that the agent can write: a sealed
// segment of its own, and the world's end of a doorbell socket.
//
// For an observation channel the segment holds the wake-me flag and the pins.
// For a command channel it holds the setpoints' slot or ring, and Doorbell is nil.
// The caller keeps ownership of both files.
type Port struct {
	Name     string // identifies the reader to an operator
	Segment  *os.File
	Doorbell *os.File
}

// Shared is a topic that agents may map, whichever process writes it.
type Shared interface {
	// ReadOnly is the topic's segment, which describes its own geometry. It is not the caller's to close.
	ReadOnly() *os.File
	// AddReader makes the writer wake this reader and respect its pins until remove returns.
	AddReader(port Port) (remove func(), err error)
}

// RealTime is a Shared whose writer must never wait for a page. An agent's port gets its Seal before it is added.
type RealTime interface {
	Shared
	RealTime()
}

// DirectFeed is a bindings.Feed whose frames an agent can read where the source wrote them.
type DirectFeed interface {
	// Direct returns nil if this session needs a copy, as at a reduced rate. Otherwise the
	// feed yields no frames: Next only waits for the channel to end. The session's seq
	// for a frame is the topic's plus seqOffset, modulo 2^64.
	Direct() (shared Shared, seqOffset uint64)
	// FirstSeq is, after Direct, the topic's seq of the first frame that the session may be shown.
	FirstSeq() uint64
}

// DirectSink is a bindings.Sink whose consumer can read the agent's slot or ring itself.
type DirectSink interface {
	// AddWriter reports ok false if the frames must go through Put.
	AddWriter(port Port) (remove func(), ok bool, err error)
}
