// Package shm carries a session's channels through shared memory, for an agent on the
// same machine. A Unix socket authenticates the agent, passes it each channel's
// descriptors, and tells either side of the other's death. docs/bindings/shm.md is the definition.
package shm

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/awp-edge/awp-edge/bindings"
)

// Name is the binding's name in stream_endpoints.
const Name = "shm"

const (
	helloMagic         = "AWPS"
	receipt            = "AWPM" // an agent's word that it has mapped a channel
	handshakeVersion   = 1
	helloHeaderBytes   = 8
	messageHeaderBytes = 32
	maxMessageBytes    = 1024
	filesPerChannel    = 3 // topic, port, doorbell
)

var errBadHello = errors.New("not an shm hello of version 1")

func encodeHello(token string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte(helloMagic), handshakeVersion), token...)
}

func decodeHello(hello []byte) (token string, err error) {
	header := encodeHello("")
	if len(hello) < helloHeaderBytes || string(hello[:helloHeaderBytes]) != string(header) {
		return "", errBadHello
	}
	return string(hello[helloHeaderBytes:]), nil
}

type messageType uint16

const (
	observationChannel messageType = 1 + iota
	commandChannel
	ready
	failure
)

type failureCode uint32

const (
	codeOther failureCode = iota
	codeUnauthorized
	codeBadHello

	// wantsReceipt is in the same field of a channel's message.
	wantsReceipt failureCode = 1
)

// message is what the world sends.
type message struct {
	kind      messageType
	channelID uint16 // of a failure, zero if the whole connection has failed
	code      failureCode
	originNS  int64
	seqOffset uint64
	firstSeq  uint64
	text      string // a channel's name, or a failure's reason
}

func (m message) encode() []byte {
	le := binary.LittleEndian
	data := le.AppendUint16(nil, uint16(m.kind))
	data = le.AppendUint16(data, m.channelID)
	data = le.AppendUint32(data, uint32(m.code))
	data = le.AppendUint64(data, uint64(m.originNS))
	data = le.AppendUint64(data, m.seqOffset)
	data = le.AppendUint64(data, m.firstSeq)
	return append(data, m.text[:min(len(m.text), maxMessageBytes-messageHeaderBytes)]...)
}

func decodeMessage(data []byte) (message, error) {
	if len(data) < messageHeaderBytes {
		return message{}, fmt.Errorf("the world sent a message of only %d bytes", len(data))
	}
	le := binary.LittleEndian
	return message{
		kind: messageType(le.Uint16(data)), channelID: le.Uint16(data[2:]), code: failureCode(le.Uint32(data[4:])),
		originNS: int64(le.Uint64(data[8:])), seqOffset: le.Uint64(data[16:]), firstSeq: le.Uint64(data[24:]),
		text: string(data[messageHeaderBytes:]),
	}, nil
}

func failureOf(channelID uint16, err error) message {
	m := message{kind: failure, channelID: channelID, text: err.Error()}
	switch {
	case errors.Is(err, bindings.ErrUnauthorized):
		m.code = codeUnauthorized
	case errors.Is(err, errBadHello):
		m.code = codeBadHello
	}
	return m
}

func (m message) err() error {
	if m.code == codeUnauthorized {
		return bindings.ErrUnauthorized
	}
	return fmt.Errorf("the world reports: %s", m.text)
}
