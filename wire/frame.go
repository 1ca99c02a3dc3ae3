// Package wire holds the Agent World Protocol's messages, errors and frame codec.
package wire

// Flags are the bits of a frame's envelope that describe its payload.
type Flags uint8

const (
	// Keyframe marks a payload that can be read without earlier frames.
	Keyframe Flags = 1 << 0
	// EndOfBurst marks the last frame of a group.
	EndOfBurst Flags = 1 << 1
	// Resync marks a keyframe after a gap in Seq that is not a loss.
	Resync Flags = 1 << 3
)

// Extensions says which of a frame's optional fields are set.
type Extensions uint8

// The registered extensions.
const (
	HasTick Extensions = 1 << iota
	HasSimTime
	HasSendTime
)

// DefaultMaxFrameBytes bounds an encoded frame on an endpoint that declares no limit.
const DefaultMaxFrameBytes = 16 << 20

// Frame is one observation or command. Times are on the session clock.
type Frame struct {
	ChannelID  uint16
	Flags      Flags
	Has        Extensions
	Seq        uint64
	MonoTimeNS int64
	Tick       uint64
	SimTimeNS  int64
	SendTimeNS int64
	Payload    []byte
}

// LossClass says whether a channel may drop frames.
type LossClass string

// The classes of frame channel.
const (
	LatestWins LossClass = "latest-wins"
	Reliable   LossClass = "reliable"
)
